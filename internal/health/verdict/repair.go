package verdict

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Repair is an act that may bring a job back to its full count. A later one disturbs more.
type Repair int

const (
	// NoRepair is for a job that is well, that is recovering by itself, or that
	// could be mended only by replacing what is healthy.
	NoRepair Repair = iota
	// Evaluate has the scheduler place what is missing.
	Evaluate
	// Reschedule also has it replace the failed allocations now, whatever their delay and attempts.
	Reschedule
	// NewRollout replaces every allocation, under a new version.
	NewRollout
)

// settling is how long after its start an allocation may be expected to come up by itself.
const settling = time.Minute

// repair picks the smallest act that may mend the version.
func (j *judge) repair() Repair {
	isOpenOrFailed := !j.v.IsFinal() || j.v.Status == result.Failed
	switch {
	case !isOpenOrFailed || !j.isLive():
		return NoRepair
	case !jobspec.RunsForever(j.spec):
		return j.repairBatch()
	case !j.rolling():
		return j.repairService()
	case j.v.Deployment.Status == api.DeploymentStatusFailed, j.anyAlloc(j.isOverdue), j.anyAlloc(j.isDeadCanary):
		// The scheduler places nothing more for such a deployment.
		return NewRollout
	}
	return NoRepair
}

func (j *judge) repairService() Repair {
	hasDead := func(g *group) bool { return hasDeadOld(g) || g.has((*alloc).isFailed) }
	isAnyHealthy := j.anyGroup(func(g *group) bool { return len(g.old) > 0 || g.has((*alloc).isUp) })
	isAnyBroken := j.anyGroup(hasDead) || j.anyAlloc(func(g *group, a *alloc) bool { return !a.isOver() && !j.isComingUp(g, a) })
	isAnyComingUp := j.anyAlloc(j.isComingUp)
	isMissingAny := j.anyGroup(func(g *group) bool {
		holdsASlot := func(a *alloc) bool { return !a.isOver() || a.isFailed() }
		return g.count(holdsASlot)+len(g.deadOld) < j.wanted(g)
	})
	switch {
	case jobspec.RunsEverywhere(j.spec) && j.anyGroup(hasDead):
		return Evaluate
	case j.anyGroup(func(g *group) bool { return hasDead(g) && MayReschedule(g.spec) }):
		return Reschedule
	case isAnyBroken && !isAnyHealthy && !isAnyComingUp:
		return NewRollout
	case isMissingAny && !j.moreToCome():
		return Evaluate
	}
	return NoRepair
}

// isComingUp reports whether an allocation is up, or is likely to be soon with no help.
func (j *judge) isComingUp(g *group, a *alloc) bool {
	if a.isOver() || j.countsAsUnhealthy(g, a) || a.restartDelay > settling {
		return false
	}
	// A check fails while its task starts. But one that has passed, with no restart since, fails for another reason.
	isStarting := j.now.Sub(a.lastStart) < settling && (a.failed || !a.isMarkedHealthy())
	return isStarting || !j.failsCheck(g, a)
}

func (j *judge) repairBatch() Repair {
	isActive := j.anyAlloc(func(_ *group, a *alloc) bool { return !a.isOver() })
	canRetryAlone := !jobspec.RunsEverywhere(j.spec) && j.anyAlloc(func(g *group, a *alloc) bool { return a.isFailed() && MayReschedule(g.spec) })
	switch {
	case canRetryAlone:
		return Reschedule
	case !isActive && !j.moreToCome() && j.isBatchShort():
		return NewRollout
	}
	return NoRepair
}

// stallAfter is well above the second or two that Nomad takes to act on a change by itself.
const stallAfter = 3 * time.Second

// stall is a spell in which nothing is on its way, though the job is not complete.
type stall struct {
	// claim is the state of the allocations during the spell.
	claim string
	since time.Time
	// nudged is true once the verdict has asked for an evaluation.
	nudged bool
}

// nudgeScheduler asks for one evaluation when the scheduler has stalled, and reports
// whether that is still to be tried. Nomad stalls, for one, when the first step of a
// system job's update only stops an allocation on a node that is now ruled out.
func (j *judge) nudgeScheduler() bool {
	if !j.isIdle() {
		if !j.memory.stall.nudged {
			j.memory.stall = stall{}
		}
		return false
	}
	if claim := j.allocsFingerprint(); claim != j.memory.stall.claim {
		j.memory.stall = stall{claim: claim, since: j.now}
	}
	if j.memory.stall.nudged {
		return false
	}
	if left := stallAfter - j.now.Sub(j.memory.stall.since); left > 0 {
		j.recheckIn(left)
		return true
	}
	j.memory.stall.nudged = true
	j.v.Nudge = Evaluate
	if j.anyGroup(hasDeadOld) {
		// An update in place leaves a failed allocation as it is.
		j.v.Nudge = Reschedule
	}
	return true
}

// isIdle reports whether nothing is on its way, and an evaluation could change that.
func (j *judge) isIdle() bool {
	isOnHold := j.rolling() && j.v.Deployment.Status != api.DeploymentStatusRunning
	awaitsEvaluation := j.moreToCome() && !j.anyGroup(hasDeadOld)
	if j.moving || isOnHold || awaitsEvaluation || len(j.unplaced()) > 0 {
		return false
	}
	return !j.anyAlloc(func(g *group, a *alloc) bool {
		if a.isFailed() {
			// For a system job, an evaluation would be a retry that the job has not asked for.
			return jobspec.RunsEverywhere(j.spec) || !g.hasRescheduleLeft(a)
		}
		return !a.isOver() && !j.isHealthy(g, a)
	})
}

// isStuck reports whether an evaluation that we asked for has changed nothing.
func (j *judge) isStuck() bool {
	asked := j.before.stall
	return asked.nudged && asked.claim == j.allocsFingerprint() && !j.scheduling()
}

// hopeless is how long a deployment may stay open with nothing left to do.
const hopeless = 20 * time.Second

func (j *judge) hasStalledFor(limit time.Duration) bool {
	left := limit - j.now.Sub(j.memory.stall.since)
	j.recheckIn(left)
	return left <= 0
}
