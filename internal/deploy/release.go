package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Release is everything that one run deploys. Units come after those that they need.
type Release struct {
	Units   []*Unit
	Volumes []*Volume
	// Gate is the nodes to wait for first, if it names any.
	Gate Nodes
}

// Deploy plans everything, and only then makes the first write.
func (d *Deployer) Deploy(ctx context.Context, r Release) result.Result {
	if len(r.Gate.Selection) == 0 && r.Gate.Min == 0 {
		return d.deploy(ctx, r)
	}
	gate := d.WaitNodes(ctx, r.Gate)
	if !gate.Status.OK() {
		for _, u := range r.Units {
			gate.Jobs = append(gate.Jobs, d.skipped(u, "The nodes are not ready, and nothing was written."))
		}
		return gate
	}
	res := d.deploy(ctx, r)
	res.Nodes = gate.Nodes
	return res
}

func (d *Deployer) deploy(ctx context.Context, r Release) result.Result {
	plans, refused := d.planAll(ctx, r)
	if refused != nil {
		return *refused
	}
	// A volume that cannot be made is found out before any job is touched.
	early := slices.DeleteFunc(slices.Clone(r.Volumes), func(v *Volume) bool { return v.Provider != nil })
	d.each(len(early), func(i int) { d.provide(ctx, early[i]) })

	units, jobs := r.Units, make([]result.Job, len(r.Units))
	succeeded := func(u *Unit) bool { return jobs[slices.Index(units, u)].Status.OK() }
	d.inOrder(len(units), forwards(units), func(i int) {
		u := units[i]
		if at := slices.IndexFunc(u.Needs, func(need *Unit) bool { return !succeeded(need) }); at >= 0 {
			jobs[i] = d.skipped(u, "It needs %s, which did not succeed.", u.Needs[at].Ref.ID)
			return
		}
		for _, v := range slices.Concat(early, u.Volumes) {
			if !d.provide(ctx, v) {
				jobs[i] = d.skipped(u, "The volume %s is not ready.", v.Name)
				return
			}
		}
		jobs[i] = d.apply(ctx, plans[i])
	})
	res := result.Result{Jobs: jobs}
	for _, v := range r.Volumes {
		if v.Provider != nil && succeeded(v.Provider) {
			d.provide(ctx, v)
		}
		res.Volumes = append(res.Volumes, v.result)
	}
	if status := res.Settled(d.Cluster.Wrote()).Status; status == result.Failed || status == result.TimedOut || status == result.Superseded {
		d.afresh().undo(ctx, plans, jobs)
	}
	d.each(len(units), func(i int) {
		if jobs[i].Status != result.Skipped && jobs[i].Status != result.Unknown {
			d.tidyValues(ctx, units[i], plans[i].live)
		}
	})
	return res.Settled(d.Cluster.Wrote())
}

func forwards(units []*Unit) func(i, earlier int) bool {
	return func(i, earlier int) bool { return slices.Contains(units[i].Needs, units[earlier]) }
}

func backwards(units []*Unit) func(i, earlier int) bool {
	return func(i, earlier int) bool { return slices.Contains(units[earlier].Needs, units[i]) }
}

func (d *Deployer) skipped(u *Unit, format string, args ...any) result.Job {
	job := d.newResult(u)
	job.Status, job.Reason, job.Message = result.Skipped, result.CodeNotStarted, fmt.Sprintf(format, args...)
	return job
}

// undo reverts the jobs that succeeded in a run that failed, if they ask for
// that. Those that failed have seen to it themselves.
func (d *Deployer) undo(ctx context.Context, plans []*plan, jobs []result.Job) {
	units := make([]*Unit, len(plans))
	for i, p := range plans {
		units[i] = p.Unit
	}
	d.inOrder(len(plans), backwards(units), func(i int) {
		p, job := plans[i], &jobs[i]
		if !p.Options.Rollback || !job.Changed || !job.Status.OK() || ctx.Err() != nil {
			return
		}
		why := ""
		switch was := p.live; {
		case isParent(p.job):
			why = "a periodic or parameterized job stays at its new version."
		case !verdict.RunsForever(p.job):
			why = "it has run to its end, and what it did cannot be undone."
		case was == nil || *was.Stop:
			why = "it did not run before, and is left running."
		case p.unchanged():
			why = "it was only restarted."
		default:
			var to *uint64
			if *was.Stable {
				to = was.Version
			}
			if d.rollBack(ctx, p.Unit, job, to) {
				job.Status, job.Reason, job.Endpoints = result.Failed, result.CodeRolledBack, nil
				job.Message = fmt.Sprintf("Version %d had passed, and was taken back because the release failed.", *job.Version)
			}
			return
		}
		job.Notes = append(job.Notes, "It was not rolled back: "+why)
	})
}

// planAll returns a result in place of the plans if the run cannot go on.
func (d *Deployer) planAll(ctx context.Context, r Release) ([]*plan, *result.Result) {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	units := r.Units
	ofVolumes := make([]result.Findings, len(r.Volumes))
	d.each(len(r.Volumes), func(i int) { ofVolumes[i] = d.planVolume(ctx, r.Volumes[i]) })
	plans, errs := make([]*plan, len(units)), make([]error, len(units))
	ofPlacement := d.placeAll(ctx, units)
	if !ofPlacement.Refused() {
		d.each(len(units), func(i int) { plans[i], errs[i] = d.plan(ctx, units[i]) })
	}

	findings := slices.Concat(slices.Concat(ofVolumes...), ofPlacement, findingsOf(units, errs))
	for _, p := range plans {
		if p != nil {
			findings = append(findings, p.findings...)
		}
	}
	if !findings.Refused() && !d.planOnly {
		d.each(len(units), func(i int) { errs[i] = d.mayStoreValues(ctx, plans[i]) })
		findings = append(findings, findingsOf(units, errs)...)
	}
	for _, f := range findings.Only(result.Warning) {
		d.Observer.Warn(f)
	}
	if !findings.Refused() {
		return plans, nil
	}
	return nil, new(d.refuse(ctx, units, findings))
}

// refuse ends a run that has written nothing.
func (d *Deployer) refuse(ctx context.Context, units []*Unit, findings result.Findings) result.Result {
	jobs := make([]result.Job, len(units))
	for i, u := range units {
		jobs[i] = d.newResult(u)
		if ctx.Err() != nil {
			abort(&jobs[i], context.Cause(ctx), false)
		}
	}
	if ctx.Err() != nil {
		return result.Of(jobs, false)
	}
	return result.Refusal(findings, jobs...)
}
