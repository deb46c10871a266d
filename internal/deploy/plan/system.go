package plan

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Nomad's plan of a system job covers only the first step of its update, and its
// counts differ from one release of Nomad to the next. So we ask plans of our own making.

// checkSystemJob learns which nodes suit a system job that exists, and refuses a
// Foreseen outage. Its old allocation is stopped before the new one has a place,
// while a service's is kept until then.
func (pl Planner) checkSystemJob(ctx context.Context, p *Plan) (result.Findings, error) {
	if !jobspec.IsRunningSystemJob(p.Live) {
		return nil, nil
	}
	var err error
	p.nodes, err = pl.surveyNodes(ctx, p)
	if err != nil || p.Unchanged {
		return nil, err
	}
	full := p.Response.FailedTGAllocs
	if len(full) > 0 || p.replacesAny() {
		full, err = pl.failuresOf(ctx, p, updateAllAtOnce)
		// A quota or a policy may refuse the variant, and not the job.
		if err != nil && !cluster.Is(err, cluster.Refused) {
			return nil, err
		}
		// The first step of the update may be on a node that has room, while a later one has none.
		p.Response.FailedTGAllocs = withShortages(p.Response.FailedTGAllocs, full)
	}
	var findings result.Findings
	job := jobspec.Canonical(p.Spec.Job)
	for i, group := range job.TaskGroups {
		nodes, isKnown := p.nodes[*group.Name]
		updates := p.updatesOf(*group.Name)
		stopsAny := updates.Stop+updates.DestructiveUpdate > 0
		fitsNowhere := isKnown && exhaustedNodes(full[*group.Name]) >= nodes.suited
		if !stopsAny || !fitsNowhere || updates.InPlaceUpdate > 0 || *group.Count == 0 || p.awaitsVolume(group) {
			continue
		}
		problem := verdict.Unplaceable(job, group, full[*group.Name], nil)
		finding := outage("the deploy would stop what runs of group %q, and could start nothing in its place. %s %s",
			*group.Name, problem.Summary, problem.Advice)
		findings = append(findings, finding.At(p.Spec.Place(jobspec.Path("").Item("TaskGroups", i))))
	}
	return p.Job.Options.Weigh(findings), nil
}

func (p *Plan) replacesAny() bool {
	return slices.ContainsFunc(p.Live.TaskGroups, func(g *api.TaskGroup) bool { return p.updatesOf(*g.Name).DestructiveUpdate > 0 })
}

// withShortages adds to a plan's failures the groups that another plan has found short of room.
func withShortages(failures, other map[string]*api.AllocationMetric) map[string]*api.AllocationMetric {
	all := map[string]*api.AllocationMetric{}
	maps.Copy(all, failures)
	for name, metric := range other {
		if exhaustedNodes(metric) > 0 {
			all[name] = metric
		}
	}
	return all
}

// nodeCounts is what a plan that exhausts every node shows of one group of a system job.
type nodeCounts struct {
	// suited counts the eligible nodes that the group's constraints allow.
	suited int
	// placeCountsKept is true if the server's count of allocations to place may include those that exist, as it does from Nomad 1.11 on.
	placeCountsKept bool
}

// surveyNodes returns nil if Nomad refuses the plan that it needs, as a quota or a policy may.
func (pl Planner) surveyNodes(ctx context.Context, p *Plan) (map[string]nodeCounts, error) {
	response, err := pl.planVariant(ctx, p, exhaustEveryNode)
	if cluster.Is(err, cluster.Refused) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	counts := map[string]nodeCounts{}
	for _, group := range jobspec.Canonical(p.Spec.Job).TaskGroups {
		updates := jobspec.Value(jobspec.Value(response.Annotations).DesiredTGUpdates[*group.Name])
		counts[*group.Name] = nodeCounts{
			suited: exhaustedNodes(response.FailedTGAllocs[*group.Name]),
			// As no node has room, such a server counts only the allocations that it leaves alone. An older one counts the empty nodes.
			placeCountsKept: updates.Place == updates.Ignore,
		}
	}
	return counts, nil
}

// exhaustEveryNode makes a job ask for more disk than any node has. Its plan
// then reports each node that the constraints allow as exhausted.
func exhaustEveryNode(job *api.Job) {
	if jobspec.RunsForever(job) {
		updateAllAtOnce(job)
	}
	for _, group := range job.TaskGroups {
		group.EphemeralDisk = &api.EphemeralDisk{SizeMB: new(math.MaxInt32)}
	}
}

// updateAllAtOnce makes a plan cover every node.
func updateAllAtOnce(job *api.Job) {
	const all = 1 << 20
	job.Update = &api.UpdateStrategy{MaxParallel: new(all)}
	for _, group := range job.TaskGroups {
		group.Update = &api.UpdateStrategy{MaxParallel: new(all)}
	}
}

// failuresOf plans a variant of the job, and returns its failures to place, by group.
func (pl Planner) failuresOf(ctx context.Context, p *Plan, vary func(*api.Job)) (map[string]*api.AllocationMetric, error) {
	response, err := pl.planVariant(ctx, p, vary)
	return jobspec.Value(response).FailedTGAllocs, err
}

func (pl Planner) planVariant(ctx context.Context, p *Plan, vary func(*api.Job)) (*api.JobPlanResponse, error) {
	variant := jobspec.Clone(p.Spec.Job)
	vary(variant)
	return pl.Cluster.Plan(ctx, p.Job.Ref, variant, p.Job.Options.PolicyOverride)
}

// exhaustedNodes counts the nodes on which a system job's group has found no room.
func exhaustedNodes(metric *api.AllocationMetric) int {
	if metric == nil || metric.NodesExhausted == 0 {
		return 0
	}
	return metric.CoalescedFailures + 1
}

// withoutRuledOut corrects the counts of a system job's group. Nomad counts a replacement
// also for a node that the job no longer suits, and 1.11 counts every node as one to create.
func withoutRuledOut(group result.GroupPlan, suited int) result.GroupPlan {
	open := uint64(max(0, suited-int(group.Keep+group.InPlace)))
	replaced := min(group.Replace, open)
	group.Stop += group.Replace - replaced
	group.Replace, group.Create = replaced, open-replaced
	return group
}
