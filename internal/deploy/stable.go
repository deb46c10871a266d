package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// setStable says whether the live version is one to go back to. It does nothing if
// that version is no longer live: Nomad would make it the live one again, in silence.
func setStable(ctx context.Context, r *jobRun, version *api.Job, stable bool) error {
	client := r.deployer.Cluster
	live, err := client.Job(ctx, r.job.Ref)
	if err != nil || jobspec.ModifyIndexOf(live) != jobspec.ModifyIndexOf(version) || *live.Stable == stable {
		return err
	}
	err = client.SetStable(ctx, r.job.Ref, *live.Version, stable)
	r.result.Changed = r.result.Changed || cluster.MayHaveLanded(err)
	return err
}

// markStableBeforeReplacing marks a version that is about to be replaced as stable, if it works and
// no deployment will ever say so. Another tool may have registered it, or a run that was killed.
func markStableBeforeReplacing(ctx context.Context, r *jobRun, live *api.Job) {
	if live == nil || *live.Stable || *live.Stop || r.gate != nil && mayHaveFailedChecks(ctx, r) {
		return
	}
	if !jobspec.IsParent(live) {
		if !jobspec.RunsForever(live) || jobspec.IsScaledToZero(live) {
			return
		}
		subject := watch.Subject{Ref: r.job.Ref, Version: live, Existing: true}
		// A version that has worked may have had a task restart a moment ago.
		mayOnlyHaveRestarted := func(outcome watch.Outcome) bool {
			isDown := func(a *api.AllocationListStub) bool { return !verdict.IsRunning(a) }
			return outcome.HadRun && outcome.Deployment == nil && !slices.ContainsFunc(outcome.Allocs, isDown)
		}
		outcome, err := watch.New(r.deployer.Cluster, r.deployer.Observer, subject, r.rules).LookPatiently(ctx, mayOnlyHaveRestarted)
		r.liveHadRun = outcome.HadRun
		if err != nil || !runsWithoutDeployment(outcome) {
			return
		}
	}
	// Without the mark, a later rollback passes over this version. That is no reason to hold up the deploy.
	_ = setStable(ctx, r, live, true)
}

// unmarkUnverified takes the stable mark from a live version that the record has never seen pass. Nomad marks
// a rollout that it finishes after a cancelled run, though that run's probes and queries were never made.
func unmarkUnverified(ctx context.Context, r *jobRun, live *api.Job) error {
	d := r.deployer
	lastGood, _ := d.record.LastGood().Job(r.job.Ref)
	if r.gate == nil || live == nil || !*live.Stable || !lastGood.HasSpec() {
		return nil
	}
	recorded, _ := d.record.Latest().Job(r.job.Ref)
	isUnproven := recorded.InDoubt || !recorded.Passed && recorded.Reason != ""
	if !isUnproven || !recorded.HasSpec() {
		return nil
	}
	// Drift is not ours to judge. After a kill, though, any other version is taken for the killed run's.
	found, err := d.Name.driftOf(ctx, recorded, live)
	if err != nil || found.exists() {
		return err
	}
	// A run that was killed may not have written anything.
	if recorded.Passed {
		kept, err := d.Name.Store.Spec(ctx, recorded.Spec)
		if err != nil || kept == nil || !diff.HasDrifted(kept, live, !recorded.OwnsResources) {
			return err
		}
	}
	return setStable(ctx, r, live, false)
}

// mayHaveFailedChecks is for a live version that lacks the stable mark. If an older one has
// it, the marks are being kept, and so this one is most likely missing for a reason.
func mayHaveFailedChecks(ctx context.Context, r *jobRun) bool {
	versions, err := r.deployer.Cluster.Versions(ctx, r.job.Ref)
	return err != nil || slices.ContainsFunc(versions, func(version *api.Job) bool { return *version.Stable })
}

// mayBeUndoneUnmarked reports whether the live release lacks the stable mark, as after a killed run, and has something to go back to.
// If it failed later, a deploy with rollback might then take it for a rollout that never worked.
func mayBeUndoneUnmarked(ctx context.Context, r *jobRun, live *api.Job) bool {
	if *live.Stable || *live.Version == 0 {
		return false
	}
	past, err := r.planner().HistoryOf(ctx, r.job.Ref)
	if err != nil || past.WasHealthyBefore(*live.Version, *live.Version) {
		return false
	}
	_, err = past.Undo(past.RolloutStart(*live.Version))
	return err == nil
}

// runsWithoutDeployment is true for a healthy version that Nomad will not mark stable, as only a deployment does that.
func runsWithoutDeployment(outcome watch.Outcome) bool {
	return outcome.Status == result.Healthy && outcome.Deployment == nil && len(outcome.Allocs) > 0
}
