// Package plan works out what would be registered, and what Nomad would make of it: the
// preserved values, the placement, and every check that needs a cluster. It writes nothing.
package plan

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/volume"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Planner plans the jobs of one run.
type Planner struct {
	Cluster  *cluster.Client
	Observer result.Observer
	// Readers is how many jobs are looked at side by side.
	Readers int
	// IsDryRun is true for a plan that is only shown. That gets by with fewer rights, and takes a missing image for one that is yet to be built.
	IsDryRun bool
	// Run is this run, and IsByHand says whether a person has started it.
	Run      receipt.Run
	IsByHand bool
	// IsUnattended is true for the first attempt of a run that CI has started by itself.
	IsUnattended bool

	// SecretsOf gives the store of a job's config and secrets.
	SecretsOf func(release.Job) secrets.Store
	// SaidOf gives what a job's files have lately said of its resources.
	SaidOf func(ctx context.Context, ref jobspec.Ref, live *api.Job) preserve.Said
	// Volumes is set only in the Planner that PlanAll returns.
	Volumes []volume.Plan
}

// Plans is what a deploy would do with each job of a run.
type Plans struct {
	// Planner has the plans of the volumes, and can plan one of the jobs again.
	Planner Planner
	Jobs    []PlannedJob
}

// PlannedJob is a job with the targets that scripts have given its groups.
type PlannedJob struct {
	release.Job
	Targets []result.Target
	// Plan may be nil if the run is refused.
	Plan *Plan
}

// PlanAll returns an entry for every job, also if a finding refuses the run.
func (pl Planner) PlanAll(ctx context.Context, checked []preflight.Job, volumes []volume.Volume) (Plans, result.Findings) {
	var findings result.Findings
	pl.Volumes, findings = pl.planVolumes(ctx, volumes)
	jobs := make([]release.Job, len(checked))
	for i, job := range checked {
		jobs[i] = job.Job
	}
	placed, placementFindings := pl.place(ctx, jobs)
	all := Plans{Planner: pl, Jobs: placed}
	if findings = append(findings, placementFindings...); placementFindings.Refused() {
		return all, findings
	}
	findings = append(findings, all.forEach(func(job *PlannedJob) (err error) {
		job.Plan, err = pl.Plan(ctx, job.Job)
		return err
	})...)
	var plans []*Plan
	for _, job := range all.Jobs {
		if job.Plan != nil {
			plans, findings = append(plans, job.Plan), append(findings, job.Plan.Findings...)
		}
	}
	if findings.Refused() {
		return all, findings
	}
	return all, slices.Concat(findings, pl.checkRolledBack(ctx, plans), pl.checkVariables(ctx, plans),
		pl.checkPreviewRoutes(ctx, plans), pl.checkAllDownloads(ctx, plans, checked))
}

// CheckAccess finds out now whether Nomad would refuse to store a job's values, or to register it.
func (all Plans) CheckAccess(ctx context.Context) result.Findings {
	pl := all.Planner
	return slices.Concat(
		all.forEach(func(job *PlannedJob) error { return pl.SecretsOf(job.Job).CheckAccess(ctx, job.Plan.Values) }),
		all.forEach(func(job *PlannedJob) error { return pl.checkRegister(ctx, job.Plan, len(all.Jobs) > 1) }))
}

// forEach calls step side by side, and returns its errors as findings.
func (all Plans) forEach(step func(*PlannedJob) error) result.Findings {
	jobs, errs := make([]release.Job, len(all.Jobs)), make([]error, len(all.Jobs))
	parallel.Each(len(errs), all.Planner.Readers, func(i int) { jobs[i], errs[i] = all.Jobs[i].Job, step(&all.Jobs[i]) })
	return release.FindingsOf(jobs, errs)
}

func (pl Planner) planVolumes(ctx context.Context, volumes []volume.Volume) ([]volume.Plan, result.Findings) {
	plans := make([]volume.Plan, len(volumes))
	findings := make([]result.Findings, len(volumes))
	parallel.Each(len(volumes), pl.Readers, func(i int) { plans[i], findings[i] = volumes[i].Plan(ctx, pl.Cluster) })
	return plans, slices.Concat(findings...)
}
