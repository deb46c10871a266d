package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// runPromote promotes the jobs' canaries.
func runPromote(ctx context.Context, r *run) result.Result {
	return r.withJobs(ctx, func(jobs []release.Job) result.Result {
		r.announceCluster()
		return r.deployer().Promote(ctx, jobs)
	})
}
