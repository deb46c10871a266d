package plan

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/placement"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// place returns every job, also after an error.
func (pl Planner) place(ctx context.Context, jobs []release.Job) (placed []PlannedJob, findings result.Findings) {
	for _, job := range jobs {
		placed = append(placed, PlannedJob{Job: job})
	}
	placer := placement.NewPlacer(pl.Cluster, jobs)
	for i, job := range jobs {
		if !placement.Applies(job) {
			continue
		}
		request, err := pl.placementRequest(ctx, job)
		if err != nil {
			return placed, append(findings, result.FindingOf(err, job.Place()))
		}
		targets, scriptFindings, err := placer.Place(ctx, request)
		findings = append(findings, scriptFindings...)
		if err != nil {
			return placed, append(findings, result.FindingOf(err, job.Place()))
		}
		placed[i].Spec = targets.AddTo(job.Spec)
		placed[i].Targets = targets.Describe(request.Definition)
	}
	return placed, findings
}

func (pl Planner) placementRequest(ctx context.Context, job release.Job) (placement.Request, error) {
	snapshot, _, err := pl.Cluster.Snapshot(ctx, job.Ref)
	if err != nil {
		return placement.Request{}, err
	}
	draft, err := pl.draft(ctx, job, snapshot.Job, preserve.RulesOf(job))
	if err != nil {
		return placement.Request{}, err
	}
	kept, err := pl.targetsToKeep(ctx, draft)
	return placement.Request{Job: job, Definition: jobspec.Canonical(draft.Spec.Job), Live: snapshot.Job, Allocs: snapshot.Allocs, Kept: kept}, err
}

// targetsToKeep returns the live targets of a batch job that has not failed and is
// otherwise unchanged, since other targets would run it again. For other jobs it returns nil.
func (pl Planner) targetsToKeep(ctx context.Context, draft *Plan) (placement.Targets, error) {
	job, live := draft.Job, draft.Live
	runsOnce := jobspec.RunsToAnEnd(job.Spec.Job)
	if live == nil || !runsOnce || job.Options.Force {
		return nil, nil
	}

	targets := placement.LiveTargets(draft.Spec.Job, live)
	ours := targets.AddTo(draft.Spec).Job
	server := pl.ServerOf(ctx, job)
	if diff.First(ours, live) != "" && !server.IsStoredAs(ours, live) {
		return nil, nil
	}
	subject := watch.Subject{Ref: job.Ref, Version: live, Existing: true}
	outcome, err := watch.New(pl.Cluster, pl.Observer, subject, watch.RulesOf(job.Options)).Look(ctx)
	if err != nil || outcome.Repair != verdict.NoRepair || len(outcome.Allocs) == 0 {
		return nil, err
	}
	return targets, nil
}
