package verdict

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// decideBatch judges batch and sysbatch jobs, which get the retries they ask for.
func (j *judge) decideBatch() {
	var parts []string
	done := 0
	for _, g := range j.groups {
		succeeded := g.count(func(a *alloc) bool { return succeeded(g, a) })
		done += succeeded

		parts = append(parts, fmt.Sprintf("%s %d/%d complete", g.name, succeeded, j.wanted(g))+tally(
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusRunning }), "running"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusPending && !a.failed }), "starting"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusPending && a.failed }), "waiting to retry"},
			counted{g.count((*alloc).isOver) - succeeded, "failed"},
		))
	}
	j.v.Message = j.progress(parts)
	awaitsMoreNodes := jobspec.RunsEverywhere(j.spec) && j.moreToCome()

	switch {
	case j.scheduling():
		j.v.Watch = Evaluations
	case j.neverStarts():
		j.giveUp(result.CodeUnhealthy, "Gave up, as nothing has started in %s.", defaultHealthyDeadline)
	case j.anyAlloc(func(_ *group, a *alloc) bool { return !a.isOver() }):
		// Allocations that queue behind the job's own are making progress.
		j.memory.unplacedSince = j.now
	case j.unplacedTooLong():
		j.giveUp(result.CodeUnplaceable, "Gave up, as placement-timeout is %s.", j.PlacementTimeout)
	case len(j.unplaced()) > 0:
	case !j.isBatchShort() && !awaitsMoreNodes:
		j.end(result.Completed, "", "Version %d ran to success, with %s.", j.Version, result.Count(done, "allocation"))
		if !j.anyAlloc(func(_ *group, a *alloc) bool { return a.JobVersion == j.Version }) && done > 0 {
			j.v.Message = fmt.Sprintf("Version %d needs no new run, and the last one succeeded, with %s.", j.Version, result.Count(done, "allocation"))
		}
		j.warnOfSuccess()
	case !j.moreToCome() && j.confirmed(j.allocsFingerprint()):
		j.end(result.Failed, "", "No retries are left.")
	}
}

// isBatchShort reports whether fewer allocations have succeeded than the job wants.
func (j *judge) isBatchShort() bool {
	// A sysbatch allocation that was stopped is not replaced, and leaves no gap in a count.
	if jobspec.RunsEverywhere(j.spec) && j.cutShort() != nil {
		return true
	}
	return j.anyGroup(func(g *group) bool { return g.count(func(a *alloc) bool { return succeeded(g, a) }) < j.wanted(g) })
}

// neverStarts reports whether an allocation has waited too long for its first start.
// Giving up stops the job, so it holds back while any task is at work, a prestart task too.
func (j *judge) neverStarts() bool {
	isAtWork := j.anyAlloc(func(g *group, a *alloc) bool {
		return !a.isOver() && slices.ContainsFunc(g.spec.Tasks, func(task *api.Task) bool {
			state := a.TaskStates[task.Name]
			isSidecar := task.Lifecycle != nil && task.Lifecycle.Sidecar
			return state != nil && !isSidecar && !state.StartedAt.IsZero() && state.State != "dead"
		})
	})
	if isAtWork {
		// The wait counts from the end of that work.
		clear(j.memory.slots)
		return false
	}
	return j.MaxFailures != Never && j.anyAlloc(func(_ *group, a *alloc) bool {
		return !a.isOver() && !a.failed && a.waited > defaultHealthyDeadline
	})
}

// succeeded looks at the exits too. An allocation also ends "complete" when its
// tasks are killed, and at its max_run_duration even if they never started.
func succeeded(g *group, a *alloc) bool {
	if a.ClientStatus != api.AllocClientStatusComplete {
		return false
	}
	for _, task := range g.spec.Tasks {
		state := a.TaskStates[task.Name]
		hasFailed := state != nil && state.Failed
		if hasFailed || isMain(task) && !finishedByItself(state) {
			return false
		}
	}
	return true
}

// finishedByItself reports whether a task has exited 0 without being told to end,
// or was ended because its group's leader had finished.
func finishedByItself(state *api.TaskState) (finished bool) {
	if state == nil || state.State != "dead" {
		return false
	}
	wasToldToEnd := false
	for _, event := range state.Events {
		switch event.Type {
		case api.TaskLeaderDead:
			return true
		case api.TaskStarted:
			wasToldToEnd, finished = false, false
		case api.TaskKilling:
			wasToldToEnd = true
		case api.TaskTerminated:
			finished = !wasToldToEnd && event.ExitCode == 0 && event.Signal == 0
		}
	}
	return finished
}

// cutShort returns an allocation of the target that was stopped or lost, and
// has no successor.
func (j *judge) cutShort() *api.AllocationListStub {
	filled := map[string]bool{}
	for _, g := range j.groups {
		for _, a := range g.current {
			filled[a.Name+a.NodeID], filled[a.Name] = true, !jobspec.RunsEverywhere(j.spec)
		}
	}
	for _, a := range j.Allocs {
		if a.JobVersion == j.Version && a.DesiredStatus != api.AllocDesiredStatusRun && a.NextAllocation == "" && !filled[a.Name+a.NodeID] && !filled[a.Name] {
			return a
		}
	}
	return nil
}
