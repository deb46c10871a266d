package deploy

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// unlessItIsDown ends a job as failed if it is not healthy, and otherwise takes the next step. It writes nothing.
func unlessItIsDown(r *jobRun, live *api.Job, next step) step {
	if live == nil || jobspec.IsParent(live) || !r.job.Options.Wait {
		return next
	}
	return func(ctx context.Context) error {
		ctx, cancel := r.deployer.withDeadline(ctx)
		defer cancel()
		// The look has a run of its own, so that the record does not take the live version for ours.
		look := r.deployer.newJobRun(r.job, r.result)
		if err := awaitRolloutOf(ctx, look, live); err != nil {
			return err
		}
		if err := judgeLive(ctx, look, live); err != nil {
			return err
		}
		if look.result.Status.OK() {
			return next(ctx)
		}
		r.result = look.result
		return nil
	}
}

// awaitRolloutOf returns once a version has no deployment under way, or has a verdict.
func awaitRolloutOf(ctx context.Context, r *jobRun, live *api.Job) error {
	r.watchExisting(live)
	outcome, err := r.watch.Look(ctx)
	for err == nil && !outcome.IsFinal() && verdict.IsUnderWay(outcome.Deployment) {
		outcome, err = r.watch.Follow(ctx)
	}
	return err
}
