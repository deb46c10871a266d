package verdict

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Move is the part of a service job that a drain takes off a node.
type Move struct {
	NodeID string
	Groups []string
}

// Judge is Healthy once the groups have left the node, and run at full count.
// Versions and deployments play no part: a job may be deployed anew during a
// drain, or have a deployment that failed long before it.
func (m Move) Judge(target Target, before Memory, s Snapshot, now time.Time) (Verdict, Memory) {
	if s.Job == nil || *s.Job.Stop {
		return Verdict{Status: result.Done, Message: "The job has been stopped."}, before
	}
	job := *s.Job
	job.TaskGroups = slices.DeleteFunc(slices.Clone(job.TaskGroups), func(g *api.TaskGroup) bool { return !slices.Contains(m.Groups, *g.Name) })
	target.CreateIndex, target.Version, target.moving = *job.CreateIndex, *job.Version, true
	allocs := make([]*api.AllocationListStub, len(s.Allocs))
	for i, a := range s.Allocs {
		allocs[i] = new(*a)
		allocs[i].JobVersion = target.Version
	}
	s.Job, s.Allocs, s.Deployments = &job, allocs, nil

	v, memory := Judge(target, before, s, now)
	switch {
	case v.Status != result.Healthy:
	case slices.ContainsFunc(v.Allocs, func(a *api.AllocationListStub) bool { return a.NodeID == m.NodeID && !IsOver(a) }):
		v.Status, v.Message = "", "moving"
	case slices.ContainsFunc(v.Allocs, func(a *api.AllocationListStub) bool { return replacesAnother(a, allocs) && !Marked(a, true) }):
		// A client judges each replacement by the migrate block, with checks that we may not see.
		v.Status, v.Message = "", "running, and not yet healthy by its migrate block"
	}
	return v, memory
}

func replacesAnother(a *api.AllocationListStub, all []*api.AllocationListStub) bool {
	return slices.ContainsFunc(all, func(old *api.AllocationListStub) bool { return old.NextAllocation == a.ID })
}
