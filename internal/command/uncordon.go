package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/nodes"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runUncordon makes the nodes eligible, which also ends a drain.
func runUncordon(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.SetEligible(ctx, true)
	})
}
