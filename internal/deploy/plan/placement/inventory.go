package placement

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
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

	// moving has the groups whose place this run decides. Their allocations count as
	// gone, or a group would find its own node full, and leave it.
	moving map[groupRef]bool
	// coming has, by node, the allocations that this run has placed so far.
	coming map[string][]node.Need
}

// newInventory counts every group in the region that a script will place as moving.
func newInventory(ctx context.Context, client *cluster.Client, region string, jobs []release.Job) (*inventory, error) {
	nodes, err := client.NodesWithResources(ctx, region)
	inv := &inventory{
		cluster: client, region: region, nodes: nodes, byID: map[string]*api.NodeListStub{},
		infos: map[string]*api.Node{}, allocs: map[string][]*api.Allocation{}, stats: map[string]*api.HostStats{},
		moving: map[groupRef]bool{}, coming: map[string][]node.Need{},
	}
	for _, n := range nodes {
		inv.byID[n.ID] = n
	}
	for _, job := range jobs {
		if job.Ref.Region != region || !Applies(job) {
			continue
		}
		for _, group := range job.Spec.Job.TaskGroups {
			inv.moving[groupRef{job.Ref.Namespace, job.Ref.ID, jobspec.Value(group.Name)}] = true
		}
	}
	return inv, err
}

// reserve counts a group against the nodes of its target, spread evenly. With no
// target its allocations stay where they are, and count again.
func (inv *inventory) reserve(job *api.Job, group *api.TaskGroup, ref groupRef, target []*api.NodeListStub) {
	inv.moving[ref] = len(target) > 0
	if len(target) == 0 || jobspec.IsParent(job) {
		return
	}
	count, need := *group.Count, node.NeedOf(group)
	if jobspec.RunsEverywhere(job) {
		count *= len(target)
	}
	for i := range count {
		id := target[i%len(target)].ID
		inv.coming[id] = append(inv.coming[id], need)
	}
}

// cached fetches a value only if it is not known yet.
func cached[T any](known map[string]T, id string, fetch func() (T, error)) (T, error) {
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
	info, err := cached(inv.infos, id, func() (*api.Node, error) { return inv.cluster.Node(ctx, inv.region, inv.byID[id]) })
	return jobspec.Value(info).Meta, jobspec.Value(info).Attributes, err
}

// live returns the allocations that hold resources on a node.
func (inv *inventory) live(ctx context.Context, id string) ([]*api.Allocation, error) {
	return cached(inv.allocs, id, func() ([]*api.Allocation, error) {
		allocs, _, err := inv.cluster.NodeAllocs(ctx, inv.region, inv.byID[id])
		return slices.DeleteFunc(allocs, (*api.Allocation).ClientTerminalStatus), err
	})
}

func (inv *inventory) Resources(ctx context.Context, id string) (node.Capacity, error) {
	allocs, err := inv.live(ctx, id)
	staying := slices.DeleteFunc(slices.Clone(allocs), func(a *api.Allocation) bool {
		return inv.moving[groupRef{a.Namespace, a.JobID, a.TaskGroup}]
	})
	return node.CapacityOf(inv.byID[id], staying, inv.coming[id]), err
}

func (inv *inventory) State(ctx context.Context, id string) (node.State, error) {
	allocs, err := inv.live(ctx, id)
	if err != nil {
		return node.State{}, err
	}
	stats, err := cached(inv.stats, id, func() (*api.HostStats, error) { return inv.cluster.NodeStats(ctx, inv.region, inv.byID[id]) })
	return node.StateOf(inv.byID[id], len(allocs), cmp.Or(stats, &api.HostStats{})), err
}
