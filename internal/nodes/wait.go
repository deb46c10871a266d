package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Wait waits until every named node takes work, and at least minimum of those
// that match the selectors do. minimum is 0 if it was not given.
func (o *Operator) Wait(ctx context.Context, minimum int) result.Result {
	ctx, cancel := poll.WithDeadline(ctx, o.Deadline)
	defer cancel()
	var latest *readiness
	err := poll.New(o.Observer, "").Run(ctx, func() (poll.Step, error) {
		matches, index, err := o.Cluster.Nodes(ctx, o.Region, o.Selection.Filter())
		if err != nil {
			return poll.Step{}, err
		}
		latest = readinessOf(matches, o.Selection, minimum)
		return poll.Step{
			Done: latest.isMet(), Awaited: latest.awaited(), Rest: time.Second,
			Block: func(limit time.Duration) error { return o.Cluster.AwaitNodes(ctx, o.Region, index, limit) },
		}, nil
	})
	switch {
	case err == nil:
		return result.Result{Nodes: latest.ready}.Settled(false)
	case latest == nil:
		return refuse(err)
	}
	return latest.endedBy(err)
}

// readiness is which nodes take work, at one look.
type readiness struct {
	ready    []result.Item
	notReady []obstacle
	listed   map[string]bool

	// matching counts the nodes that match the selectors and take work. There must be wanted of them.
	matching, wanted int
	selectors        string
}

// obstacle is why a node takes no work. id is empty for one that has not joined.
type obstacle struct{ id, name, why string }

// readinessOf takes the nodes that match the selectors.
func readinessOf(matches []*api.NodeListStub, selection node.Selection, minimum int) *readiness {
	r := &readiness{listed: map[string]bool{}, selectors: selection.Selectors()}
	for _, name := range selection.Names() {
		r.addNamed(name, node.Named(matches, name))
	}
	if len(selection.Names()) > 0 && minimum == 0 {
		return r
	}
	working := slices.DeleteFunc(slices.Clone(matches), func(n *api.NodeListStub) bool { return !node.TakesWork(n) })
	r.matching, r.wanted = len(working), max(minimum, 1)
	// With enough nodes, those that take no work are not worth a mention.
	if !r.hasTooFew() {
		matches = working
	}
	for _, n := range matches {
		r.add(n)
	}
	return r
}

// addNamed takes the nodes that have a name. Any of them that takes work will do.
func (r *readiness) addNamed(name string, found []*api.NodeListStub) {
	switch {
	case len(found) > 0:
		r.add(found[max(0, slices.IndexFunc(found, node.TakesWork))])
	case r.selectors != "":
		r.notReady = append(r.notReady, obstacle{name: name, why: "has not joined, or does not match " + r.selectors})
	default:
		r.notReady = append(r.notReady, obstacle{name: name, why: "has not joined"})
	}
}

func (r *readiness) add(n *api.NodeListStub) {
	switch {
	case r.listed[n.ID]:
	case node.TakesWork(n):
		r.ready = append(r.ready, result.Item{ID: n.ID, Name: n.Name, Status: result.Done, Message: "It is ready and eligible."})
	default:
		r.notReady = append(r.notReady, obstacle{n.ID, n.Name, node.Obstacle(n)})
	}
	r.listed[n.ID] = true
}

func (r *readiness) hasTooFew() bool { return r.matching < r.wanted }

func (r *readiness) isMet() bool { return !r.hasTooFew() && len(r.notReady) == 0 }

func (r *readiness) shortfall() string {
	text := fmt.Sprintf("%d of %s ready and eligible", r.matching, result.Count(r.wanted, "node"))
	if r.selectors != "" {
		text += " with " + r.selectors
	}
	return text
}

func (r *readiness) awaited() string {
	var parts []string
	if r.hasTooFew() {
		parts = append(parts, r.shortfall())
	}
	for _, n := range r.notReady {
		parts = append(parts, n.name+" "+n.why)
	}
	return result.Some(parts)
}

// endedBy is the result of a wait that err has cut short.
func (r *readiness) endedBy(err error) result.Result {
	status, reason := result.StatusOf(err, true)
	res := result.Result{Schema: result.Schema, Status: status, Reason: reason, Nodes: r.ready}
	for _, n := range r.notReady {
		res.Nodes = append(res.Nodes, result.Item{ID: n.id, Name: n.name, Status: status, Reason: reason, Message: "It " + n.why + "."})
	}
	if r.hasTooFew() {
		res.Findings = append(res.Findings, result.Errorf(reason, "%s. Compare it with `nomad node status`.", r.shortfall()))
	}
	if status == result.Unknown {
		res.Findings = append(res.Findings, result.Errorf(reason, "%v", err))
	}
	return res
}
