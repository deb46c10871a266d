package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runRollback takes jobs back to a good release. A name that stands alone means all of its jobs.
func runRollback(ctx context.Context, r *run) result.Result {
	rollBack := func(jobs []release.Job) result.Result {
		r.announceCluster()
		return r.deployer().Rollback(ctx, jobs, deploy.Destination{
			Release: r.cfg.ToRelease, Version: r.cfg.ToVersion, RestoresSecrets: r.cfg.RestoreSecrets, ValuesInManifest: r.settings.KindsOfValues(),
		})
	}
	if r.cfg.RestoresRelease() && len(r.cfg.Jobs) == 0 {
		return r.withRecordsJobs(ctx, func() result.Result { return rollBack(nil) })
	}
	return r.withJobs(ctx, rollBack)
}
