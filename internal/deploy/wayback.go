package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// The ways in which a recovery goes back. Each takes the outcome of the version that
// failed, and returns that of the version which is live afterwards.

// followAutoRevert waits for the version that Nomad made in the same step as it
// failed the deployment. Nothing links the two but the version's number.
func (c recovery) followAutoRevert(ctx context.Context, failed watch.Outcome) watch.Outcome {
	r, to := c.run, *failed.RevertedTo
	r.log("%s: %s", r.result.Status, r.result.Message)
	r.log("auto_revert is bringing back version %d", to)
	versions, err := c.deployer.Cluster.Versions(ctx, r.job.Ref)
	i := slices.IndexFunc(versions, func(v *api.Job) bool { return *v.Version == *r.result.Version+1 })
	isStillLive := i == 0
	switch {
	case err != nil || i < 0:
		r.note("auto_revert is bringing back version %d, but we could not follow it.", to)
		return failed
	case isStillLive && hasLandedOnAnOldState(r.left, versions[i]):
		return c.restoreLeft(ctx, versions[i], failed)
	case *versions[i].Stop:
		r.note("auto_revert has stopped the job, as it was in version %d.", to)
		return stoppedAgain()
	case r.job.Options.Rollback && isStillLive && hasRevertedPastAStop(versions):
		if c.stopAgain(ctx) {
			return stoppedAgain()
		}
	}
	back := c.deployer.newJobRun(r.job, r.job.Result())
	back.watchNew(versions[i], failed.Snapshot.Allocs)
	return c.followWayBack(ctx, back, to, "auto_revert")
}

// hasLandedOnAnOldState reports whether auto_revert, after a rollback that failed, has brought back an old stop, or the release
// that was left at an old count. It skips the working version that was live before the rollback, which has lost its mark.
func hasLandedOnAnOldState(left, reverted *api.Job) bool {
	if left == nil || *left.Stop || !*left.Stable {
		return false
	}
	return *reverted.Stop || diff.SameRelease(left, reverted) && !diff.SameCounts(left, reverted)
}

// restoreLeft brings back the version that a rollback has left, exactly as it was. reverted is auto_revert's version.
func (c recovery) restoreLeft(ctx context.Context, reverted *api.Job, failed watch.Outcome) watch.Outcome {
	r := c.run
	r.note("auto_revert went to version %d, which is not how the job was before this run.", *failed.RevertedTo)
	back := c.deployer.newJobRun(r.job, r.job.Result())
	past, err := c.historyOnceSettled(ctx, reverted, failed)
	var write reversion
	if err == nil {
		write, err = newReversion(ctx, back, past, r.left, preserve.KeepNothing())
	}
	if err == nil {
		back.log("returning to version %d", *r.left.Version)
		err = write.apply(ctx)
	}
	if err != nil {
		version := fmt.Sprint(*r.left.Version)
		r.note("It could not be returned to version %s: %v", version, err)
		noteOwnCommand(r, "To try that again", "rollback", "--to-version", version, "--preserve-counts", "false")
		return watch.Outcome{}
	}
	return c.followWayBack(ctx, back, *r.left.Version, "rollback")
}

// historyOnceSettled waits for auto_revert's rollout to end, and then reads the job's versions.
// A version that is registered while that one's allocations start may leave one of them without a verdict on its health.
func (c recovery) historyOnceSettled(ctx context.Context, reverted *api.Job, failed watch.Outcome) (rollback.History, error) {
	r, settled := c.run, *reverted.Version
	if !*reverted.Stop {
		rollout := c.deployer.newJobRun(r.job, r.job.Result())
		rollout.watchNew(reverted, failed.Snapshot.Allocs)
		rollout.promotes = true
		if _, err := rollout.follow(ctx); err != nil {
			return nil, err
		}
		settled = *rollout.result.Version
	}
	past, err := historyOf(ctx, c.deployer.Cluster, r.job.Ref)
	if err == nil && *past.Live().Newest().Version != settled {
		err = errors.New("someone else has changed the job since")
	}
	return past, err
}

// hasRevertedPastAStop takes versions whose first is auto_revert's. It reports whether the release that failed
// had followed a stop and was never healthy. Nomad passes over a stopped version that is not stable.
func hasRevertedPastAStop(versions []*api.Job) bool {
	if len(versions) < 2 {
		return false
	}
	past := rollback.HistoryOf(versions[1:])
	return past.FollowsAStop() && !past.Live().WasHealthyBefore(*versions[0].Version)
}

// stopAgain stops a job that was stopped before the release that failed, and reports whether that has worked.
func (c recovery) stopAgain(ctx context.Context) bool {
	if err := deregister(ctx, c.run, false); err != nil {
		c.run.note("The job was stopped before this release, and could not be stopped again. %v", err)
		return false
	}
	c.run.note("The job was stopped before this release, so it has been stopped again.")
	return true
}

// stoppedAgain is the outcome of going back to a job that was stopped.
func stoppedAgain() watch.Outcome {
	return watch.Outcome{Verdict: verdict.Verdict{Serving: "0 running; the job is stopped"}}
}

// undoRollout puts the job back as it was before the release that failed.
func (c recovery) undoRollout(ctx context.Context, past rollback.History, failed watch.Outcome) watch.Outcome {
	r := c.run
	r.log("%s: %s", r.result.Status, r.result.Message)
	beforeEdit := c.beforeOwnCountEdit(past)
	switch {
	case *past.Live().Oldest().Version > *r.result.Version:
		r.note("It was not rolled back: someone else has changed the job since.")
	case beforeEdit != nil && plan.WouldStopHealthy(beforeEdit, failed.Snapshot):
		r.note("It was not rolled back. %s", lowerCountStopsHealthy)
	case past.FollowsAStop() && beforeEdit == nil:
		if c.stopAgain(ctx) {
			return stoppedAgain()
		}
	case past.LiveIsRollback() && beforeEdit == nil:
		r.note("It was not rolled back: this release is itself the way back from a bad one.")
	default:
		if outcome, hasBegun := c.rollBack(ctx, past); hasBegun {
			return outcome
		}
	}
	return failed
}

// beforeOwnCountEdit returns the version before this run's, if the run has changed only counts. Otherwise it returns nil.
func (c recovery) beforeOwnCountEdit(past rollback.History) *api.Job {
	made := c.run.madeVersion
	if made == nil || *past.Live().Newest().Version != *made {
		return nil
	}
	return past.Live().BeforeCountEdit(*c.run.firstVersion)
}

// rollBack takes back what the run has rolled out, waits for that, and reports whether it has begun.
func (c recovery) rollBack(ctx context.Context, past rollback.History) (_ watch.Outcome, hasBegun bool) {
	r := c.run
	back := c.deployer.newJobRun(r.job, r.job.Result())
	old, err := past.LastGood()
	rules := preserve.RulesOf(r.job)
	if before := c.beforeOwnCountEdit(past); before != nil {
		old, err, rules = before, nil, preserve.KeepNothing()
	}
	var write reversion
	if err == nil {
		write, err = newReversion(ctx, back, past, old, rules)
	}
	if err == nil {
		back.log("rolling back to version %d", *old.Version)
		err = write.apply(ctx)
	}
	r.result.Changed = r.result.Changed || back.result.Changed
	if err != nil {
		r.note("It was not rolled back: %v", err)
		return watch.Outcome{}, false
	}
	return c.followWayBack(ctx, back, *old.Version, "rollback"), true
}

// followWayBack waits for the version that back watches, and notes how that went.
func (c recovery) followWayBack(ctx context.Context, back *jobRun, to uint64, how string) watch.Outcome {
	r := c.run
	// Canaries of a version that was stable need nobody's approval.
	back.promotes = true
	outcome, err := back.follow(ctx)
	switch {
	case err == nil && outcome.Status == result.Healthy:
		r.result.RolledBack = true
		r.note("Version %d is running again, as version %d (%s).", to, *back.result.Version, how)
		if runsWithoutDeployment(outcome) {
			// Without the mark, a later rollback still finds the version that this one copies.
			_ = setStable(ctx, back, outcome.Job, true)
		}
	case err == nil && len(outcome.Problems) > 0:
		r.note("Going back to version %d (%s) failed too. %s", to, how, outcome.Problems[0].Summary)
		for _, cause := range back.watch.Causes(ctx, true) {
			cause.Summary = "On the way back: " + cause.Summary
			r.result.Causes = append(r.result.Causes, cause)
		}
	case err == nil:
		r.note("Going back to version %d (%s) failed too. %s", to, how, outcome.Message)
	case cluster.Is(err, cluster.Lost, cluster.Denied):
		r.note("Going back to version %d (%s) has begun, but we could not follow it. %v", to, how, err)
	default:
		r.note("Going back to version %d (%s) has begun, and has no verdict yet: %s.", to, how, outcome.Message)
	}
	return outcome
}
