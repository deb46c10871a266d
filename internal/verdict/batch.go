package verdict

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// decideBatch judges batch and sysbatch jobs, which get the retries they ask for.
func (j *judge) decideBatch() {
	var parts []string
	done, short := 0, false
	for _, g := range j.groups {
		succeeded := g.count(func(a *alloc) bool { return succeeded(g, a) })
		done += succeeded
		short = short || succeeded < j.wanted(g)
		parts = append(parts, fmt.Sprintf("%s %d/%d complete", g.name, succeeded, j.wanted(g))+tally(
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusRunning }), "running"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusPending && !a.failed }), "starting"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusPending && a.failed }), "waiting to retry"},
			counted{g.count((*alloc).isOver) - succeeded, "failed"},
		))
	}
	// A sysbatch allocation that was stopped is not replaced, and leaves no gap in a count.
	short = short || RunsEverywhere(j.spec) && j.cutShort() != nil
	active := j.anyAlloc(func(_ *group, a *alloc) bool { return !a.isOver() })
	j.v.Message = j.progress(parts)
	j.v.Failing = !active && short && !j.moreToCome() || j.anyAlloc(func(g *group, a *alloc) bool {
		return a.isOver() && !succeeded(g, a) || a.failed && a.ClientStatus == api.AllocClientStatusPending
	})

	switch {
	case j.scheduling():
		j.v.Watch = Evaluations
	case active:
		// Allocations that queue behind the job's own are making progress.
		j.memory.unplacedSince = j.now
	case j.unplacedTooLong():
		j.giveUp(result.CodeUnplaceable, "Gave up, as placement-timeout is %s.", j.PlacementTimeout)
	case len(j.unplaced()) > 0:
	case !short && (!RunsEverywhere(j.spec) || !j.moreToCome()):
		j.end(result.Completed, "", "Version %d ran to success, with %s.", j.Version, result.Count(done, "allocation"))
		j.warnOfSuccess()
	case !j.moreToCome() && j.confirmed(j.allocsClaim()):
		j.end(result.Failed, "", "No retries are left.")
	}
}

// succeeded looks at the exits too: a task that is killed ends "complete".
func succeeded(g *group, a *alloc) bool {
	if a.ClientStatus != api.AllocClientStatusComplete {
		return false
	}
	for _, task := range g.spec.Tasks {
		state := a.TaskStates[task.Name]
		if state != nil && (state.Failed || task.Lifecycle == nil && wasCutShort(state)) {
			return false
		}
	}
	return true
}

func wasCutShort(state *api.TaskState) bool {
	if slices.ContainsFunc(state.Events, func(e *api.TaskEvent) bool { return e.Type == api.TaskLeaderDead }) {
		return false
	}
	for _, event := range slices.Backward(state.Events) {
		if event.Type == api.TaskTerminated {
			return event.ExitCode != 0 || event.Signal != 0
		}
	}
	return false
}

// cutShort returns an allocation of the target that was stopped or lost, and
// has no successor.
func (j *judge) cutShort() *api.AllocationListStub {
	filled := map[string]bool{}
	for _, g := range j.groups {
		for _, a := range g.current {
			filled[a.Name+a.NodeID], filled[a.Name] = true, !RunsEverywhere(j.spec)
		}
	}
	for _, a := range j.Allocs {
		if a.JobVersion == j.Version && a.DesiredStatus != api.AllocDesiredStatusRun && a.NextAllocation == "" && !filled[a.Name+a.NodeID] && !filled[a.Name] {
			return a
		}
	}
	return nil
}
