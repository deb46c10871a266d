package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/nodes"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runWaitNodes waits until the nodes take work.
func runWaitNodes(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.Wait(ctx, r.cfg.MinNodes)
	})
}
