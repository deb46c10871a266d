package plan

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Nomad does not replace a system job's allocation that someone has stopped, and no snapshot
// shows which nodes should have one. So whatever passes an existing system job needs a plan of it.

// GroupsLackingANode names the groups of an unchanged system job that have no allocation on a node that suits them and has room.
func (pl Planner) GroupsLackingANode(ctx context.Context, p *Plan, outcome watch.Outcome) (names []string, _ error) {
	isSchedulerAtWork := verdict.IsUnderWay(outcome.Deployment) || slices.ContainsFunc(outcome.Snapshot.Evals, verdict.IsDue)
	if p.nodes == nil || isSchedulerAtWork {
		return nil, nil
	}
	emptyNodes, err := pl.failuresOf(ctx, p, func(job *api.Job) {
		exhaustEveryNode(job)
		ruleOutNodesOf(job, outcome.Snapshot.Allocs)
	})
	if err != nil {
		return nil, err
	}
	for _, group := range p.Live.TaskGroups {
		name := *group.Name
		lacksANode := exhaustedNodes(emptyNodes[name]) > exhaustedNodes(p.Response.FailedTGAllocs[name])
		if hasDistinctProperty(p.Live, group) {
			lacksANode = lacksANode && p.placesMore(name)
		}
		if lacksANode && *group.Count > 0 {
			names = append(names, name)
		}
	}
	return names, nil
}

// ruleOutNodesOf keeps each group from the nodes on which it has a live allocation.
func ruleOutNodesOf(job *api.Job, allocs []*api.AllocationListStub) {
	for _, a := range allocs {
		group := job.LookupTaskGroup(a.TaskGroup)
		if group != nil && a.DesiredStatus == api.AllocDesiredStatusRun && !verdict.IsOver(a) {
			group.Constrain(api.NewConstraint("${node.unique.id}", "!=", a.NodeID))
		}
	}
}

// placesMore reports whether Nomad's own plan of an unchanged system job adds an allocation to a group.
func (p *Plan) placesMore(group string) bool {
	updates := p.updatesOf(group)
	var kept uint64
	if p.nodes[group].placeCountsKept {
		kept = updates.Ignore + updates.InPlaceUpdate + updates.DestructiveUpdate
	}
	return updates.Place > kept && p.Response.FailedTGAllocs[group] == nil
}

// WaitsInVain reports whether Nomad still waits for room for a system job, on a node that has since become ineligible.
func (p *Plan) WaitsInVain(outcome watch.Outcome) bool {
	if isSystemJob := p.nodes != nil; !isSystemJob {
		return false
	}
	isBlocked := slices.ContainsFunc(outcome.Snapshot.Evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
	isShortOfRoom := slices.ContainsFunc(p.Live.TaskGroups, func(g *api.TaskGroup) bool {
		return exhaustedNodes(p.Response.FailedTGAllocs[*g.Name]) > 0
	})
	return !outcome.IsFinal() && isBlocked && !isShortOfRoom
}

// hasDistinctProperty reports whether a group's allocations rule out nodes for each other, so that not every suited node gets one.
func hasDistinctProperty(job *api.Job, group *api.TaskGroup) bool {
	return slices.ContainsFunc(slices.Concat(job.Constraints, group.Constraints), func(c *api.Constraint) bool {
		return c.Operand == api.ConstraintDistinctProperty
	})
}

// GroupsLackingANodeNow is GroupsLackingANode for a live system job of which there is no plan yet.
func (pl Planner) GroupsLackingANodeNow(ctx context.Context, job release.Job, outcome watch.Outcome) ([]string, error) {
	live := outcome.Snapshot.Job
	p, err := pl.Of(ctx, job, jobspec.Stored(live), live)
	if err == nil {
		p.nodes, err = pl.surveyNodes(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	return pl.GroupsLackingANode(ctx, p, outcome)
}
