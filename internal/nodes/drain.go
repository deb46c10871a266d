package nodes

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// DrainOptions says how nodes are drained.
type DrainOptions struct {
	// Parallel is how many nodes are drained at a time.
	Parallel int
	// Deadline is when Nomad kills what is left on a node. Zero is never.
	Deadline time.Duration
	// Force allows a pool to be left with no eligible node.
	Force bool
	// Rules are for the services that move.
	Rules watch.Rules
}

// Drain cordons all the nodes, so that nothing moves twice, and then drains them.
// Once a node has failed, no more are begun.
func (o *Operator) Drain(ctx context.Context, opts DrainOptions) result.Result {
	bounded, cancel := poll.WithDeadline(ctx, o.Deadline)
	defer cancel()
	nodes, err := o.selected(bounded)
	if err == nil {
		err = o.checkJobsAreReadable(bounded)
	}
	if err == nil && !opts.Force {
		err = o.checkPoolsKeepANode(bounded, nodes)
	}
	if err != nil {
		return refuse(err)
	}

	items := o.setEligible(bounded, nodes, false)
	var firstFailed atomic.Pointer[string]
	// The first nodes start together, whatever becomes of each. None does if a cordon has failed.
	startTogether := opts.Parallel
	if i := slices.IndexFunc(items, func(item result.Item) bool { return !item.Status.OK() }); i >= 0 {
		firstFailed.Store(&nodes[i].Name)
		startTogether = 0
	}
	parallel.Each(len(nodes), opts.Parallel, func(i int) {
		item := &items[i]
		if !item.Status.OK() {
			return
		}
		if failed := firstFailed.Load(); failed != nil && i >= startTogether {
			item.Status, item.Reason = result.Skipped, result.CodeNotStarted
			item.Message = fmt.Sprintf("It is cordoned, but not drained, as %s did not succeed.", *failed)
			return
		}
		one := &nodeDrain{operator: o, node: nodes[i], opts: opts, item: item}
		one.run(ctx)
		if !item.Status.OK() {
			firstFailed.CompareAndSwap(nil, &item.Name)
		}
	})
	return result.Result{Nodes: items}.Settled(o.Cluster.Wrote())
}

// checkJobsAreReadable matters because Nomad silently leaves out the allocations
// that a token may not read. A node would then look empty.
func (o *Operator) checkJobsAreReadable(ctx context.Context) error {
	const fix = `Give it namespace "*" { capabilities = ["read-job"] }.`
	names, all, err := o.Cluster.ReadableNamespaces(ctx, o.Region)
	switch {
	case err != nil || all:
		return err
	case len(names) == 0:
		return result.Refusef(result.CodeAccessDenied, "the token can read no job, so nothing would show whether what moves is healthy. "+fix)
	}
	o.Observer.Warn(result.Warnf(result.CodeAccessDenied,
		"the token can read jobs only in %s. Those of other namespaces are moved too, but not waited for. %s", result.Some(names), fix))
	return nil
}

// checkPoolsKeepANode refuses to leave a pool with no node that takes work.
func (o *Operator) checkPoolsKeepANode(ctx context.Context, toDrain []*api.NodeListStub) error {
	all, _, err := o.Cluster.Nodes(ctx, o.Region, "")
	if err != nil {
		return err
	}
	keepsANode := map[string]bool{}
	for _, n := range all {
		isDrained := slices.ContainsFunc(toDrain, func(other *api.NodeListStub) bool { return other.ID == n.ID })
		if node.TakesWork(n) && !isDrained {
			keepsANode[node.Pool(n)] = true
		}
	}
	for _, n := range toDrain {
		if keepsANode[node.Pool(n)] {
			continue
		}
		allocs, _, err := o.Cluster.NodeAllocs(ctx, o.Region, n)
		if err != nil {
			return err
		}
		// A node that takes no work and has none is no loss to its pool.
		if node.TakesWork(n) || slices.ContainsFunc(allocs, mustLeave) {
			return result.Refusef(result.CodeLastNode,
				"draining would leave the pool %q with no eligible node, so what runs on %s would have nowhere to go. "+
					"Add or uncordon a node, or set force.", node.Pool(n), n.Name)
		}
	}
	return nil
}

// mustLeave reports whether a drain waits for an allocation.
func mustLeave(a *api.Allocation) bool {
	return !a.ClientTerminalStatus() && jobTypeOf(a) != api.JobTypeSystem
}

func jobTypeOf(a *api.Allocation) string { return jobspec.Value(jobspec.Value(a.Job).Type) }
