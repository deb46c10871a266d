package command

import (
	"cmp"
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runDrain moves the work off the nodes, one node at a time unless parallel says more.
func runDrain(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.Drain(ctx, nodes.DrainOptions{
			Parallel: cmp.Or(r.cfg.Parallel, 1),
			Deadline: r.cfg.DrainDeadline,
			Force:    r.cfg.Options.Force,
			Rules:    watch.RulesOf(r.cfg.Options),
		})
	})
}
