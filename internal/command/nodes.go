package command

import (
	"cmp"
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runWaitNodes waits until the nodes take work.
func runWaitNodes(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.Wait(ctx, r.cfg.MinNodes)
	})
}

// runCordon makes the nodes ineligible.
func runCordon(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.SetEligible(ctx, false)
	})
}

// runUncordon makes the nodes eligible, which also ends a drain.
func runUncordon(ctx context.Context, r *run) result.Result {
	return r.withNodes(func(operator *nodes.Operator) result.Result {
		return operator.SetEligible(ctx, true)
	})
}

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
