package deploy

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Deploy plans every job, and only then writes the first.
func (d *Deployer) Deploy(ctx context.Context, units []*Unit) result.Result {
	plans, refused := d.planAll(ctx, units)
	if refused != nil {
		return *refused
	}
	jobs := make([]result.Job, len(units))
	d.each(len(units), func(i int) { jobs[i] = d.apply(ctx, plans[i]) })
	return result.Of(jobs, d.Cluster.Wrote())
}

// planAll returns a result in place of the plans if the run cannot go on.
func (d *Deployer) planAll(ctx context.Context, units []*Unit) ([]*plan, *result.Result) {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	plans, errs := make([]*plan, len(units)), make([]error, len(units))
	d.each(len(units), func(i int) { plans[i], errs[i] = d.plan(ctx, units[i]) })

	findings := findingsOf(units, errs)
	for _, p := range plans {
		if p != nil {
			findings = append(findings, p.findings...)
		}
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
