package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/watch"
)

// Nomad does not replace a system job's allocation that someone has stopped, and no snapshot
// shows which nodes should have one. So whatever passes an existing system job needs a plan of it.

// lacksANode reports whether a node that suits an unchanged system job has no allocation of it, and none is on its way.
func (p *jobPlan) lacksANode(outcome watch.Outcome) bool {
	isSchedulerAtWork := isUnderWay(outcome.Deployment) || slices.ContainsFunc(outcome.Snapshot.Evals, verdict.IsDue)
	if isSchedulerAtWork {
		return false
	}
	for name, suited := range p.suitedNodes {
		group := p.live.LookupTaskGroup(name)
		if *group.Count == 0 {
			continue
		}
		placed := 0
		for _, a := range outcome.Allocs {
			if a.TaskGroup == name && a.ClientStatus != api.AllocClientStatusUnknown && !verdict.IsOver(a) {
				placed++
			}
		}
		// An allocation on an ineligible node can hide a missing one from the first count, but not from Nomad's.
		updates := p.updatesOf(name)
		plansMore := updates.Place > updates.Ignore+updates.InPlaceUpdate+updates.DestructiveUpdate
		failure := p.response.FailedTGAllocs[name]
		hasTooFew := placed < suited-exhaustedNodes(failure) && !hasDistinctProperty(p.live, group)
		canPlaceMore := plansMore && failure == nil
		if hasTooFew || canPlaceMore {
			return true
		}
	}
	return false
}

// hasDistinctProperty reports whether a group's allocations rule out nodes for each other. Fewer nodes than suit it then have one.
func hasDistinctProperty(job *api.Job, group *api.TaskGroup) bool {
	return slices.ContainsFunc(slices.Concat(job.Constraints, group.Constraints), func(c *api.Constraint) bool {
		return c.Operand == api.ConstraintDistinctProperty
	})
}

// liveLacksANode is lacksANode for a command that has no plan of its own. Its token may not be allowed one.
func liveLacksANode(ctx context.Context, r *jobRun, live *api.Job, outcome watch.Outcome) (bool, error) {
	if !isRunningSystemJob(live) {
		return false, nil
	}
	p := &jobPlan{job: r.job, spec: jobspec.Stored(live), live: live}
	var err error
	p.response, err = r.deployer.Cluster.Plan(ctx, r.job.Ref, p.spec.Job, r.job.Options.PolicyOverride)
	if cluster.Is(err, cluster.Denied, cluster.Refused) {
		r.note("A node that suits the job may still lack an allocation. Only a plan would show that, and Nomad has refused one.")
		return false, nil
	}
	if err != nil {
		return false, err
	}
	p.suitedNodes, err = planner{deployer: r.deployer}.countSuitedNodes(ctx, p)
	return err == nil && p.lacksANode(outcome), err
}

// watchOnEveryNode makes the run watch a live version. If that is a system job which lacks a node, it has Nomad place it there.
func watchOnEveryNode(ctx context.Context, r *jobRun, live *api.Job) error {
	r.watchExisting(live)
	if !isRunningSystemJob(live) || !r.job.Options.Wait {
		return nil
	}
	ctx, cancel := r.deployer.withDeadline(ctx)
	defer cancel()
	outcome, err := r.watch.Look(ctx)
	hasOtherTrouble := outcome.Repair != verdict.NoRepair || outcome.IsFinal() && !outcome.Status.OK()
	if err != nil || hasOtherTrouble {
		return err
	}
	lacksANode, err := liveLacksANode(ctx, r, live, outcome)
	if err != nil || !lacksANode {
		return err
	}
	r.log("version %d lacks allocations; asking Nomad to place them", *live.Version)
	err = evaluate(ctx, r, verdict.Evaluate)
	// What the first look has shown no longer holds.
	r.watchExisting(live)
	return err
}

func isRunningSystemJob(live *api.Job) bool {
	return live != nil && !*live.Stop && *live.Type == api.JobTypeSystem
}
