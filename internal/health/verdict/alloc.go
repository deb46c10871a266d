package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// alloc is an allocation of the target version, with what is known of it.
type alloc struct {
	*api.AllocationListStub
	allocMemory
	// slot is the same for an allocation and its replacements.
	slot string
	// replacesFailed is true if an earlier allocation of this version has failed in the slot.
	replacesFailed bool
	// stable is true once it has been up for long enough.
	stable bool
	// waited is how long its slot has not been stable.
	waited time.Duration
	// restartDelay is the longest that one of its tasks now waits for a restart.
	restartDelay time.Duration
	// runningOneShot names a poststart task that has not ended yet.
	runningOneShot string
}

func (a *alloc) isUp() bool { return !a.upSince.IsZero() }

func (a *alloc) isOver() bool { return IsOver(a.AllocationListStub) }

func (a *alloc) isFailed() bool { return isFailed(a.AllocationListStub) }

func (a *alloc) isMarkedHealthy() bool { return Marked(a.AllocationListStub, true) }

func (a *alloc) isMarkedUnhealthy() bool { return Marked(a.AllocationListStub, false) }

func isStable(a *alloc) bool { return a.stable }

func isWanted(a *api.AllocationListStub) bool { return a.DesiredStatus == api.AllocDesiredStatusRun }

func isFailed(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusFailed }

func isDisconnected(a *api.AllocationListStub) bool {
	return a.ClientStatus == api.AllocClientStatusUnknown
}

// IsOver reports whether an allocation's tasks have ended for good.
func IsOver(a *api.AllocationListStub) bool {
	return a.ClientStatus == api.AllocClientStatusComplete || isFailed(a) || a.ClientStatus == api.AllocClientStatusLost
}

// IsRunning reports whether an allocation runs, and is meant to.
func IsRunning(a *api.AllocationListStub) bool {
	return isWanted(a) && a.ClientStatus == api.AllocClientStatusRunning
}

// Marked reports whether a deployment has given an allocation this health.
func Marked(a *api.AllocationListStub, healthy bool) bool {
	return a.DeploymentStatus != nil && a.DeploymentStatus.Healthy != nil && *a.DeploymentStatus.Healthy == healthy
}

// observe brings the memory of one allocation up to date.
func (j *judge) observe(g *group, stub *api.AllocationListStub) *alloc {
	remembered, isKnown := j.memory.allocs[stub.ID]
	a := &alloc{AllocationListStub: stub, allocMemory: remembered, slot: j.slotOf(stub)}
	var lastStart time.Time
	// A task that exits 0 by design starts again and again, and that is no restart to hold against it.
	onlyAfterExitZero := true
	for _, task := range g.spec.Tasks {
		state := stub.TaskStates[task.Name]
		if state == nil {
			continue
		}
		read := j.readEvents(g, a, task, state)
		a.restartDelay = max(a.restartDelay, read.restartDelay)
		switch {
		case RunsThroughout(task):
			if state.StartedAt.After(lastStart) {
				lastStart = state.StartedAt
			}
			if state.StartedAt.After(a.lastStart) && !read.restartedAfterExitZero {
				onlyAfterExitZero = false
			}
		case hasHook(task, api.TaskLifecycleHookPoststart) && state.State == "running":
			a.runningOneShot = task.Name
		}
	}
	wasRestarted := !lastStart.Equal(a.lastStart) && !onlyAfterExitZero
	switch {
	case !j.allRunning(g, a):
		a.upSince = time.Time{}
	case !isKnown && j.Existing && !lastStart.IsZero() && lastStart.Before(j.now):
		a.upSince = lastStart
	case !a.isUp() || wasRestarted:
		a.upSince = j.now
	}
	a.lastStart = lastStart

	if a.isUp() && jobspec.RunsForever(j.spec) {
		left := j.window(g, a) - j.now.Sub(a.upSince)
		a.stable = left <= 0
		if !a.stable {
			j.recheckIn(left)
		}
	}
	a.wasStable = a.wasStable || a.stable
	j.memory.allocs[stub.ID] = a.allocMemory
	return a
}

// window is how long an allocation must have been up.
func (j *judge) window(g *group, a *alloc) time.Duration {
	window := defaultStableFor
	isVouchedFor := (g.state != nil || j.moving) && a.isMarkedHealthy()
	switch {
	case j.StableFor != nil:
		window = *j.StableFor
	case isVouchedFor && !a.failed:
		window = 0
	}
	// A poststart task may still fail the allocation. One that never ends must not hold the run for ever.
	if a.runningOneShot != "" {
		return max(window, g.healthyDeadline())
	}
	return window
}

// RunsThroughout tells main tasks and sidecars from those that run once.
func RunsThroughout(task *api.Task) bool { return isMain(task) || task.Lifecycle.Sidecar }

func isMain(task *api.Task) bool { return task.Lifecycle == nil || task.Lifecycle.Hook == "" }

func hasHook(task *api.Task, hook string) bool {
	return task.Lifecycle != nil && task.Lifecycle.Hook == hook
}

// allRunning does not trust a mark of healthy, which stays on a crashed allocation.
func (j *judge) allRunning(g *group, a *alloc) bool {
	if !isWanted(a.AllocationListStub) || j.countsAsUnhealthy(g, a) {
		return false
	}
	anyRests := false
	for _, task := range g.spec.Tasks {
		state := a.TaskStates[task.Name]
		switch {
		case hasHook(task, api.TaskLifecycleHookPoststop):
		case state == nil, state.Failed:
			return false
		case state.State == "pending" && j.isBetweenCleanRuns(g, a, task):
			anyRests = true
		case state.State == "pending", RunsThroughout(task) && state.State != "running":
			return false
		}
	}
	if anyRests {
		return !a.isOver() && a.ClientStatus != api.AllocClientStatusUnknown
	}
	return a.ClientStatus == api.AllocClientStatusRunning && len(j.unmetChecks(g, a.ID)) == 0
}

// isBetweenCleanRuns reports whether a pending task is between two runs that end with exit code 0, as a worker's may.
func (j *judge) isBetweenCleanRuns(g *group, a *alloc, task *api.Task) bool {
	read := j.memory.cursors[taskKey{a.ID, task.Name}]
	return read.exitedCleanly && read.restartedAfterExitZero && read.restartDelay <= g.healthyDeadline()
}

// countsAsUnhealthy reports whether a mark of unhealthy counts. Nomad never takes one
// back. So once the rollout is over we go by what we see, unless checks are hidden from us.
func (j *judge) countsAsUnhealthy(g *group, a *alloc) bool {
	isOutdated := j.Existing && !j.moving && !j.rolling() && !j.hasHiddenChecks(g, a)
	return a.isMarkedUnhealthy() && !isOutdated
}

// hasHiddenChecks reports whether an allocation has checks in Consul of which we have no results.
func (j *judge) hasHiddenChecks(g *group, a *alloc) bool {
	return hasConsulCheck(g.spec) && !slices.ContainsFunc(j.Checks[a.ID], func(c api.AllocCheckStatus) bool { return c.Status != CheckPending })
}

// unmetChecks returns the checks that gate the allocation's health and do not pass.
func (j *judge) unmetChecks(g *group, allocID string) []api.AllocCheckStatus {
	if !GoesByChecks(g.spec) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.Checks[allocID]), func(c api.AllocCheckStatus) bool {
		return c.Status == CheckSuccess || c.Mode == ForReadiness
	})
}

func (j *judge) failsCheck(g *group, a *alloc) bool {
	return slices.ContainsFunc(j.unmetChecks(g, a.ID), func(c api.AllocCheckStatus) bool { return c.Status != CheckPending })
}

// GoesByChecks reports whether a group's checks count towards its health.
func GoesByChecks(group *api.TaskGroup) bool { return healthCheckOf(group) == "checks" }

// healthCheckOf returns the health_check of a group's update block.
func healthCheckOf(group *api.TaskGroup) string {
	return cmp.Or(jobspec.Value(jobspec.Value(group.Update).HealthCheck), "checks")
}

func hasConsulCheck(group *api.TaskGroup) bool { return HasChecks(group, "consul") }

// HasChecks reports whether a canonical group has checks with a service provider.
func HasChecks(group *api.TaskGroup, provider string) bool {
	return slices.ContainsFunc(jobspec.Services(group), func(s *api.Service) bool { return len(s.Checks) > 0 && s.Provider == provider })
}

// hasRun reports whether, in some allocation, every lasting task has run for long enough without a break.
func (j *judge) hasRun() bool {
	long := *cmp.Or(j.StableFor, new(defaultStableFor))
	for _, g := range j.groups {
		for _, a := range j.Allocs {
			isOfRelease := a.TaskGroup == g.name && (j.isOurs(a) || slices.Contains(g.deadOld, a))
			if isOfRelease && !slices.ContainsFunc(g.spec.Tasks, func(task *api.Task) bool {
				state := a.TaskStates[task.Name]
				return RunsThroughout(task) && (state == nil || longestRun(state, j.now) < long)
			}) {
				return true
			}
		}
	}
	return false
}

func longestRun(state *api.TaskState, now time.Time) (longest time.Duration) {
	if state.State == "running" {
		longest = now.Sub(state.StartedAt)
	}
	var started int64
	for _, event := range state.Events {
		switch {
		case event.Type == api.TaskStarted:
			started = event.Time
		case event.Type == api.TaskTerminated && started != 0:
			longest = max(longest, time.Duration(event.Time-started))
		}
	}
	return longest
}
