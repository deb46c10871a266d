package deploy

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// watchUnchanged makes the run watch a live job that needs no register. It
// reports whether that job is failing, and so should be tried again.
func watchUnchanged(ctx context.Context, r *jobRun, live *api.Job) (isFailing bool, _ error) {
	r.watchExisting(live, nil)
	if jobspec.IsParent(live) {
		now, err := r.deployer.Cluster.Job(ctx, r.job.Ref)
		if err == nil && modifyIndexOf(now) != modifyIndexOf(live) {
			err = errStale
		}
		return false, err
	}
	outcome, err := r.watch.Look(ctx)
	if err != nil {
		return false, err
	}
	if modifyIndexOf(outcome.Snapshot.Job) != modifyIndexOf(live) {
		return false, errStale
	}
	if outcome.Status.OK() {
		return false, nil
	}
	// A new version would find no more room than this one.
	hasFailed := outcome.IsFinal() && outcome.Reason != result.CodeUnplaceable
	if hasFailed || outcome.Failing {
		return true, nil
	}
	if !outcome.IsFinal() {
		// What is under way is judged by what it does from now on.
		r.watchExisting(live, outcome.Snapshot.Allocs)
	}
	return false, nil
}
