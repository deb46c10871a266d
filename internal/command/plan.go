package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runPlan checks the jobs, and shows what a deploy would change.
func runPlan(ctx context.Context, r *run) result.Result {
	return r.withCheckedJobs(ctx, func(checked deploy.CheckedRelease) result.Result {
		r.announceCluster()
		return r.deployer().Plan(ctx, checked)
	})
}
