package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Plan shows what Deploy would change, and writes nothing.
func (d *Deployer) Plan(ctx context.Context, r Release) result.Result {
	d.planOnly = true
	plans, refused := d.planAll(ctx, r)
	if refused != nil {
		return *refused
	}
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	res := result.Result{Jobs: make([]result.Job, len(plans))}
	d.each(len(plans), func(i int) { res.Jobs[i] = d.preview(ctx, plans[i]) })
	for _, v := range r.Volumes {
		res.Volumes = append(res.Volumes, v.preview())
	}
	return res.Settled(false)
}

func (d *Deployer) preview(ctx context.Context, p *plan) result.Job {
	w := d.newWatch(p.Unit)
	w.job.ModifyIndex = new(p.liveIndex())
	if p.live != nil {
		w.aim(p.live, true, verdict.Memory{})
	}
	again := ""
	switch {
	case p.live == nil:
		w.end(result.Planned, "", "The job is new.")
	case p.Options.Force:
		again = "A deploy would roll out anew from version %d, as force is set."
	case !p.unchanged():
		w.end(result.Planned, "", "A deploy would change version %d.", *p.live.Version)
	default:
		failing, err := w.isFailing(ctx, p.live)
		if err != nil {
			abort(&w.job, err, false)
			return w.job
		}
		if !failing {
			w.end(result.Planned, "", "No changes to version %d.", *p.live.Version)
			return w.job
		}
		again = "No changes, but version %d is failing, so a deploy would try it again."
	}
	if again != "" {
		marked := *p
		marked.job = anew(p.job)
		var err error
		if marked.response, err = d.Cluster.Plan(ctx, p.Ref, marked.job, p.Options.PolicyOverride); err != nil {
			abort(&w.job, err, false)
			return w.job
		}
		p = &marked
		w.end(result.Planned, "", again, *p.live.Version)
	}
	w.job.Changed, w.job.Plan = true, d.describe(p)
	return w.job
}

// describe puts a plan in the reports' terms.
func (d *Deployer) describe(p *plan) *result.Plan {
	described := &result.Plan{}
	if p.response.Diff != nil {
		described.Diff = append(p.valueLines(), diff.Lines(p.job, p.live, p.response.Diff, d.Diff)...)
	}
	// For a periodic or parameterized job, the counts are those of a child.
	if p.response.Annotations == nil || isParent(p.job) {
		return described
	}
	updates := p.response.Annotations.DesiredTGUpdates
	for _, name := range slices.Sorted(maps.Keys(updates)) {
		u := updates[name]
		group := result.GroupPlan{Name: name, Create: u.Place, Canary: u.Canary, Replace: u.DestructiveUpdate + u.Migrate, InPlace: u.InPlaceUpdate, Stop: u.Stop, Keep: u.Ignore}
		// Nomad counts only the first step of a rolling update, and "ignores" the rest.
		if p.replaces(name) {
			group.Replace, group.Keep = group.Replace+group.Keep, 0
		}
		if failed := p.response.FailedTGAllocs[name]; failed != nil && !verdict.RunsEverywhere(p.job) {
			group.Unplaceable = uint64(failed.CoalescedFailures + 1)
		}
		if p.awaitsVolume(cmp.Or(p.job.LookupTaskGroup(name), &api.TaskGroup{})) {
			group.Unplaceable = 0
		}
		described.Groups = append(described.Groups, group)
	}
	for _, a := range p.response.Annotations.PreemptedAllocs {
		described.Preemptions = append(described.Preemptions, fmt.Sprintf("allocation %s of job %q, group %q", result.ShortID(a.ID), a.JobID, a.TaskGroup))
	}
	return described
}

func (p *plan) replaces(group string) bool {
	u := p.response.Annotations.DesiredTGUpdates[group]
	return verdict.RunsForever(p.job) && (u.DestructiveUpdate+u.Canary > 0 || !verdict.RunsEverywhere(p.job))
}
