package deploy

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// withNewMarker returns a job that rolls out although nothing else has changed.
func withNewMarker(spec *jobspec.Spec) *jobspec.Spec {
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

// wouldKeepAFailure reports whether Nomad would count an allocation that has failed for good, and so start one too few,
// while nothing runs that a new marker could disturb. That is so for a stopped service, and for an update in place of a dead one.
func wouldKeepAFailure(ctx context.Context, r *jobRun, p *jobPlan) bool {
	if p.live == nil || !verdict.RunsForever(p.live) {
		return false
	}
	isStopped, keeping := *p.live.Stop, p.groupsThatKeepFailures()
	if !isStopped && len(keeping) == 0 {
		return false
	}
	snapshot, _, err := r.deployer.Cluster.Snapshot(ctx, r.job.Ref)
	if err != nil {
		return false
	}
	isAnyAlive := slices.ContainsFunc(snapshot.Allocs, func(a *api.AllocationListStub) bool {
		// Any new version stops the canaries of the one before.
		isCanary := a.DeploymentStatus != nil && a.DeploymentStatus.Canary
		return a.DesiredStatus == api.AllocDesiredStatusRun && !verdict.IsOver(a) && !isCanary
	})
	if !isStopped && isAnyAlive {
		return false
	}
	return slices.ContainsFunc(snapshot.Allocs, func(a *api.AllocationListStub) bool {
		holdsItsSlot := a.DesiredStatus == api.AllocDesiredStatusRun && a.ClientStatus == api.AllocClientStatusFailed && a.NextAllocation == ""
		return holdsItsSlot && (isStopped || slices.Contains(keeping, a.TaskGroup))
	})
}

// groupsThatKeepFailures names the groups of a changed service in which neither the update nor a reschedule would replace a failed allocation.
func (p *jobPlan) groupsThatKeepFailures() (names []string) {
	if p.unchanged || *p.live.Type != api.JobTypeService {
		return nil
	}
	for _, group := range jobspec.Canonical(p.spec.Job).TaskGroups {
		updates := p.updatesOf(*group.Name)
		isReplaced := updates.DestructiveUpdate+updates.Canary > 0
		if *group.Count > 0 && !isReplaced && !verdict.MayReschedule(group) {
			names = append(names, *group.Name)
		}
	}
	return names
}

// mayRunAnotherMarker reports whether the live job's marker may belong to a retry
// that never took over. Carrying that one forward would replace what still runs.
func mayRunAnotherMarker(job, live *api.Job, schema *diff.Schema) bool {
	isRetry := live.Meta[jobspec.RolloutMarker] != "" && !*live.Stable
	if !isRetry || !verdict.RunsForever(live) {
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
