package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runHistory lists a name's releases.
func runHistory(ctx context.Context, r *run) result.Result {
	return r.withRecordsJobs(ctx, func() result.Result {
		r.announceCluster()
		return r.deployer().History(ctx)
	})
}
