package command

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/nodes"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runCordon makes the nodes ineligible.
func runCordon(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.SetEligible(ctx, false)
	})
}
