package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runCheck has passed once the checks have refused nothing.
func runCheck(ctx context.Context, r *run) result.Result {
	if names := r.settings.EnvironmentsLeftOpen(); len(names) > 0 {
		return checkEveryEnvironment(ctx, r, names)
	}
	return checkJobs(ctx, r)
}

func checkJobs(ctx context.Context, r *run) result.Result {
	return r.withCheckedJobs(ctx, func(checked deploy.CheckedRelease) result.Result {
		return endAll(resultsOf(checked.Jobs), result.Checked)
	})
}
