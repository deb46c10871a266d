package deploy

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/placement"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// placedJob is a job with the targets that scripts have given its groups.
type placedJob struct {
	release.Job
	targets []result.Target
}

// place returns every job, also after an error.
func (pl planner) place(ctx context.Context, jobs []release.Job) (placed []placedJob, findings result.Findings) {
	for _, job := range jobs {
		placed = append(placed, placedJob{Job: job})
	}
	placer := placement.NewPlacer(pl.deployer.Cluster, jobs)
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
		placed[i].targets = targets.Describe(request.Definition)
	}
	return placed, findings
}

func (pl planner) placementRequest(ctx context.Context, job release.Job) (placement.Request, error) {
	snapshot, _, err := pl.deployer.Cluster.Snapshot(ctx, job.Ref)
	if err != nil {
		return placement.Request{}, err
	}
	draft, err := pl.draft(ctx, job, snapshot.Job)
	if err != nil {
		return placement.Request{}, err
	}
	kept, err := pl.targetsToKeep(ctx, draft)
	return placement.Request{Job: job, Definition: jobspec.Canonical(draft.spec.Job), Live: snapshot.Job, Allocs: snapshot.Allocs, Kept: kept}, err
}

// targetsToKeep returns the live targets of a batch job that has not failed and is
// otherwise unchanged, since other targets would run it again. For other jobs it returns nil.
func (pl planner) targetsToKeep(ctx context.Context, draft *jobPlan) (placement.Targets, error) {
	job, live := draft.job, draft.live
	runsOnce := jobspec.RunsToAnEnd(job.Spec.Job)
	if live == nil || !runsOnce || job.Options.Force {
		return nil, nil
	}

	targets := placement.LiveTargets(draft.spec.Job, live)
	ours := targets.AddTo(draft.spec).Job
	server := jobServer{ctx, pl.deployer.Cluster, job}
	if diff.First(ours, live) != "" && !server.isStoredAs(ours, live) {
		return nil, nil
	}
	run := pl.deployer.newJobRun(job, job.Result())
	repair, err := examineUnchanged(ctx, run, draft)
	if err != nil || repair != verdict.NoRepair || len(run.watch.Latest().Allocs) == 0 {
		return nil, err
	}
	return targets, nil
}
