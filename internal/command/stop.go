package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runStop stops the jobs, and perhaps purges them.
func runStop(ctx context.Context, r *run) result.Result {
	return r.withJobs(ctx, func(jobs []release.Job) result.Result {
		r.announceCluster()
		return r.deployer().Stop(ctx, jobs, r.cfg.Purge)
	})
}
