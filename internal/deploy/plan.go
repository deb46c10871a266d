package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Plan shows what Deploy would change, and writes nothing.
func (d *Deployer) Plan(ctx context.Context, r CheckedRelease) result.Result {
	if d.Name != nil {
		return namedPlanner{d}.show(ctx, r)
	}
	planned, refused := d.planRelease(ctx, r, toShow)
	if refused != nil {
		return *refused
	}
	return planned.show(ctx, d)
}

func (p *releasePlan) show(ctx context.Context, d *Deployer) result.Result {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	parallel.Each(len(p.rollouts), d.Readers, func(i int) {
		o := p.rollouts[i]
		if err := showPlan(ctx, o.run, o.plan); err != nil {
			o.run.result.Abort(err, false)
		}
	})
	res := result.Result{Jobs: resultsOf(p.runs())}
	for _, v := range p.volumes {
		res.Volumes = append(res.Volumes, v.Result())
	}
	return res.Settled(false)
}

// showPlan ends a job with what a deploy would do to it.
func showPlan(ctx context.Context, r *jobRun, p *jobPlan) error {
	r.result.ModifyIndex = new(modifyIndexOf(p.live))
	r.fitTo(p)
	if p.live == nil {
		showChange(ctx, r, p, "The job is new.")
		return nil
	}
	version := *p.live.Version
	r.result.Type, r.result.Version = *p.live.Type, &version
	if r.job.Options.Force {
		return showNewRollout(ctx, r, p, fmt.Sprintf("A deploy would roll out anew from version %d, as force is set.", version))
	}
	if wouldKeepAFailure(ctx, r, p) {
		return showNewRollout(ctx, r, p, fmt.Sprintf("A deploy would roll out anew from version %d, to replace what has failed.", version))
	}
	if !p.unchanged {
		showChange(ctx, r, p, fmt.Sprintf("A deploy would change version %d.", version))
		return nil
	}
	repair, err := examineUnchanged(ctx, r, p)
	switch {
	case err != nil:
		return err
	case repair == verdict.NewRollout:
		return showNewRollout(ctx, r, p, fmt.Sprintf("No changes, but version %d is failing, so a deploy would try it again.", version))
	case repair != verdict.NoRepair:
		r.result.Changed = true
		r.end(result.Planned, "", "No changes, but version %d lacks allocations, so a deploy would have Nomad place them.", version)
	default:
		r.end(result.Planned, "", "No changes to version %d.", version)
	}
	return nil
}

func showChange(ctx context.Context, r *jobRun, p *jobPlan, message string) {
	r.end(result.Planned, "", "%s", message)
	r.result.Changed = true
	r.result.Plan = p.describe(r.diffOptions(r.hideCredentialsOf(ctx, p.live)))
}

// showNewRollout plans the job again, with the new marker that a deploy would give it.
func showNewRollout(ctx context.Context, r *jobRun, p *jobPlan, message string) (err error) {
	marked := *p
	marked.spec = withNewMarker(p.spec)
	marked.response, err = r.deployer.Cluster.Plan(ctx, r.job.Ref, marked.spec.Job, r.job.Options.PolicyOverride)
	if err != nil {
		return err
	}
	showChange(ctx, r, &marked, message)
	return nil
}

// describe puts a plan in the reports' terms.
func (p *jobPlan) describe(opts diff.Options) *result.Plan {
	job, described := p.spec.Job, &result.Plan{}
	if p.response.Diff != nil {
		opts.IsStored = p.spec.File == ""
		described = planWithDiffs(p.live, job, opts, func(opts diff.Options) []string {
			return slices.Concat(secrets.DiffLines(p.job.Values, p.live, job), diff.Lines(job, p.live, p.response.Diff, opts))
		})
	}
	// For a periodic or parameterized job, Nomad's counts are those of a child.
	annotations := p.response.Annotations
	if annotations == nil || jobspec.IsParent(job) {
		return described
	}
	for _, name := range slices.Sorted(maps.Keys(annotations.DesiredTGUpdates)) {
		described.Groups = append(described.Groups, p.describeGroup(name, annotations.DesiredTGUpdates[name]))
	}
	for _, a := range annotations.PreemptedAllocs {
		preempted := fmt.Sprintf("allocation %s of job %q, group %q", result.ShortID(a.ID), a.JobID, a.TaskGroup)
		described.Preemptions = append(described.Preemptions, preempted)
	}
	return described
}

func (p *jobPlan) describeGroup(name string, updates *api.DesiredUpdates) result.GroupPlan {
	job := p.spec.Job
	group := result.GroupPlan{
		Name: name, Create: updates.Place, Canary: updates.Canary, Replace: updates.DestructiveUpdate + updates.Migrate,
		InPlace: updates.InPlaceUpdate, Stop: updates.Stop, Keep: updates.Ignore,
	}
	// Nomad counts only the first step of a rolling update, and "ignores" the rest.
	isRolling := updates.DestructiveUpdate+updates.Canary > 0 || !jobspec.RunsEverywhere(job)
	if jobspec.RunsForever(job) && isRolling {
		group.Replace += group.Keep
		group.Keep = 0
	}
	if nodes, isKnown := p.nodes[name]; isKnown {
		group = withoutRuledOut(group, nodes.suited)
	}
	failed := p.response.FailedTGAllocs[name]
	if failed != nil && !jobspec.RunsEverywhere(job) && !p.awaitsVolume(job.LookupTaskGroup(name)) {
		group.Unplaceable = uint64(failed.CoalescedFailures + 1)
	}
	return group
}
