package nodes

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// SetEligible cordons or uncordons the nodes. One node's error does not stop the others.
func (o *Operator) SetEligible(ctx context.Context, eligible bool) result.Result {
	ctx, cancel := poll.WithDeadline(ctx, o.Deadline)
	defer cancel()
	nodes, err := o.selected(ctx)
	if err != nil {
		return refuse(err)
	}
	items := o.setEligible(ctx, nodes, eligible)
	return result.Result{Nodes: items}.Settled(o.Cluster.Wrote())
}

func (o *Operator) setEligible(ctx context.Context, nodes []*api.NodeListStub, eligible bool) []result.Item {
	state := api.NodeSchedulingIneligible
	if eligible {
		state = api.NodeSchedulingEligible
	}
	items := make([]result.Item, len(nodes))
	parallel.Each(len(nodes), cluster.DefaultParallel, func(i int) {
		n, item := nodes[i], &items[i]
		*item = result.Item{ID: n.ID, Name: n.Name, Status: result.Done, Message: "It was " + state + " already."}
		if n.SchedulingEligibility == state {
			return
		}
		err := o.Cluster.SetEligible(ctx, o.Region, n, eligible)
		item.Changed = cluster.MayHaveLanded(err)
		switch {
		case err != nil:
			item.Abort(err, item.Changed)
		case n.Drain:
			item.Message = "Its drain is cancelled, and it is eligible now."
		default:
			item.Message = "It is " + state + " now."
		}
	})
	return items
}
