package preserve

import (
	"math"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Record is what Nomad shows of a job's past. It tells which live values have
// ever run: one that has not is a mistake, and no tuning to preserve.
type Record struct {
	// Versions is newest first.
	Versions []*api.Job
	verdict.Snapshot
	// Baseline is nil for a job that has no file.
	Baseline *receipt.Baseline
}

func (r *Record) version(number uint64) *api.Job {
	i := slices.IndexFunc(r.Versions, func(v *api.Job) bool { return *v.Version == number })
	if i < 0 {
		return nil
	}
	return r.Versions[i]
}

// resourcesOf returns nil if there is no such version, group or task.
func resourcesOf(version *api.Job, name jobspec.TaskName) *api.Resources {
	if version == nil || version.LookupTaskGroup(name.Group) == nil {
		return nil
	}
	return jobspec.Value(jobspec.Task(version.LookupTaskGroup(name.Group), name.Task)).Resources
}

// resourcesThatRan returns the live task's resources if they have found a node, or else
// the newest that have. It returns nil if none have. A nil Record trusts the live ones.
func (r *Record) resourcesThatRan(live *api.Job, name jobspec.TaskName) *api.Resources {
	current := resourcesOf(live, name)
	if r == nil || current == nil || jobspec.IsParent(live) {
		return current
	}
	// Values that the scheduler has had no reason or no time to try may be someone's fresh tuning.
	isUntried := *live.LookupTaskGroup(name.Group).Count == 0 || slices.ContainsFunc(r.Evals, verdict.IsDue)
	if isUntried {
		return current
	}
	var newest *api.Job
	for _, a := range r.Allocs {
		if a.TaskGroup != name.Group {
			continue
		}
		version := r.version(a.JobVersion)
		// A version that Nomad no longer retains most likely had the same values.
		if version == nil && verdict.IsRunning(a) || diff.Same(resourcesOf(version, name), current) {
			return current
		}
		if version != nil && (newest == nil || *version.Version > *newest.Version) {
			newest = version
		}
	}
	if r.lacksRoom(live, name.Group) {
		return resourcesOf(newest, name)
	}
	// Nomad collects allocations that have ended, and then only a stable version shows that they ran.
	if *live.Stable {
		return current
	}
	lastStable := r.lastStable(name.Group)
	stableIsNewer := lastStable != nil && (newest == nil || *lastStable.Version > *newest.Version)
	if stable := resourcesOf(lastStable, name); stable != nil && stableIsNewer {
		return new(inCommon(*current, *stable))
	}
	return resourcesOf(newest, name)
}

// inCommon returns the settings in which two sets of resources agree, and leaves the others unset.
func inCommon(a, b api.Resources) (common api.Resources) {
	for _, s := range settings() {
		if s.isSame(a, b) {
			s.copy(&common, a)
		}
	}
	return common
}

// lastStable returns the newest stable version that has run a group since the job was last stopped, or nil.
func (r *Record) lastStable(group string) *api.Job {
	for _, version := range r.Versions {
		if *version.Stop {
			return nil
		}
		if g := version.LookupTaskGroup(group); *version.Stable && g != nil && *g.Count > 0 {
			return version
		}
	}
	return nil
}

// lacksRoom reports whether the scheduler has failed to place a group of the live version.
func (r *Record) lacksRoom(live *api.Job, group string) bool {
	return slices.ContainsFunc(r.Evals, func(e *api.Evaluation) bool {
		return e.ModifyIndex >= *live.JobModifyIndex && e.FailedTGAllocs[group] != nil
	})
}

// countThatRan returns the live count, unless that has never been reached. It then
// returns the last stable version's, if there is one. A nil Record trusts the live count.
func (r *Record) countThatRan(live *api.Job, group string) (count int, found bool) {
	count = *live.LookupTaskGroup(group).Count
	if r == nil || *live.Stable || !r.lacksRoom(live, group) {
		return count, true
	}
	placed := 0
	for _, a := range r.Allocs {
		if a.TaskGroup == group && verdict.IsRunning(a) {
			placed++
		}
	}
	if placed >= count {
		return count, true
	}
	for _, version := range r.Versions {
		if *version.Stable && !*version.Stop && version.LookupTaskGroup(group) != nil {
			return *version.LookupTaskGroup(group).Count, true
		}
	}
	return 0, false
}

// wasKilledAt reports whether a task has been killed for memory at a limit, or at a higher one.
func (r *Record) wasKilledAt(name jobspec.TaskName, limitMB int) bool {
	if r == nil {
		return false
	}
	return slices.ContainsFunc(r.Allocs, func(a *api.AllocationListStub) bool {
		resources := resourcesOf(r.version(a.JobVersion), name)
		if a.TaskGroup != name.Group || resources == nil || memoryLimit(*resources) < limitMB {
			return false
		}
		return slices.ContainsFunc(jobspec.Value(a.TaskStates[name.Task]).Events, func(e *api.TaskEvent) bool {
			return e.Details["oom_killed"] == "true"
		})
	})
}

// memoryLimit is where a task is killed, in MB.
func memoryLimit(r api.Resources) int {
	if jobspec.Value(r.MemoryMaxMB) < 0 {
		return math.MaxInt
	}
	return max(jobspec.Value(r.MemoryMB), jobspec.Value(r.MemoryMaxMB))
}
