package deploy

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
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
		fresh.rollBack(ctx, w.unit, &w.job)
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

// rollBack reverts a job that is still at the version in its result.
func (d *Deployer) rollBack(ctx context.Context, u *Unit, job *result.Job) {
	bounded, cancel := d.bounded(ctx)
	defer cancel()
	back := d.newWatch(u)
	to, err := back.revert(bounded, job.Version, nil)
	if err != nil {
		job.Notes = append(job.Notes, "It was not rolled back: "+err.Error())
		return
	}
	back.followRevert(ctx, job, to, "rollback")
}

// revert aims w at a new version that copies an older one, whose number it
// returns. from and to may be nil, for the live and the last stable version.
func (w *watch) revert(ctx context.Context, from, to *uint64) (uint64, error) {
	versions, err := w.Cluster.Versions(ctx, w.unit.Ref)
	if err != nil {
		return 0, err
	}
	if len(versions) == 0 || from != nil && *versions[0].Version != *from {
		return 0, refusef(result.CodeSuperseded, "someone else has changed the job since.")
	}
	live := versions[0]
	old, err := pickVersion(versions, to)
	if err != nil {
		return 0, err
	}
	w.say(w.unit, "rolling back to version %d", *old.Version)
	err = w.newVersion(ctx, live, old, func() (*api.JobRegisterResponse, error) {
		return w.Cluster.Revert(ctx, w.unit.Ref, *old.Version, *live.Version)
	})
	if err == nil && !w.job.Changed {
		w.aim(live, true, verdict.Memory{})
	}
	return *old.Version, err
}

// pickVersion takes versions newest first.
func pickVersion(versions []*api.Job, wanted *uint64) (*api.Job, error) {
	live := versions[0]
	for _, old := range versions[1:] {
		if wanted != nil && *old.Version == *wanted || wanted == nil && *old.Stable && !*old.Stop && !sameDefinition(old, live) {
			return old, nil
		}
	}
	switch {
	case wanted != nil:
		return nil, refusef(result.CodeInput, "job %q is at version %d, and Nomad retains no older version %d.", *live.ID, *live.Version, *wanted)
	case len(versions) == 1:
		return nil, refusef(result.CodeInput, "job %q is new, so there is no version to go back to.", *live.ID)
	}
	return nil, refusef(result.CodeInput, "no older version of job %q is both stable and different.", *live.ID)
}

// sameDefinition compares two stored versions, apart from the rollout marker.
func sameDefinition(a, b *api.Job) bool {
	a, b = jobspec.Canonical(a), jobspec.Canonical(b)
	for _, job := range []*api.Job{a, b} {
		stripBookkeeping(job)
		delete(job.Meta, rolloutMarker)
	}
	return difference(reflect.ValueOf(a), reflect.ValueOf(b), "") == ""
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
