package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/node"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// groupRef names a group of a job in one region.
type groupRef struct{ namespace, job, group string }

// inventory is what a run has learnt of one region's nodes. It asks about a node
// only when a script does, and once. It implements script.Nodes.
type inventory struct {
	cluster *cluster.Client
	region  string
	nodes   []*api.NodeListStub
	byID    map[string]*api.NodeListStub

	infos  map[string]*api.Node
	allocs map[string][]*api.Allocation
	stats  map[string]*api.HostStats

	// lifted has the groups whose allocations count as gone, since this run decides
	// where they will be. Otherwise a group would flee its own reservation.
	lifted map[groupRef]bool
	// coming has, by node, the allocations that this run has placed so far.
	coming map[string][]node.Need
}

// newInventory lifts every group in the region that a script will place.
func newInventory(ctx context.Context, client *cluster.Client, region string, units []*Unit) (*inventory, error) {
	nodes, err := client.NodesWithResources(ctx, region)
	inv := &inventory{
		cluster: client, region: region, nodes: nodes, byID: map[string]*api.NodeListStub{},
		infos: map[string]*api.Node{}, allocs: map[string][]*api.Allocation{}, stats: map[string]*api.HostStats{},
		lifted: map[groupRef]bool{}, coming: map[string][]node.Need{},
	}
	for _, n := range nodes {
		inv.byID[n.ID] = n
	}
	for _, u := range units {
		for _, group := range u.Spec.Job.TaskGroups {
			if u.Ref.Region == region && u.isPlaced() {
				inv.lifted[groupRef{u.Ref.Namespace, u.Ref.ID, valueOf(group.Name)}] = true
			}
		}
	}
	return inv, err
}

// settle counts a group against the nodes of its target, spread evenly. With no
// target its allocations stay where they are, and count again.
func (inv *inventory) settle(job *api.Job, group *api.TaskGroup, ref groupRef, target []*api.NodeListStub) {
	if inv.lifted[ref] = len(target) > 0; len(target) == 0 || isParent(job) {
		return
	}
	count, need := *group.Count, node.NeedOf(group)
	if verdict.RunsEverywhere(job) {
		count *= len(target)
	}
	for i := range count {
		id := target[i%len(target)].ID
		inv.coming[id] = append(inv.coming[id], need)
	}
}

func once[T any](known map[string]T, id string, fetch func() (T, error)) (T, error) {
	if value, ok := known[id]; ok {
		return value, nil
	}
	value, err := fetch()
	if err == nil {
		known[id] = value
	}
	return value, err
}

func (inv *inventory) Labels(ctx context.Context, id string) (meta, attributes map[string]string, err error) {
	info, err := once(inv.infos, id, func() (*api.Node, error) { return inv.cluster.Node(ctx, inv.region, inv.byID[id]) })
	return valueOf(info).Meta, valueOf(info).Attributes, err
}

// live returns the allocations that hold resources on a node.
func (inv *inventory) live(ctx context.Context, id string) ([]*api.Allocation, error) {
	return once(inv.allocs, id, func() ([]*api.Allocation, error) {
		allocs, _, err := inv.cluster.NodeAllocs(ctx, inv.region, inv.byID[id])
		return slices.DeleteFunc(allocs, (*api.Allocation).ClientTerminalStatus), err
	})
}

func (inv *inventory) Resources(ctx context.Context, id string) (node.Capacity, error) {
	allocs, err := inv.live(ctx, id)
	staying := slices.DeleteFunc(slices.Clone(allocs), func(a *api.Allocation) bool { return inv.lifted[groupRef{a.Namespace, a.JobID, a.TaskGroup}] })
	return node.CapacityOf(inv.byID[id], staying, inv.coming[id]), err
}

func (inv *inventory) State(ctx context.Context, id string) (node.State, error) {
	allocs, err := inv.live(ctx, id)
	if err != nil {
		return node.State{}, err
	}
	stats, err := once(inv.stats, id, func() (*api.HostStats, error) { return inv.cluster.NodeStats(ctx, inv.region, inv.byID[id]) })
	return node.StateOf(inv.byID[id], len(allocs), cmp.Or(stats, &api.HostStats{})), err
}
