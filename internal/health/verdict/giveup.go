package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// giveUpOnFailures ends the verdict if tasks have failed more than max-failures allows.
func (j *judge) giveUpOnFailures() bool {
	for _, g := range j.groups {
		why := ""
		switch j.MaxFailures {
		case Never:
		case Auto:
			why = j.whyRetriesCannotHelp(g)
		default:
			if j.isPastLimit(g, false) && !j.mayStillBecomeHealthy(g) {
				why = fmt.Sprintf("max-failures is %d", j.MaxFailures)
			}
		}
		if why != "" {
			j.giveUp(result.CodeTaskFailed, "Gave up, as %s.", why)
			return true
		}
	}
	return false
}

// whyRetriesCannotHelp applies max-failures: auto. It returns "" while the job's own
// restarts and its first reschedule may still bring the group up. Where the policy
// allows no replacement at all, Nomad fails the deployment itself.
func (j *judge) whyRetriesCannotHelp(g *group) string {
	isWrong := slices.ContainsFunc(j.memory.failures, func(f failure) bool { return f.group == g.name && !f.past && f.isInTheJob() })
	switch {
	case isWrong && !g.has(isStable):
		return "the job itself is wrong, and no retry can mend that"
	case j.mayStillBecomeHealthy(g):
		return ""
	case g.has(func(a *alloc) bool { return a.replacesFailed && a.failedInRun }):
		return "an allocation has used its restarts, and its replacement has failed too"
	case g.has(func(a *alloc) bool { return a.failedInRun && !a.isOver() && a.restartDelay > g.healthyDeadline() }):
		return "the next restart comes after the group's healthy_deadline"
	case g.has(func(a *alloc) bool { return j.isReplacedTooLate(g, a) }):
		return "the replacement comes after the group's progress_deadline"
	}
	return ""
}

// mayStillBecomeHealthy reports whether an allocation of the group is healthy, or has a clean
// record and may yet be: one bad node is not a bad version.
func (j *judge) mayStillBecomeHealthy(g *group) bool {
	troubled := map[string]bool{}
	for _, f := range j.memory.failures {
		troubled[f.slot] = true
	}
	return g.has(func(a *alloc) bool {
		if troubled[a.slot] {
			return a.stable
		}
		// In a drain, the others are healthy only because they have not moved.
		return !j.moving && !a.isOver() && !a.isMarkedUnhealthy()
	})
}

func (j *judge) isReplacedTooLate(g *group, a *alloc) bool {
	if !j.rolling() || g.state == nil || g.state.RequireProgressBy.IsZero() || !a.isFailed() {
		return false
	}
	return slices.ContainsFunc(j.Evals, func(e *api.Evaluation) bool {
		return e.ID == a.FollowupEvalID && e.WaitUntil.After(g.state.RequireProgressBy)
	})
}

// failuresByTask returns a group's failures for each task of each slot, oldest first.
func (j *judge) failuresByTask(g *group) map[[2]string][]failure {
	byTask := map[[2]string][]failure{}
	for _, f := range j.memory.failures {
		if f.group == g.name {
			key := [2]string{f.slot, f.task}
			byTask[key] = append(byTask[key], f)
		}
	}
	for _, failures := range byTask {
		slices.SortFunc(failures, func(a, b failure) int { return a.at.Compare(b.at) })
	}
	return byTask
}

// isPastLimit reports whether one task has failed more often in this run than a numeric
// max-failures allows. With onlyRelapses, it must have been healthy before its last failure.
func (j *judge) isPastLimit(g *group, onlyRelapses bool) bool {
	for _, failures := range j.failuresByTask(g) {
		failures = slices.DeleteFunc(failures, func(f failure) bool { return f.past })
		if len(failures) > int(j.MaxFailures) && (!onlyRelapses || failures[len(failures)-1].relapse) {
			return true
		}
	}
	return false
}

// keepsCrashing applies a numeric max-failures to tasks that are healthy between
// their crashes. At any one moment such a job can look well.
func (j *judge) keepsCrashing() bool {
	if j.MaxFailures < 0 {
		return false
	}
	return j.anyGroup(func(g *group) bool {
		if j.isPastLimit(g, true) {
			return true
		}
		for _, failures := range j.failuresByTask(g) {
			if j.Existing && len(failures) > int(j.MaxFailures) && isStillCrashing(failures, j.now) {
				return true
			}
		}
		return false
	})
}

// isStillCrashing reports whether a task that had been healthy has crashed at least twice,
// and has not yet run for twice as long as it did between its last two crashes.
func isStillCrashing(failures []failure, now time.Time) bool {
	if len(failures) < 2 {
		return false
	}
	previous, last := failures[len(failures)-2], failures[len(failures)-1]
	quiet := now.Sub(last.at)
	return last.relapse && quiet < lately && quiet < 2*last.at.Sub(previous.at)
}

// isDeadCanary reports whether a canary has failed while it waited for its promotion.
func (j *judge) isDeadCanary(g *group, a *alloc) bool {
	return j.rolling() && g.awaitsPromotion() && a.isFailed() && a.isMarkedHealthy()
}

// isOverdue reports whether an allocation has missed its healthy_deadline.
func (j *judge) isOverdue(g *group, a *alloc) bool {
	if isVaultsAnswerNear(a) {
		return false
	}
	if a.isFailed() && a.waited > g.healthyDeadline() && j.hasFailedOnVaultPath(a) {
		// It was overdue before it failed, and we have only waited to learn why.
		return true
	}
	if j.rolling() && g.state != nil {
		// Nomad replaces an unhealthy allocation only if it fails. One that runs on can never be counted.
		hasEndedTask := slices.ContainsFunc(g.spec.Tasks, func(task *api.Task) bool {
			state := a.TaskStates[task.Name]
			return state != nil && (state.Failed || RunsThroughout(task) && state.State == "dead")
		})
		return a.isMarkedUnhealthy() && !a.isOver() && !hasEndedTask
	}
	// Without a deployment nobody else keeps this deadline.
	return !a.isUp() && a.waited > g.healthyDeadline()
}
