package preserve

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Scalings has Nomad's record of how each group has been scaled. An edit of a file's count is not in it.
type Scalings = map[string]api.TaskGroupScaleStatus

// ForNamedRollback is ForRollback where a record says which counts our files have set. Any other live count is kept.
func ForNamedRollback(old, live *api.Job, isOurs func(group string, count int) bool, rules Rules) *jobspec.Spec {
	return jobspec.Stored(old).Edit(jobspec.KeepSource, func(job *api.Job) {
		if rules.Counts == "false" || live == nil || *live.Stop {
			return
		}
		for _, group := range job.TaskGroups {
			liveGroup := live.LookupTaskGroup(*group.Name)
			if liveGroup != nil && (keepsCount(group, rules) || !isOurs(*group.Name, *liveGroup.Count)) {
				group.Count = new(withinBounds(*liveGroup.Count, group.Scaling))
			}
		}
	})
}

// ForRollback returns an old version, ready to be registered, with the live counts
// that are kept. Those are the ones that a deploy would keep, and those that someone has
// scaled to during the live release. If the job has already returned to old's release, all are kept.
// keepsAny is false if old's own counts all stand.
func ForRollback(old *api.Job, live rollback.Release, scalings Scalings, rules Rules) (_ *jobspec.Spec, keepsAny bool) {
	spec := jobspec.Stored(old).Edit(jobspec.KeepSource, func(job *api.Job) {
		if rules.Counts == "false" || live.IsStopped() {
			return
		}
		// The job has left that version's release and returned to it, which has settled the counts.
		isAlreadyBack := diff.SameRelease(old, live.Newest()) && *old.Version < *live.Oldest().Version
		for _, group := range job.TaskGroups {
			liveGroup := live.Newest().LookupTaskGroup(*group.Name)
			if liveGroup == nil {
				continue
			}
			wasScaled := slices.ContainsFunc(scalings[*group.Name].Events, func(e api.ScalingEvent) bool {
				return e.Count != nil && int(*e.Count) == *liveGroup.Count && int64(e.Time) >= *live.Oldest().SubmitTime
			})
			count := withinBounds(*liveGroup.Count, group.Scaling)
			wasPaused := *group.Count == 0 && slices.ContainsFunc(scalings[*group.Name].Events, func(e api.ScalingEvent) bool {
				return e.Count != nil && *e.Count == 0
			})
			liveCountsHaveWorked := live.IsGood() && live.StableAtOtherCounts() == nil
			staysResumed := rules.SkipsOldPauses && wasPaused && liveCountsHaveWorked
			isKept := isAlreadyBack || wasScaled || staysResumed || keepsCount(group, rules)
			if isKept && count != *group.Count {
				group.Count, keepsAny = &count, true
			}
		}
	})
	return spec, keepsAny
}
