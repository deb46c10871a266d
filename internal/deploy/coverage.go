package deploy

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/watch"
)

// Nomad does not replace a system job's allocation that someone has stopped, and no snapshot
// shows which nodes should have one. So whatever passes an existing system job needs a plan of it.

// groupsLackingANode names the groups of an unchanged system job that have no allocation on a node that suits them.
func (p *jobPlan) groupsLackingANode(outcome watch.Outcome) (names []string) {
	isSchedulerAtWork := isUnderWay(outcome.Deployment) || slices.ContainsFunc(outcome.Snapshot.Evals, verdict.IsDue)
	if isSchedulerAtWork {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
		if p.lacksANode(p.live.LookupTaskGroup(name), outcome.Allocs) {
			names = append(names, name)
		}
	}
	return names
}

func (p *jobPlan) lacksANode(group *api.TaskGroup, allocs []*api.AllocationListStub) bool {
	if *group.Count == 0 {
		return false
	}
	nodes, updates, failure := p.nodes[*group.Name], p.updatesOf(*group.Name), p.response.FailedTGAllocs[*group.Name]
	toPlace := int(updates.Place)
	if nodes.placeCountsKept {
		toPlace -= int(updates.Ignore + updates.InPlaceUpdate + updates.DestructiveUpdate)
	}
	canPlaceMore := toPlace > 0 && failure == nil
	if hasDistinctProperty(p.live, group) {
		return canPlaceMore
	}
	placed := 0
	for _, a := range allocs {
		if a.TaskGroup == *group.Name && a.ClientStatus != api.AllocClientStatusUnknown && !verdict.IsOver(a) {
			placed++
		}
	}
	// The snapshot is newer than the plan, but it also has the allocations on ineligible nodes.
	hasTooFew := min(placed, nodes.served) < nodes.suited-exhaustedNodes(failure)
	return canPlaceMore || hasTooFew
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
	p.nodes, err = planner{deployer: r.deployer}.surveyNodes(ctx, p)
	if err != nil {
		return nil, err
	}
	return p.groupsLackingANode(outcome), nil
}

// fillEmptyNodes has Nomad place a healthy system job on the nodes that it lacks. If there are any, the outcome is open again.
func fillEmptyNodes(ctx context.Context, r *jobRun, healthy watch.Outcome) (watch.Outcome, error) {
	lacking, err := planForLackingGroups(ctx, r, healthy)
	if err != nil || len(lacking) == 0 {
		return healthy, err
	}
	r.log("version %d lacks allocations; asking Nomad to place them", *healthy.Job.Version)
	if err := evaluate(ctx, r, verdict.Evaluate); err != nil {
		return healthy, err
	}
	r.watchExisting(healthy.Job)
	return watch.Outcome{}, nil
}

func isRunningSystemJob(live *api.Job) bool {
	return live != nil && !*live.Stop && *live.Type == api.JobTypeSystem
}
