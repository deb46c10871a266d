package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Nomad does not replace a system job's allocation that someone has stopped, and no snapshot
// shows which nodes should have one. So whatever passes an existing system job needs a plan of it.

// groupsLackingANode names the groups of an unchanged system job that have no allocation on a node that suits them and has room.
func (pl planner) groupsLackingANode(ctx context.Context, p *jobPlan, outcome watch.Outcome) (names []string, _ error) {
	isSchedulerAtWork := isUnderWay(outcome.Deployment) || slices.ContainsFunc(outcome.Snapshot.Evals, verdict.IsDue)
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
	for _, group := range p.live.TaskGroups {
		name := *group.Name
		lacksANode := exhaustedNodes(emptyNodes[name]) > exhaustedNodes(p.response.FailedTGAllocs[name])
		if hasDistinctProperty(p.live, group) {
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
func (p *jobPlan) placesMore(group string) bool {
	updates := p.updatesOf(group)
	var kept uint64
	if p.nodes[group].placeCountsKept {
		kept = updates.Ignore + updates.InPlaceUpdate + updates.DestructiveUpdate
	}
	return updates.Place > kept && p.response.FailedTGAllocs[group] == nil
}

// waitsInVain reports whether Nomad still waits for room for a system job, on a node that has since become ineligible.
func (p *jobPlan) waitsInVain(outcome watch.Outcome) bool {
	if isSystemJob := p.nodes != nil; !isSystemJob {
		return false
	}
	isBlocked := slices.ContainsFunc(outcome.Snapshot.Evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
	isShortOfRoom := slices.ContainsFunc(p.live.TaskGroups, func(g *api.TaskGroup) bool {
		return exhaustedNodes(p.response.FailedTGAllocs[*g.Name]) > 0
	})
	return !outcome.IsFinal() && isBlocked && !isShortOfRoom
}

// hasDistinctProperty reports whether a group's allocations rule out nodes for each other, so that not every suited node gets one.
func hasDistinctProperty(job *api.Job, group *api.TaskGroup) bool {
	return slices.ContainsFunc(slices.Concat(job.Constraints, group.Constraints), func(c *api.Constraint) bool {
		return c.Operand == api.ConstraintDistinctProperty
	})
}

// planForLackingGroups is groupsLackingANode for a command that has no plan of its own. Its token may not be allowed one.
func planForLackingGroups(ctx context.Context, r *jobRun, outcome watch.Outcome) ([]string, error) {
	live := outcome.Snapshot.Job
	if !isRunningSystemJob(live) {
		return nil, nil
	}
	p := &jobPlan{job: r.job, spec: jobspec.Stored(live), live: live}
	var err error
	p.response, err = r.deployer.Cluster.Plan(ctx, r.job.Ref, p.spec.Job, r.job.Options.PolicyOverride)
	if cluster.Is(err, cluster.Denied, cluster.Refused) {
		r.note("A node that suits the job may still lack an allocation. Only a plan would show that, and Nomad has refused one.")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	pl := planner{deployer: r.deployer}
	p.nodes, err = pl.surveyNodes(ctx, p)
	if err != nil {
		return nil, err
	}
	return pl.groupsLackingANode(ctx, p, outcome)
}

// fillEmptyNodes has Nomad place a system job on the nodes that it lacks. If there are any, the outcome is open again.
func fillEmptyNodes(ctx context.Context, r *jobRun, outcome watch.Outcome) (watch.Outcome, error) {
	r.mayLackANode = false
	lacking, err := planForLackingGroups(ctx, r, outcome)
	if err != nil || len(lacking) == 0 {
		return outcome, err
	}
	r.log("version %d lacks allocations; asking Nomad to place them", *outcome.Job.Version)
	if err := evaluate(ctx, r, verdict.Evaluate); err != nil {
		return outcome, err
	}
	r.watchExisting(outcome.Job)
	return watch.Outcome{}, nil
}

// fillIfNowhere is fillEmptyNodes for a system job that has no allocation left. A wait for that one to be healthy would never end.
func fillIfNowhere(ctx context.Context, r *jobRun) (watch.Outcome, error) {
	if !r.mayLackANode || !isRunningSystemJob(r.judged) {
		return r.watch.Latest(), nil
	}
	outcome, err := r.watch.Look(ctx)
	if err != nil || outcome.IsFinal() || len(outcome.Allocs) > 0 {
		return outcome, err
	}
	return fillEmptyNodes(ctx, r, outcome)
}

func isRunningSystemJob(live *api.Job) bool {
	return live != nil && !*live.Stop && *live.Type == api.JobTypeSystem
}
