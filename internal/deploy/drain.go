package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/node"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Drain cordons all the nodes, so that nothing moves twice, and then drains
// them. opts has the rules for the jobs that move. A zero deadline is none.
func (d *Deployer) Drain(ctx context.Context, n Nodes, deadline time.Duration, opts config.Options) result.Result {
	// Parallel counts nodes here, and must not slow the reads.
	byNode, inner := *d, *d
	byNode.Parallel, inner.Parallel = cmp.Or(d.Parallel, 1), 0
	bounded, cancel := d.bounded(ctx)
	defer cancel()
	nodes, err := d.pick(bounded, n)
	if err == nil {
		err = d.checkSight(bounded, n.Region)
	}
	if err == nil && !opts.Force {
		err = d.checkPools(bounded, n.Region, nodes)
	}
	if err != nil {
		return refuseNodes(err)
	}

	items := inner.setEligible(bounded, n.Region, nodes, false)
	var failed atomic.Pointer[string]
	if i := slices.IndexFunc(items, func(item result.Item) bool { return !item.Status.OK() }); i >= 0 {
		failed.Store(&nodes[i].Name)
	}
	// The first nodes start together, whatever becomes of each.
	together := byNode.Parallel
	if failed.Load() != nil {
		together = 0
	}
	byNode.each(len(nodes), func(i int) {
		item := &items[i]
		switch cause := failed.Load(); {
		case !item.Status.OK():
		case cause != nil && i >= together:
			item.Status, item.Reason, item.Message = result.Skipped, result.CodeNotStarted, fmt.Sprintf("It is cordoned, but not drained, as %s did not succeed.", *cause)
		default:
			e := &evacuation{Deployer: &inner, region: n.Region, node: nodes[i], item: item, opts: opts, begun: map[*watch]bool{}}
			if e.run(ctx, deadline); !item.Status.OK() {
				failed.CompareAndSwap(nil, &item.Name)
			}
		}
	})
	return result.Result{Nodes: items}.Settled(d.Cluster.Wrote())
}

// checkSight matters because Nomad leaves out, without a word, the allocations
// that a token may not read. A node would then look empty.
func (d *Deployer) checkSight(ctx context.Context, region string) error {
	const fix = `Give it namespace "*" { capabilities = ["read-job"] }.`
	names, all, err := d.Cluster.ReadableNamespaces(ctx, region)
	switch {
	case err != nil || all:
		return err
	case len(names) == 0:
		return refusef(result.CodeAccessDenied, "the token can read no job, so nothing would show whether what moves is healthy. "+fix)
	}
	d.Observer.Warn(result.Warnf(result.CodeAccessDenied, "the token can read jobs only in %s. Those of other namespaces are moved too, but not waited for. %s", result.Some(names), fix))
	return nil
}

// checkPools refuses to leave a pool with no node that takes work.
func (d *Deployer) checkPools(ctx context.Context, region string, picked []*api.NodeListStub) error {
	all, _, err := d.Cluster.Nodes(ctx, region, "")
	if err != nil {
		return err
	}
	left := map[string]bool{}
	for _, n := range all {
		if node.TakesWork(n) && !slices.ContainsFunc(picked, func(p *api.NodeListStub) bool { return p.ID == n.ID }) {
			left[node.Pool(n)] = true
		}
	}
	for _, n := range picked {
		if left[node.Pool(n)] {
			continue
		}
		// A node that takes no work and has none is no loss to its pool.
		allocs, _, err := d.Cluster.NodeAllocs(ctx, region, n)
		if err != nil {
			return err
		}
		if node.TakesWork(n) || slices.ContainsFunc(allocs, mustLeave) {
			return refusef(result.CodeLastNode, "draining would leave the pool %q with no eligible node, so what runs on %s would have nowhere to go. Add or uncordon a node, or set force.", node.Pool(n), n.Name)
		}
	}
	return nil
}

// mustLeave reports whether a drain waits for an allocation.
func mustLeave(a *api.Allocation) bool {
	return !a.ClientTerminalStatus() && valueOf(valueOf(a.Job).Type) != api.JobTypeSystem
}
