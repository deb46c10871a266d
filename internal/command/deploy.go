package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runDeploy checks the jobs, waits for the nodes if the inputs name any, and deploys.
func runDeploy(ctx context.Context, r *run) result.Result {
	return r.withCheckedJobs(ctx, func(checked deploy.CheckedRelease) result.Result {
		r.announceCluster()
		waitsForNodes := len(r.cfg.Nodes) > 0 || r.cfg.MinNodes > 0
		if !waitsForNodes {
			return r.deployer().Deploy(ctx, checked)
		}
		awaited := r.nodeOperator(checked.Jobs[0].Ref.Region).Wait(ctx, r.cfg.MinNodes)
		if !awaited.Status.OK() {
			awaited.Jobs = r.deployer().SkipAll(checked, "The nodes are not ready, and nothing was written.")
			return awaited
		}
		res := r.deployer().Deploy(ctx, checked)
		res.Nodes = awaited.Nodes
		return res
	})
}
