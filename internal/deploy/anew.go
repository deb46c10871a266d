package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/watch"
)

// mayRollOutAnew reports whether the run's own version is stuck by the scheduler's doing, and
// a new rollout would replace nothing that ran before it. A run makes one such rollout at most.
func (r *jobRun) mayRollOutAnew(outcome watch.Outcome) bool {
	live := outcome.Snapshot.Job
	if !outcome.NeedsForce || r.madeVersion == nil || r.stuckVersion != nil || *live.Version != *r.madeVersion {
		return false
	}
	return !slices.ContainsFunc(outcome.Snapshot.Allocs, func(a *api.AllocationListStub) bool {
		isAlive := a.DesiredStatus == api.AllocDesiredStatusRun && !verdict.IsOver(a)
		return isAlive && a.CreateIndex < *live.JobModifyIndex
	})
}

// rollOutAnew registers the live version again with a new marker, and leaves the run watching that.
// If Nomad does not take it, the run judges the live version again.
func (r *jobRun) rollOutAnew(ctx context.Context, outcome watch.Outcome) error {
	live := outcome.Snapshot.Job
	r.stuckVersion = live.Version
	r.log("version %d is stuck; rolling it out anew. %s", *live.Version, outcome.Message)
	spec := withNewMarker(jobspec.Stored(live))
	opts := &api.RegisterOptions{
		EnforceIndex: true, ModifyIndex: modifyIndexOf(live), PolicyOverride: r.job.Options.PolicyOverride, Submission: spec.SubmissionOver(live),
	}
	write := versionWrite{run: r, live: live, want: spec.Job, send: func() (*api.JobRegisterResponse, error) {
		return r.deployer.Cluster.Register(ctx, r.job.Ref, spec.Job, opts)
	}}
	err := write.sendAndConfirm(ctx)
	if errors.Is(err, errStale) || cluster.Is(err, cluster.Denied, cluster.Refused) {
		r.log("%v", err)
		return nil
	}
	return err
}
