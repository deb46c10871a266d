package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

func onNode(region, verb, name, policy string) call {
	return call{ref: Ref{Region: region}, what: strings.TrimSpace(verb + " " + name), needs: fmt.Sprintf("node { policy = %q }", policy)}
}

// Nodes returns the nodes that pass a filter, which may be empty, sorted by name.
func (c *Client) Nodes(ctx context.Context, region, filter string) ([]*api.NodeListStub, uint64, error) {
	return c.listNodes(ctx, region, filter, nil)
}

// NodesWithResources returns every node, sorted by name, with what it has and
// what it reserves. Nodes leaves those out, since waiting asks again and again.
func (c *Client) NodesWithResources(ctx context.Context, region string) ([]*api.NodeListStub, error) {
	nodes, _, err := c.listNodes(ctx, region, "", map[string]string{"resources": "true"})
	return nodes, err
}

func (c *Client) listNodes(ctx context.Context, region, filter string, params map[string]string) ([]*api.NodeListStub, uint64, error) {
	nodes, index, err := read(ctx, c, onNode(region, "list the nodes", "", "read"), func(q *api.QueryOptions) ([]*api.NodeListStub, *api.QueryMeta, error) {
		q.Filter, q.Params = filter, params
		return c.api.Nodes().List(q)
	})
	slices.SortFunc(nodes, func(a, b *api.NodeListStub) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return nodes, index, err
}

// AwaitNodes returns when the list of nodes has changed since index, or after at most wait.
func (c *Client) AwaitNodes(ctx context.Context, region string, index uint64, wait time.Duration) error {
	return c.await(ctx, onNode(region, "list the nodes", "", "read"), "/v1/nodes", index, wait)
}

// Node returns all that Nomad knows of a node.
func (c *Client) Node(ctx context.Context, region string, n *api.NodeListStub) (*api.Node, error) {
	return get(ctx, c, onNode(region, "read the node", n.Name, "read"), c.api.Nodes().Info, n.ID)
}

// NodeAllocs returns a node's allocations, but only of the namespaces whose jobs the token may read.
func (c *Client) NodeAllocs(ctx context.Context, region string, n *api.NodeListStub) ([]*api.Allocation, uint64, error) {
	return read(ctx, c, onNode(region, "read the allocations of the node", n.Name, "read"), func(q *api.QueryOptions) ([]*api.Allocation, *api.QueryMeta, error) {
		return c.api.Nodes().Allocations(n.ID, q)
	})
}

// AwaitNodeAllocs returns when a node's allocations have changed since index, or after at most wait.
func (c *Client) AwaitNodeAllocs(ctx context.Context, region string, n *api.NodeListStub, index uint64, wait time.Duration) error {
	return c.await(ctx, onNode(region, "read the node", n.Name, "read"), "/v1/node/"+n.ID+"/allocations", index, wait)
}

// NodeStats asks a node for its load, through the server.
func (c *Client) NodeStats(ctx context.Context, region string, n *api.NodeListStub) (*api.HostStats, error) {
	op := onNode(region, "read the load of the node", n.Name, "read")
	stats, _, err := read(ctx, c, op, func(q *api.QueryOptions) (*api.HostStats, *api.QueryMeta, error) {
		stats, err := c.api.Nodes().Stats(n.ID, q)
		return stats, nil, err
	})
	return stats, err
}

// SetEligible says whether a node takes new work. Making it eligible ends its drain.
func (c *Client) SetEligible(ctx context.Context, region string, n *api.NodeListStub, eligible bool) error {
	verb := map[bool]string{false: "cordon the node", true: "uncordon the node"}[eligible]
	_, err := write(ctx, c, onNode(region, verb, n.Name, "write"), (*Error).passes, func(q *api.WriteOptions) (_ struct{}, _ *api.WriteMeta, err error) {
		if eligible && n.Drain {
			_, err = c.api.Nodes().UpdateDrainOpts(n.ID, &api.DrainOptions{MarkEligible: true}, q)
		} else {
			_, err = c.api.Nodes().ToggleEligibility(n.ID, eligible, q)
		}
		return struct{}{}, nil, err
	})
	return err
}

// Drain starts to move all but system jobs off a node. A zero deadline is none.
func (c *Client) Drain(ctx context.Context, region string, n *api.NodeListStub, deadline time.Duration) error {
	_, err := write(ctx, c, onNode(region, "drain the node", n.Name, "write"), (*Error).passes, func(q *api.WriteOptions) (*api.NodeDrainUpdateResponse, *api.WriteMeta, error) {
		resp, err := c.api.Nodes().UpdateDrainOpts(n.ID, &api.DrainOptions{
			DrainSpec: &api.DrainSpec{Deadline: deadline, IgnoreSystemJobs: true}, Meta: map[string]string{"message": "drained by nomad-deploy"},
		}, q)
		return resp, nil, err
	})
	return err
}

// ReadableNamespaces returns the namespaces whose jobs the token may read, unless it may read all.
func (c *Client) ReadableNamespaces(ctx context.Context, region string) (names []string, all bool, err error) {
	mayRead := func(namespace string) (bool, error) {
		_, err := c.Job(ctx, Ref{ID: "nomad-deploy-probe", Namespace: namespace, Region: region})
		return err == nil, unless(err, Denied)
	}
	// Only a policy for every namespace covers one that does not exist.
	if all, err = mayRead(rand.Text()); all || err != nil {
		return nil, all, err
	}
	op := call{ref: Ref{Region: region}, what: "list the namespaces", needs: "read-job"}
	namespaces, _, err := read(ctx, c, op, func(q *api.QueryOptions) ([]*api.Namespace, *api.QueryMeta, error) {
		return c.api.Namespaces().List(q)
	})
	for _, namespace := range namespaces {
		if ok, err := mayRead(namespace.Name); err != nil {
			return nil, false, err
		} else if ok {
			names = append(names, namespace.Name)
		}
	}
	return names, false, err
}
