// Package nodes runs the commands on nodes: waiting for them, cordoning and
// draining. Which nodes a selection means is in package node.
package nodes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/cluster/consul"
	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Operator acts on the selected nodes of one region. Its methods take a context
// that only a signal ends, because a report is still gathered after Deadline.
type Operator struct {
	Cluster *cluster.Client
	// Consul is nil if its checks are not to be read.
	Consul    *consul.Client
	Observer  result.Observer
	Deadline  time.Time
	Region    string
	Selection node.Selection
}

// selected returns the nodes to act on. It refuses a term that matches no node,
// and a name that matches several.
func (o *Operator) selected(ctx context.Context) (selected []*api.NodeListStub, _ error) {
	matches, _, err := o.Cluster.Nodes(ctx, o.Region, o.Selection.Filter())
	names, selectors := o.Selection.Names(), o.Selection.Selectors()
	switch {
	case err != nil:
		return nil, err
	case len(matches) == 0 && selectors != "":
		return nil, result.Refusef(result.CodeNotFound, "no node matches %s. Compare it with `nomad node status -verbose`.", selectors)
	case len(names) == 0:
		return matches, nil
	}
	for _, name := range names {
		found := node.Named(matches, name)
		switch {
		case len(found) == 0:
			return nil, noSuchNode(name, selectors, matches)
		case len(found) > 1:
			return nil, result.Refusef(result.CodeInput,
				"%q stands for %d nodes, such as %s and %s. Give a whole ID.", name, len(found), found[0].ID, found[1].ID)
		case !slices.Contains(selected, found[0]):
			selected = append(selected, found[0])
		}
	}
	return selected, nil
}

func noSuchNode(name, selectors string, matches []*api.NodeListStub) error {
	var known []string
	for _, match := range matches {
		known = append(known, match.Name)
	}
	if selectors != "" {
		selectors = " with " + selectors
	}
	hint := cmp.Or(suggest.Hint(name, known), " Compare it with `nomad node status`.")
	return result.Refusef(result.CodeNotFound, "no node%s has the name or ID %q.%s", selectors, name, hint)
}

// refuse ends a run that has written nothing.
func refuse(err error) result.Result {
	res := result.Refusal(result.Findings{result.FindingOf(err, result.Place{})})
	if result.IsInterruption(err) {
		res.Status, res.Reason = result.StatusOf(err, false)
		res.Findings = result.Findings{result.Errorf(res.Reason, "the nodes had not been read, and nothing was written.")}
	}
	return res
}
