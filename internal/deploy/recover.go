package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/watch"
)

// recovery runs after a job has failed or timed out. It keeps the job from turning
// green behind a red step, and brings back the old version if asked to. It adds
// notes to the job's result, and never changes its status.
type recovery struct {
	// deployer has the whole timeout again.
	deployer *Deployer
	run      *jobRun
}

func recoverFrom(ctx context.Context, r *jobRun) {
	live := r.watch.Latest().Snapshot.Job
	leaveAlone := r.result.Status == result.TimedOut && !r.job.Options.Rollback
	if live == nil || leaveAlone {
		return
	}
	c := recovery{deployer: r.deployer.forRecovery(), run: r}
	ctx, cancel := c.deployer.withDeadline(ctx)
	defer cancel()
	if verdict.RunsForever(live) {
		c.recoverService(ctx)
	} else {
		c.recoverBatch(ctx)
	}
}

func (c recovery) recoverBatch(ctx context.Context) {
	r := c.run
	if r.job.Options.Rollback {
		r.note("A batch job is not rolled back, as its old version would run again.")
	}
	if !r.watch.Latest().GaveUp {
		return
	}
	if _, err := c.deployer.Cluster.Stop(ctx, r.job.Ref, false); err != nil {
		r.note("The job may still start later, as it could not be stopped. %v", err)
		return
	}
	r.note("The job has been stopped, so that it cannot start later.")
}

func (c recovery) recoverService(ctx context.Context) {
	r := c.run
	version, wantsRollback := *r.result.Version, r.job.Options.Rollback
	outcome := r.watch.Latest()
	switch {
	case isUnderWay(outcome.Deployment):
		outcome = c.failDeployment(ctx, outcome.Deployment.ID)
	case outcome.GaveUp && !wantsRollback:
		r.noteCommand(fmt.Sprintf("There is no deployment to fail, so Nomad keeps trying version %d. To end that", version), "job stop")
	}

	// Nomad calls a system job stable although it fits no node.
	live := outcome.Snapshot.Job
	isMarkedStable := live != nil && *live.Version == version && *live.Stable
	if r.result.Changed && isMarkedStable {
		// At worst a later rollback picks this version, and reports how that went.
		_ = c.deployer.Cluster.SetStable(ctx, r.job.Ref, version, false)
	}

	if outcome.RevertedTo == nil && !wantsRollback {
		return
	}
	r.log("%s: %s", r.result.Status, r.result.Message)
	if outcome.RevertedTo != nil {
		c.followAutoRevert(ctx, outcome)
	} else {
		c.rollBack(ctx, nil)
	}
}

func isUnderWay(d *api.Deployment) bool {
	return d != nil && (d.Status == api.DeploymentStatusRunning || d.Status == api.DeploymentStatusPaused)
}

// failDeployment returns the outcome after it.
func (c recovery) failDeployment(ctx context.Context, id string) watch.Outcome {
	r := c.run
	failErr := c.deployer.Cluster.FailDeployment(ctx, r.job.Ref, id)
	outcome, lookErr := r.watch.Look(ctx)
	if lookErr == nil && jobspec.Value(outcome.Deployment).Status == api.DeploymentStatusFailed {
		r.note("The deployment has been marked failed.")
	} else {
		r.note("The deployment may go on, as it could not be marked failed. %v", errors.Join(failErr, lookErr))
	}
	return outcome
}

// followAutoRevert waits for the version that Nomad made in the same step as it
// failed the deployment. Nothing links the two but the version's number.
func (c recovery) followAutoRevert(ctx context.Context, failed watch.Outcome) {
	r, to := c.run, *failed.RevertedTo
	r.log("auto_revert is bringing back version %d", to)
	versions, err := c.deployer.Cluster.Versions(ctx, r.job.Ref)
	i := slices.IndexFunc(versions, func(v *api.Job) bool { return *v.Version == *r.result.Version+1 })
	if err != nil || i < 0 {
		r.note("auto_revert is bringing back version %d, but we could not follow it.", to)
		return
	}
	back := c.deployer.newJobRun(r.job, r.job.Result())
	back.watchNew(versions[i], failed.Snapshot.Allocs)
	c.followWayBack(ctx, back, to, "auto_revert")
}

// rollBack reverts the job if it is still at the version in its result, and
// reports whether that has begun. to is nil for the last stable version.
func (c recovery) rollBack(ctx context.Context, to *uint64) bool {
	back := c.deployer.newJobRun(c.run.job, c.run.job.Result())
	old, err := c.revert(ctx, back, to)
	if err != nil {
		c.run.note("It was not rolled back: %v", err)
		return false
	}
	c.followWayBack(ctx, back, *old.Version, "rollback")
	return true
}

// revert makes a new version that copies an old one, and returns the old one. The run named back watches the new one.
func (c recovery) revert(ctx context.Context, back *jobRun, to *uint64) (*api.Job, error) {
	versions, err := c.deployer.Cluster.Versions(ctx, back.job.Ref)
	if err != nil {
		return nil, err
	}
	if len(versions) == 0 || *versions[0].Version != *c.run.result.Version {
		return nil, errors.New("someone else has changed the job since.")
	}
	old, err := pickVersion(versions[0], versions, to)
	if err != nil {
		return nil, err
	}
	return old, revert(ctx, back, versions[0], old)
}

// followWayBack waits for the version that back watches, and notes how that went.
func (c recovery) followWayBack(ctx context.Context, back *jobRun, to uint64, how string) {
	r := c.run
	// Canaries of a version that was stable need nobody's approval.
	back.promotes = true
	outcome, err := back.follow(ctx)
	switch {
	case err == nil && outcome.Status == result.Healthy:
		r.result.RolledBack = true
		r.note("Version %d is running again, as version %d (%s).", to, *back.result.Version, how)
	case err == nil && len(outcome.Problems) > 0:
		r.note("Going back to version %d (%s) failed too. %s", to, how, outcome.Problems[0].Summary)
	case err == nil:
		r.note("Going back to version %d (%s) failed too. %s", to, how, outcome.Message)
	case cluster.Is(err, cluster.Lost, cluster.Denied):
		r.note("Going back to version %d (%s) has begun, but we could not follow it. %v", to, how, err)
	default:
		r.note("Going back to version %d (%s) has begun, and has no verdict yet: %s.", to, how, outcome.Message)
	}
}
