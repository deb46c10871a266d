package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// runRollback takes the jobs back to an older version.
func runRollback(ctx context.Context, r *run) result.Result {
	return r.withJobs(ctx, func(jobs []release.Job) result.Result {
		r.announceCluster()
		return r.deployer().Rollback(ctx, jobs, r.cfg.ToVersion)
	})
}
