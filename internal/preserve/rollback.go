package preserve

import (
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/history"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
)

// ForRollback returns an old version, ready to be registered, with the live counts
// that are kept. Those are the ones that a deploy would keep, and those that have
// changed since the live release began. keepsAny is false if old's own counts all stand.
func ForRollback(old *api.Job, live history.Release, opts config.Options) (_ *jobspec.Spec, keepsAny bool) {
	spec := jobspec.Stored(old).Edit(jobspec.KeepSource, func(job *api.Job) {
		if opts.PreserveCounts == "false" || live.IsStopped() {
			return
		}
		isSameRelease := diff.SameRelease(old, live.Newest())
		for _, group := range job.TaskGroups {
			liveGroup := live.Newest().LookupTaskGroup(*group.Name)
			if liveGroup == nil {
				continue
			}
			wasScaled := *liveGroup.Count != *live.Oldest().LookupTaskGroup(*group.Name).Count
			count := withinBounds(*liveGroup.Count, group.Scaling)
			isKept := isSameRelease || wasScaled || keepsCount(group, opts)
			if isKept && count != *group.Count {
				group.Count, keepsAny = &count, true
			}
		}
	})
	return spec, keepsAny
}
