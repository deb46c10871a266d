package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// recover runs after a failure or a timeout. It keeps the job from turning
// green behind a red step, and brings back the old version if asked to. It adds
// notes to the result, and never changes its status.
func (w *watch) recover(ctx context.Context) {
	rollback := w.unit.Options.Rollback
	if w.snapshot.Job == nil || w.job.Status == result.TimedOut && !rollback {
		return
	}
	fresh := w.afresh()
	bounded, cancel := fresh.bounded(ctx)
	defer cancel()
	if !verdict.RunsForever(w.snapshot.Job) {
		w.recoverBatch(bounded)
		return
	}
	if d := w.verdict.Deployment; d != nil && (d.Status == api.DeploymentStatusRunning || d.Status == api.DeploymentStatusPaused) {
		w.failDeployment(bounded, d.ID)
	} else if w.verdict.GaveUp && !rollback {
		w.note("There is no deployment to fail, so Nomad keeps trying version %d. To end that: %s", w.target.Version, nomadCommand(w.unit.Ref, "job stop", w.unit.Ref.ID))
	}
	// Nomad calls a system job stable although it fits no node.
	if live := w.snapshot.Job; w.job.Changed && live != nil && *live.Version == w.target.Version && *live.Stable {
		_ = w.Cluster.SetStable(bounded, w.unit.Ref, w.target.Version, false) // at worst a later rollback picks it, and reports how that went
	}
	if w.verdict.RevertedTo != nil || rollback {
		w.say(w.unit, "%s: %s", w.job.Status, w.job.Message)
	}
	switch to := w.verdict.RevertedTo; {
	case to != nil:
		w.followAutoRevert(ctx, fresh, *to)
	case rollback:
		fresh.rollBack(ctx, w.unit, &w.job, nil)
	}
}

func (w *watch) recoverBatch(ctx context.Context) {
	if w.unit.Options.Rollback {
		w.note("A batch job is not rolled back, as its old version would run again.")
	}
	if !w.verdict.GaveUp {
		return
	}
	if _, err := w.Cluster.Stop(ctx, w.unit.Ref, false); err != nil {
		w.note("The job may still start later, as it could not be stopped. %v", err)
		return
	}
	w.note("The job has been stopped, so that it cannot start later.")
}

func (w *watch) failDeployment(ctx context.Context, id string) {
	failErr := w.Cluster.FailDeployment(ctx, w.unit.Ref, id)
	if err := w.look(ctx); err != nil || valueOf(w.verdict.Deployment).Status != api.DeploymentStatusFailed {
		w.note("The deployment may go on, as it could not be marked failed. %v", errors.Join(failErr, err))
		return
	}
	w.note("The deployment has been marked failed.")
}

// followAutoRevert waits for the version that Nomad made in the same step as it
// failed the deployment. Nothing links the two but the number.
func (w *watch) followAutoRevert(ctx context.Context, fresh *Deployer, to uint64) {
	w.say(w.unit, "auto_revert is bringing back version %d", to)
	versions, err := w.Cluster.Versions(ctx, w.unit.Ref)
	i := slices.IndexFunc(versions, func(v *api.Job) bool { return *v.Version == w.target.Version+1 })
	if err != nil || i < 0 {
		w.note("auto_revert is bringing back version %d, but we could not follow it.", to)
		return
	}
	back := fresh.newWatch(w.unit)
	back.aim(versions[i], false, verdict.Baseline(w.snapshot.Allocs))
	back.followRevert(ctx, &w.job, to, "auto_revert")
}

// rollBack reverts a job that is still at the version in its result, and
// reports whether that has begun. to is nil for the last stable version.
func (d *Deployer) rollBack(ctx context.Context, u *Unit, job *result.Job, to *uint64) bool {
	bounded, cancel := d.bounded(ctx)
	defer cancel()
	back := d.newWatch(u)
	var old *api.Job
	versions, err := d.Cluster.Versions(bounded, u.Ref)
	if err == nil && (len(versions) == 0 || *versions[0].Version != *job.Version) {
		err = errors.New("someone else has changed the job since.")
	}
	if err == nil {
		old, err = pickVersion(versions[0], versions, to)
	}
	if err == nil {
		err = back.revert(bounded, versions[0], old)
	}
	if err != nil {
		job.Notes = append(job.Notes, "It was not rolled back: "+err.Error())
		return false
	}
	back.followRevert(ctx, job, *old.Version, "rollback")
	return true
}

// followRevert waits for the way back, and notes in job how that went.
func (w *watch) followRevert(ctx context.Context, job *result.Job, to uint64, how string) {
	bounded, cancel := w.bounded(ctx)
	defer cancel()
	// Canaries of a version that was stable need nobody's approval.
	w.promote = true
	switch err := w.follow(bounded); {
	case err == nil && w.verdict.Status == result.Healthy:
		job.RolledBack = true
		w.note("Version %d is running again, as version %d (%s).", to, w.target.Version, how)
	case err == nil && len(w.verdict.Problems) > 0:
		w.note("Going back to version %d (%s) failed too. %s", to, how, w.verdict.Problems[0].Summary)
	case err == nil:
		w.note("Going back to version %d (%s) failed too. %s", to, how, w.verdict.Message)
	case cluster.Is(err, cluster.Lost, cluster.Denied):
		w.note("Going back to version %d (%s) has begun, but we could not follow it. %v", to, how, err)
	default:
		w.note("Going back to version %d (%s) has begun, and has no verdict yet: %s.", to, how, w.verdict.Message)
	}
	job.Notes = append(job.Notes, w.job.Notes...)
}
