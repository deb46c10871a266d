package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runRollback takes a named release back as a whole, or else each job to an older version.
func runRollback(ctx context.Context, r *run) result.Result {
	restore := func(files []release.Job) result.Result {
		r.announceCluster()
		return r.deployer().Restore(ctx, r.cfg.ToRelease, files)
	}
	switch {
	case r.cfg.RestoresRelease() && len(r.cfg.Jobs) == 0:
		return r.withRecordsJobs(ctx, func() result.Result { return restore(nil) })
	case r.cfg.RestoresRelease():
		return r.withJobs(ctx, restore)
	}
	return r.withJobs(ctx, func(jobs []release.Job) result.Result {
		r.announceCluster()
		return r.deployer().Rollback(ctx, jobs, r.cfg.ToVersion)
	})
}
