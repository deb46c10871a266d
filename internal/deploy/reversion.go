package deploy

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// historyOf refuses a job that does not exist.
func historyOf(ctx context.Context, client *cluster.Client, ref jobspec.Ref) (rollback.History, error) {
	versions, err := client.Versions(ctx, ref)
	if err == nil && len(versions) == 0 {
		err = cluster.NoSuchJob(ref)
	}
	return rollback.HistoryOf(versions), err
}

// reversion is the write that brings back an old version.
type reversion struct {
	run       *jobRun
	live, old *api.Job
	// spec is old with the live counts that are kept, and keepsCounts says whether there are any.
	spec        *jobspec.Spec
	keepsCounts bool
	// rollsOutAnew is true if spec has a new marker.
	rollsOutAnew bool
	// credentials are those of both versions.
	credentials []string
}

func newReversion(ctx context.Context, r *jobRun, past rollback.History, old *api.Job, rules preserve.Rules) (reversion, error) {
	if err := r.deployer.secretsOf(r.job).CheckStored(ctx, old); err != nil {
		return reversion{}, err
	}
	scalings, err := r.deployer.Cluster.Scalings(ctx, r.job.Ref)
	spec, keepsCounts := preserve.ForRollback(old, past.Live(), scalings, rules)
	v := reversion{run: r, live: past.Live().Newest(), old: old, spec: spec, keepsCounts: keepsCounts}
	v.credentials = r.hideSecretsAndCredentialsOf(ctx, v.live, old)
	if err == nil && v.wouldKeepAFailure(ctx) {
		v.spec, v.rollsOutAnew = plan.WithNewMarker(spec), true
	}
	return v, err
}

// wouldKeepAFailure is false if Nomad will not plan the reversion.
func (v reversion) wouldKeepAFailure(ctx context.Context) bool {
	if *v.live.Type != api.JobTypeService || v.changesNothing() {
		return false
	}
	p, err := v.plan(ctx)
	return err == nil && v.run.planner().WouldKeepAFailure(ctx, p)
}

// changesNothing reports whether the live job is what the reversion would make of it.
func (v reversion) changesNothing() bool {
	return diff.SameRelease(v.old, v.live) && diff.SameCounts(v.spec.Job, v.live)
}

// apply leaves the run watching the new version, or the live one if Nomad finds no change.
func (v reversion) apply(ctx context.Context) error {
	r := v.run
	// The mark tells the next rollback not to come back here. It must be made first, while the version is live.
	if err := setStable(ctx, r, v.live, false); err != nil {
		if result.IsInterruption(err) {
			return err
		}
		r.note("Version %d could not be marked as not stable, so another rollback would return to it. %v", *v.live.Version, err)
	}
	write := versionWrite{run: r, live: v.live, want: v.spec.Job, send: func() (*api.JobRegisterResponse, error) {
		client := r.deployer.Cluster
		if !v.keepsCounts && !v.rollsOutAnew {
			return client.Revert(ctx, r.job.Ref, *v.old.Version, *v.live.Version)
		}
		// Nomad's revert would restore the old counts and the old marker too.
		opts := &api.RegisterOptions{EnforceIndex: true, ModifyIndex: jobspec.ModifyIndexOf(v.live), PolicyOverride: r.job.Options.PolicyOverride}
		// The copy gets the old source and receipt, as it would from Nomad's revert. A version may have none.
		opts.Submission, _ = client.Submission(ctx, r.job.Ref, *v.old.Version)
		return client.Register(ctx, r.job.Ref, v.spec.Job, opts)
	}}
	err := write.sendAndConfirm(ctx)
	if errors.Is(err, plan.ErrStale) {
		return result.Refusef(result.CodeSuperseded, "someone else has changed the job since version %d.", *v.live.Version)
	}
	wasRefused := cluster.Is(err, cluster.Refused, cluster.Denied) && !cluster.MayHaveLanded(err)
	if wasRefused && *v.live.Stable {
		// The version stays, so auto_revert must still find it. The refusal is the error to report.
		_ = setStable(ctx, r, v.live, true)
	}
	if err == nil && r.madeVersion == nil {
		r.watchUnplanned(v.live)
	}
	return err
}

// plan fails if Nomad will not plan the reversion: a token may be able only to revert.
func (v reversion) plan(ctx context.Context) (*plan.Plan, error) {
	return v.run.planner().Of(ctx, v.run.job, v.spec, v.live)
}

// describe returns what the reversion changes, or nil if it has no plan.
func (v reversion) describe(ctx context.Context) *result.Plan {
	p, err := v.plan(ctx)
	if err != nil {
		return nil
	}
	return p.Describe(v.run.diffOptions(v.credentials))
}

// lowerCountStopsHealthy is what a user is told where plan.WouldStopHealthy holds.
const lowerCountStopsHealthy = "If the count went back down, Nomad would stop healthy allocations and keep failed ones. " +
	"Mend what makes those fail, or deploy the lower count with allow set to outage."

// refuseToStopHealthy guards a reversion that changes only counts.
// One that goes to another release is meant to replace what runs, so it is not held up.
func (v reversion) refuseToStopHealthy(ctx context.Context) error {
	if !diff.SameRelease(v.old, v.live) {
		return nil
	}
	now, _, err := v.run.deployer.Cluster.Snapshot(ctx, v.run.job.Ref)
	if err != nil || now.Job == nil || !plan.WouldStopHealthy(v.spec.Job, now) {
		return err
	}
	finding := result.Errorf(result.CodeOutage, "job %q is not taken back to version %d. %s", *v.live.ID, *v.old.Version, lowerCountStopsHealthy)
	if v.run.job.Options.Allows(finding) {
		return nil
	}
	return finding.Err()
}

// refuseIfGone refuses to replace what runs with a version whose image or artifact is no longer there.
func (v reversion) refuseIfGone(ctx context.Context) error {
	r := v.run
	job := r.job
	job.Spec, job.IsRestored = v.spec, true
	checked := preflight.CheckDownloads(ctx, job, r.deployer.Remotes)
	findings := plan.CheckUnplannedDownloads(checked, v.live)
	// A token that may only revert has no right to plan.
	if p, err := r.planner().Of(ctx, job, v.spec, v.live); err == nil {
		findings = r.planner().CheckDownloads(ctx, p, checked)
	}
	r.deployer.warn(findings.Only(result.Warning))
	if !findings.Refused() {
		return nil
	}
	refusal := findings.Only(result.Error)[0]
	refusal.Message = fmt.Sprintf("job %q is not taken back to version %d: %s", job.Ref.ID, *v.old.Version, refusal.Message)
	return refusal.Err()
}
