package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/node"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/script"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// The attributes that a target's constraint names.
const (
	byName = "${node.unique.name}"
	byID   = "${node.unique.id}"
)

// isPlaced is false for a job with no file, whose live definition has its targets already.
func (u *Unit) isPlaced() bool {
	return u.Spec.File != "" && slices.ContainsFunc(u.Scripts, func(s *script.Script) bool { return s.Places })
}

// placeAll adds the scripts' targets to the jobs, one group after another, so
// that each sees what those before it have taken.
func (d *Deployer) placeAll(ctx context.Context, units []*Unit) (findings result.Findings) {
	inventories := map[string]*inventory{}
	for _, u := range units {
		if !u.isPlaced() {
			continue
		}
		inv, err := once(inventories, u.Ref.Region, func() (*inventory, error) { return newInventory(ctx, d.Cluster, u.Ref.Region, units) })
		p := &placer{Deployer: d, unit: u, inventory: inv}
		if err == nil {
			err = p.place(ctx)
		}
		if findings = append(findings, p.findings...); err != nil {
			return append(findings, findingOf(err, u.Known.Place))
		}
	}
	return findings
}

// placer places the groups of one job.
type placer struct {
	*Deployer
	unit      *Unit
	inventory *inventory

	// job is canonical, and has the preserved values. live is nil for a new job.
	job, live *api.Job
	allocs    []*api.AllocationListStub
	findings  result.Findings
}

func (p *placer) place(ctx context.Context) error {
	u := p.unit
	snapshot, _, err := p.Cluster.Snapshot(ctx, u.Ref)
	if err != nil {
		return err
	}
	p.live, p.allocs = snapshot.Job, snapshot.Allocs
	p.job = jobspec.Canonical(preserve(u, p.live).job)
	kept, err := p.keptTargets(ctx)
	if err != nil {
		return err
	}
	candidates := node.Candidates(p.inventory.nodes, cmp.Or(valueOf(p.job.NodePool), api.NodePoolDefault), p.job.Datacenters)
	for i, group := range p.job.TaskGroups {
		var constraint *api.Constraint
		if kept != nil {
			constraint = kept[i]
		} else if constraint, err = p.choose(ctx, group, candidates); err != nil {
			return err
		}
		target := admitted(constraint, candidates)
		p.inventory.settle(p.job, group, groupRef{u.Ref.Namespace, u.Ref.ID, *group.Name}, target)
		if constraint != nil {
			u.Spec.Job.TaskGroups[i].Constrain(constraint)
			u.Spec.Submission = nil
			u.Known.Targets = append(u.Known.Targets, result.Target{Group: *group.Name, Nodes: strings.Split(constraint.RTarget, ",")})
		}
	}
	return nil
}

// choose returns nil if no script sets a target. Each chooses among what the one before it chose.
func (p *placer) choose(ctx context.Context, group *api.TaskGroup, candidates []*api.NodeListStub) (constraint *api.Constraint, _ error) {
	all := candidates
	for _, s := range p.unit.Scripts {
		if !s.Places {
			continue
		}
		offered := make([]script.Candidate, len(candidates))
		for i, n := range candidates {
			offered[i] = script.Candidate{ID: n.ID, Name: n.Name, Datacenter: n.Datacenter, Pool: node.Pool(n), NodeClass: n.NodeClass}
		}
		ids, findings, err := s.Place(ctx, p.request(group, candidates), node.NeedOf(group), offered, p.inventory, p.unit.Options.Weigh)
		if p.findings = append(p.findings, findings...); err != nil || findings.Refused() {
			return nil, err
		}
		if len(ids) > 0 {
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(n *api.NodeListStub) bool { return !slices.Contains(ids, n.ID) })
			constraint = constraintFor(candidates, all)
		}
	}
	return constraint, nil
}

func (p *placer) request(group *api.TaskGroup, candidates []*api.NodeListStub) script.Request {
	request := script.Request{Job: p.unit.Ref.ID, Group: *group.Name, Type: *p.job.Type, Count: *group.Count, Reason: "new"}
	if p.live == nil || *p.live.Stop || p.live.LookupTaskGroup(*group.Name) == nil {
		return request
	}
	request.Reason = "update"
	used := map[string]bool{}
	for _, a := range p.allocs {
		used[a.NodeID] = used[a.NodeID] || a.TaskGroup == *group.Name && a.DesiredStatus == api.AllocDesiredStatusRun && a.NextAllocation == ""
	}
	for _, n := range candidates {
		if used[n.ID] && len(node.Named(candidates, n.Name)) == 1 {
			request.CurrentNodes = append(request.CurrentNodes, n.Name)
		} else if used[n.ID] {
			request.CurrentNodes = append(request.CurrentNodes, n.ID)
		}
	}
	return request
}

// keptTargets returns the live targets, by group, of a batch job that has not
// failed and is otherwise unchanged. Another choice would run it again.
func (p *placer) keptTargets(ctx context.Context) ([]*api.Constraint, error) {
	if p.live == nil || verdict.RunsForever(p.job) || isParent(p.job) || p.unit.Options.Force {
		return nil, nil
	}
	draft, err := p.draft(ctx, p.unit, p.live)
	if err != nil {
		return nil, err
	}
	kept := make([]*api.Constraint, len(p.job.TaskGroups))
	for i, group := range draft.job.TaskGroups {
		// A target follows the file's own constraints.
		if live := valueOf(p.live.LookupTaskGroup(valueOf(group.Name))).Constraints; len(live) > len(group.Constraints) {
			if c := live[len(group.Constraints)]; c.LTarget == byName || c.LTarget == byID {
				kept[i] = c
				group.Constrain(c)
			}
		}
	}
	if diff.First(draft.job, p.live) != "" {
		return nil, nil
	}
	w := p.newWatch(p.unit)
	if failing, err := w.isFailing(ctx, p.live); err != nil || failing || len(w.verdict.Allocs) == 0 {
		return nil, err
	}
	return kept, nil
}

// constraintFor goes by name, which outlives a rebuilt machine, unless that would admit other nodes too.
func constraintFor(target, candidates []*api.NodeListStub) *api.Constraint {
	build := func(attribute string, of func(*api.NodeListStub) string) *api.Constraint {
		var values []string
		for _, n := range target {
			values = append(values, of(n))
		}
		return api.NewConstraint(attribute, map[bool]string{true: "=", false: api.ConstraintSetContainsAny}[len(values) == 1], strings.Join(values, ","))
	}
	if c := build(byName, func(n *api.NodeListStub) string { return n.Name }); slices.Equal(admitted(c, candidates), target) {
		return c
	}
	return build(byID, func(n *api.NodeListStub) string { return n.ID })
}

// admitted returns the candidates that a target's constraint names, and none for nil.
func admitted(c *api.Constraint, candidates []*api.NodeListStub) []*api.NodeListStub {
	if c == nil {
		return nil
	}
	values := strings.Split(c.RTarget, ",")
	return slices.DeleteFunc(slices.Clone(candidates), func(n *api.NodeListStub) bool {
		return !slices.Contains(values, n.Name) && !slices.Contains(values, n.ID)
	})
}
