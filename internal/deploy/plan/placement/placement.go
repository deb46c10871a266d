// Package placement lets scripts choose the nodes of a job's groups. It shows them
// the cluster's nodes, and turns what they choose into constraints, called targets.
package placement

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/script"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Applies reports whether a script places the job. A job with no file is never
// placed, because its live definition has its targets already.
func Applies(job release.Job) bool {
	return job.Spec.File != "" && slices.ContainsFunc(job.Scripts, func(s *script.Script) bool { return s.Places })
}

// Placer places the jobs of one run, one after another, so that each sees what
// those before it have taken.
type Placer struct {
	cluster *cluster.Client
	jobs    []release.Job
	// inventories has an entry for each region in which a job has been placed.
	inventories map[string]*inventory
}

// NewPlacer takes all the jobs of the run.
func NewPlacer(client *cluster.Client, jobs []release.Job) *Placer {
	return &Placer{cluster: client, jobs: jobs, inventories: map[string]*inventory{}}
}

// Request is a job to place, with what Nomad has of it.
type Request struct {
	Job release.Job
	// Definition is canonical, and has the preserved values.
	Definition *api.Job
	// Live is nil for a new job.
	Live   *api.Job
	Allocs []*api.AllocationListStub
	// Kept, if not nil, has the targets to keep. No script is asked then.
	Kept Targets
}

// Place returns the target of each group.
func (p *Placer) Place(ctx context.Context, r Request) (Targets, result.Findings, error) {
	ref := r.Job.Ref
	inv, err := cached(p.inventories, ref.Region, func() (*inventory, error) { return newInventory(ctx, p.cluster, ref.Region, p.jobs) })
	if err != nil {
		return nil, nil, err
	}
	pool := cmp.Or(jobspec.Value(r.Definition.NodePool), api.NodePoolDefault)
	candidates := node.Candidates(inv.nodes, pool, r.Definition.Datacenters)

	targets := make(Targets, len(r.Definition.TaskGroups))
	copy(targets, r.Kept)
	var findings result.Findings
	for i, group := range r.Definition.TaskGroups {
		if r.Kept == nil {
			target, scriptFindings, err := r.choose(ctx, group, candidates, inv)
			findings = append(findings, scriptFindings...)
			if err != nil {
				return nil, findings, err
			}
			targets[i] = target
		}
		inv.reserve(r.Definition, group, groupRef{ref.Namespace, ref.ID, *group.Name}, admitted(targets[i], candidates))
	}
	return targets, findings, nil
}

// choose returns a nil target if no script sets one. Each script chooses among
// the nodes that the one before it chose.
func (r Request) choose(
	ctx context.Context, group *api.TaskGroup, candidates []*api.NodeListStub, inv *inventory,
) (target *api.Constraint, findings result.Findings, _ error) {
	remaining := candidates
	for _, s := range r.Job.Scripts {
		if !s.Places {
			continue
		}
		ids, scriptFindings, err := s.Place(ctx, r.forScript(group, remaining), node.NeedOf(group), offer(remaining), inv, r.Job.Options.Weigh)
		findings = append(findings, scriptFindings...)
		if err != nil || scriptFindings.Refused() {
			return nil, findings, err
		}
		if len(ids) > 0 {
			remaining = slices.DeleteFunc(slices.Clone(remaining), func(n *api.NodeListStub) bool { return !slices.Contains(ids, n.ID) })
			target = targetOf(remaining, candidates)
		}
	}
	return target, findings, nil
}

func offer(nodes []*api.NodeListStub) []script.Candidate {
	offered := make([]script.Candidate, len(nodes))
	for i, n := range nodes {
		offered[i] = script.Candidate{ID: n.ID, Name: n.Name, Datacenter: n.Datacenter, Pool: node.Pool(n), NodeClass: n.NodeClass}
	}
	return offered
}

// forScript describes a group to a script's place function.
func (r Request) forScript(group *api.TaskGroup, candidates []*api.NodeListStub) script.Request {
	request := script.Request{Job: r.Job.Ref.ID, Group: *group.Name, Type: *r.Definition.Type, Count: *group.Count, Reason: "new"}
	if r.Live == nil || *r.Live.Stop || r.Live.LookupTaskGroup(*group.Name) == nil {
		return request
	}
	request.Reason = "update"
	inUse := map[string]bool{}
	for _, a := range r.Allocs {
		if a.TaskGroup == *group.Name && a.DesiredStatus == api.AllocDesiredStatusRun && a.NextAllocation == "" {
			inUse[a.NodeID] = true
		}
	}
	for _, n := range candidates {
		switch {
		case !inUse[n.ID]:
		case len(node.Named(candidates, n.Name)) == 1:
			request.CurrentNodes = append(request.CurrentNodes, n.Name)
		default:
			request.CurrentNodes = append(request.CurrentNodes, n.ID)
		}
	}
	return request
}
