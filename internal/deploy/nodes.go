package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/node"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
)

// Nodes is what a run says of the nodes that it is about.
type Nodes struct {
	Region    string
	Selection node.Selection
	// Min is 0 if it was not given.
	Min int
}

// WaitNodes waits until every named node, and enough that match the selectors, take work.
func (d *Deployer) WaitNodes(ctx context.Context, n Nodes) result.Result {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	var roll *rollCall
	err := d.poll(ctx, "", func() (pending, error) {
		matches, index, err := d.Cluster.Nodes(ctx, n.Region, n.Selection.Filter())
		if err != nil {
			return pending{}, err
		}
		roll = n.callRoll(matches)
		return pending{state: roll.awaited(), pace: time.Second, await: func(wait time.Duration) error {
			return d.Cluster.AwaitNodes(ctx, n.Region, index, wait)
		}}, nil
	})
	if err == nil {
		return result.Result{Nodes: roll.ready}.Settled(false)
	}
	if roll == nil {
		return refuseNodes(err)
	}
	var ended result.Job
	abort(&ended, err, true)
	res := result.Result{Schema: result.Schema, Status: ended.Status, Reason: ended.Reason, Nodes: roll.ready}
	for _, absent := range roll.absent {
		res.Nodes = append(res.Nodes, result.Item{ID: absent.id, Name: absent.name, Status: ended.Status, Reason: ended.Reason, Message: "It " + absent.why + "."})
	}
	if roll.shortfall != "" {
		res.Findings = append(res.Findings, result.Errorf(ended.Reason, "%s. Compare it with `nomad node status`.", roll.shortfall))
	}
	if ended.Status == result.Unknown {
		res.Findings = append(res.Findings, result.Errorf(ended.Reason, "%v", err))
	}
	return res
}

// rollCall is who is there, at one look.
type rollCall struct {
	ready  []result.Item
	absent []absentee
	// shortfall is empty if enough nodes match.
	shortfall string
}

type absentee struct{ id, name, why string }

// callRoll takes the nodes that match the selectors.
func (n Nodes) callRoll(matches []*api.NodeListStub) *rollCall {
	roll, listed := &rollCall{}, map[string]bool{}
	add := func(match *api.NodeListStub) {
		switch why := node.Obstacle(match); {
		case listed[match.ID]:
		case why == "":
			roll.ready = append(roll.ready, result.Item{ID: match.ID, Name: match.Name, Status: result.Done, Message: "It is ready and eligible."})
		default:
			roll.absent = append(roll.absent, absentee{match.ID, match.Name, why})
		}
		listed[match.ID] = true
	}
	names, selectors := n.Selection.Names(), n.Selection.Selectors()
	for _, name := range names {
		found := node.Named(matches, name)
		switch i := slices.IndexFunc(found, node.TakesWork); {
		case len(found) > 0:
			add(found[max(i, 0)])
		case selectors != "":
			roll.absent = append(roll.absent, absentee{name: name, why: "has not joined, or does not match " + selectors})
		default:
			roll.absent = append(roll.absent, absentee{name: name, why: "has not joined"})
		}
	}
	if len(names) > 0 && n.Min == 0 {
		return roll
	}
	ready := slices.DeleteFunc(slices.Clone(matches), func(match *api.NodeListStub) bool { return !node.TakesWork(match) })
	if wanted := max(n.Min, 1); len(ready) >= wanted {
		matches = ready
	} else {
		roll.shortfall = fmt.Sprintf("%d of %s ready and eligible", len(ready), result.Count(wanted, "node"))
		if selectors != "" {
			roll.shortfall += " with " + selectors
		}
	}
	for _, match := range matches {
		add(match)
	}
	return roll
}

// awaited is empty once nothing is.
func (r *rollCall) awaited() string {
	var parts []string
	if r.shortfall != "" {
		parts = append(parts, r.shortfall)
	}
	for _, absent := range r.absent {
		parts = append(parts, absent.name+" "+absent.why)
	}
	return result.Some(parts)
}

// SetEligible cordons or uncordons nodes. One node's error does not stop the others.
func (d *Deployer) SetEligible(ctx context.Context, n Nodes, eligible bool) result.Result {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	nodes, err := d.pick(ctx, n)
	if err != nil {
		return refuseNodes(err)
	}
	return result.Result{Nodes: d.setEligible(ctx, n.Region, nodes, eligible)}.Settled(d.Cluster.Wrote())
}

func (d *Deployer) setEligible(ctx context.Context, region string, nodes []*api.NodeListStub, eligible bool) []result.Item {
	items := make([]result.Item, len(nodes))
	state := map[bool]string{true: api.NodeSchedulingEligible, false: api.NodeSchedulingIneligible}[eligible]
	d.each(len(nodes), func(i int) {
		n, item := nodes[i], &items[i]
		*item = result.Item{ID: n.ID, Name: n.Name, Status: result.Done, Message: "It was " + state + " already."}
		if n.SchedulingEligibility == state {
			return
		}
		err := d.Cluster.SetEligible(ctx, region, n, eligible)
		switch item.Changed = mayHaveLanded(err, d.Cluster); {
		case err != nil:
			abortItem(item, err, item.Changed)
		case n.Drain:
			item.Message = "Its drain is cancelled, and it is eligible now."
		default:
			item.Message = "It is " + state + " now."
		}
	})
	return items
}

// abortItem is abort for a node or a volume.
func abortItem(item *result.Item, err error, underWay bool) {
	var ended result.Job
	abort(&ended, err, underWay)
	item.Status, item.Reason, item.Message = ended.Status, ended.Reason, err.Error()
	if _, _, interrupted := Interruption(err); interrupted {
		item.Message = "Nomad has not answered."
	}
}

// pick returns the nodes to act on, and refuses a term that stands for none, or a name for several.
func (d *Deployer) pick(ctx context.Context, n Nodes) (picked []*api.NodeListStub, _ error) {
	matches, _, err := d.Cluster.Nodes(ctx, n.Region, n.Selection.Filter())
	names, selectors := n.Selection.Names(), n.Selection.Selectors()
	switch {
	case err != nil:
		return nil, err
	case len(matches) == 0 && selectors != "":
		return nil, refusef(result.CodeNotFound, "no node matches %s. Compare it with `nomad node status -verbose`.", selectors)
	case len(names) == 0:
		return matches, nil
	}
	var known []string
	for _, match := range matches {
		known = append(known, match.Name)
	}
	if selectors != "" {
		selectors = " with " + selectors
	}
	for _, name := range names {
		switch found := node.Named(matches, name); {
		case len(found) == 0:
			return nil, refusef(result.CodeNotFound, "no node%s has the name or ID %q.%s", selectors, name, cmp.Or(suggest.Hint(name, known), " Compare it with `nomad node status`."))
		case len(found) > 1:
			return nil, refusef(result.CodeInput, "%q stands for %d nodes, such as %s and %s. Give a whole ID.", name, len(found), found[0].ID, found[1].ID)
		case !slices.Contains(picked, found[0]):
			picked = append(picked, found[0])
		}
	}
	return picked, nil
}

// refuseNodes ends a run that has written nothing.
func refuseNodes(err error) result.Result {
	res := result.Refusal(result.Findings{findingOf(err, result.Place{})})
	if status, reason, ok := Interruption(err); ok {
		res.Status, res.Reason, res.Findings = status, reason, result.Findings{result.Errorf(reason, "the nodes had not been read, and nothing was written.")}
	}
	return res
}
