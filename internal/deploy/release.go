package deploy

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

const defaultParallel = 16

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

// each hands a worker's panic to the caller, who can still write a report.
func (d *Deployer) each(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(cmp.Or(d.Parallel, defaultParallel))
	for i := range n {
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			do(i)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		panic(err)
	}
}

// planAll returns a result in place of the plans if the run cannot go on.
func (d *Deployer) planAll(ctx context.Context, units []*Unit) ([]*plan, *result.Result) {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	plans, errs := make([]*plan, len(units)), make([]error, len(units))
	d.each(len(units), func(i int) { plans[i], errs[i] = d.plan(ctx, units[i]) })

	var findings result.Findings
	for i, u := range units {
		if errs[i] != nil {
			// One wrong address is one finding, not one for each job.
			if f := findingOf(errs[i], u); !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
			continue
		}
		findings = append(findings, plans[i].findings...)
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
