package plan

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// WithNewMarker returns a job that rolls out although nothing else has changed.
func WithNewMarker(spec *jobspec.Spec) *jobspec.Spec {
	return withMarker(spec, time.Now().UTC().Format("20060102T150405Z-")+rand.Text()[:6])
}

func withMarker(spec *jobspec.Spec, marker string) *jobspec.Spec {
	if marker == spec.Job.Meta[jobspec.RolloutMarker] {
		return spec
	}
	return spec.Edit(jobspec.KeepSource, func(job *api.Job) {
		job.SetMeta(jobspec.RolloutMarker, marker)
		if marker == "" {
			delete(job.Meta, jobspec.RolloutMarker)
		}
	})
}

// WouldKeepAFailure reports whether Nomad would count an allocation that has failed for good, and so start one too few,
// while nothing healthy runs that a new marker could disturb. That is so for a stopped service, for an update in place of a dead one,
// and after a failed rollout whose allocations are of two versions, as an update may replace only those of one.
func (pl Planner) WouldKeepAFailure(ctx context.Context, p *Plan) bool {
	if p.Live == nil || !jobspec.RunsForever(p.Live) {
		return false
	}
	isStopped := *p.Live.Stop
	inPlace, replaced := p.groupsThatNeverReschedule()
	// A rollout that has not succeeded may have left allocations of two versions.
	mayBeReplacedInPart := len(replaced) > 0 && !*p.Live.Stable
	if !isStopped && len(inPlace) == 0 && !mayBeReplacedInPart {
		return false
	}
	snapshot, _, err := pl.Cluster.Snapshot(ctx, p.Job.Ref)
	if err != nil {
		return false
	}
	// Such an allocation runs, but it has failed its rollout, and its group is being replaced.
	isWrittenOff := func(a *api.AllocationListStub) bool {
		return verdict.IsRunning(a) && verdict.Marked(a, false) && slices.Contains(replaced, a.TaskGroup)
	}
	isAnyAlive := slices.ContainsFunc(snapshot.Allocs, func(a *api.AllocationListStub) bool {
		// Any new version stops the canaries of the one before.
		isCanary := a.DeploymentStatus != nil && a.DeploymentStatus.Canary
		return a.DesiredStatus == api.AllocDesiredStatusRun && !verdict.IsOver(a) && !isCanary && !isWrittenOff(a)
	})
	if !isStopped && isAnyAlive {
		return false
	}
	for group, versions := range failedVersionsByGroup(snapshot.Allocs) {
		// The plan does not say which allocations it replaces, and those of one of the versions may stay.
		spansVersions := len(versions) > 1 || slices.ContainsFunc(snapshot.Allocs, func(a *api.AllocationListStub) bool {
			return a.TaskGroup == group && a.JobVersion != versions[0] && isWrittenOff(a)
		})
		mayStay := spansVersions && slices.Contains(replaced, group)
		if isStopped || mayStay || slices.Contains(inPlace, group) {
			return true
		}
	}
	return false
}

// holdsItsSlot reports whether an allocation has failed, and has been neither stopped nor replaced.
func holdsItsSlot(a *api.AllocationListStub) bool {
	return a.DesiredStatus == api.AllocDesiredStatusRun && a.ClientStatus == api.AllocClientStatusFailed && a.NextAllocation == ""
}

// failedVersionsByGroup returns the job versions of the failed allocations that still hold their slot, each version once.
func failedVersionsByGroup(allocs []*api.AllocationListStub) map[string][]uint64 {
	versions := map[string][]uint64{}
	for _, a := range allocs {
		if holdsItsSlot(a) && !slices.Contains(versions[a.TaskGroup], a.JobVersion) {
			versions[a.TaskGroup] = append(versions[a.TaskGroup], a.JobVersion)
		}
	}
	return versions
}

// groupsThatNeverReschedule names the groups of a changed service in which only an update would replace a failed allocation.
// In an inPlace group the update replaces no allocation. In a replaced group it replaces at least one.
func (p *Plan) groupsThatNeverReschedule() (inPlace, replaced []string) {
	if p.Unchanged || *p.Live.Type != api.JobTypeService {
		return nil, nil
	}
	for _, group := range jobspec.Canonical(p.Spec.Job).TaskGroups {
		if *group.Count == 0 || verdict.MayReschedule(group) {
			continue
		}
		if updates := p.updatesOf(*group.Name); updates.DestructiveUpdate+updates.Canary > 0 {
			replaced = append(replaced, *group.Name)
		} else {
			inPlace = append(inPlace, *group.Name)
		}
	}
	return inPlace, replaced
}

// mayRunAnotherMarker reports whether the live job's marker may belong to a retry
// that never took over. Carrying that one forward would replace what still runs.
func mayRunAnotherMarker(job, live *api.Job, schema *diff.Schema) bool {
	isRetry := live.Meta[jobspec.RolloutMarker] != "" && !*live.Stable
	if !isRetry || !jobspec.RunsForever(live) {
		return false
	}
	// The very job that is being retried keeps its marker, or it would count as changed.
	return !diff.IsRelease(job, live, schema) || !diff.SameCounts(jobspec.Canonical(job), live)
}

// runningMarker returns the marker that leaves most allocations alone: that of a running
// version of the job's own release, or else of the version with the most allocations running.
func runningMarker(job, live *api.Job, record *preserve.Record, schema *diff.Schema) string {
	running := map[uint64]int{}
	for _, a := range record.Allocs {
		if verdict.IsRunning(a) && !verdict.Marked(a, false) {
			running[a.JobVersion]++
		}
	}
	best := live
	for _, version := range record.Versions {
		if running[*version.Version] > 0 && diff.IsRelease(job, version, schema) {
			return version.Meta[jobspec.RolloutMarker]
		}
		if running[*version.Version] > running[*best.Version] {
			best = version
		}
	}
	return best.Meta[jobspec.RolloutMarker]
}
