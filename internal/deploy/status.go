package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Status says whether jobs are healthy now, and writes nothing. With a name it looks at the record's jobs.
func (d *Deployer) Status(ctx context.Context, jobs []release.Job) result.Result {
	if d.Name == nil {
		return d.lookAtAll(ctx, jobs, true)
	}
	d, err := d.withExistingRecord(ctx)
	if err != nil {
		return notBegun(err)
	}
	latest := d.record.Latest()
	if latest.Status == result.Started {
		d.Observer.Warn(result.Warnf(result.CodeRecord,
			"release %d has not ended: its run is under way, or was killed. Its jobs may be a mix of two releases until a run finishes it.", latest.Number))
	}
	if latest.Status != result.Started && latest.Status.HasNoVerdict() && d.record.Running().Number == latest.Number {
		d.Observer.Warn(result.Warnf(result.CodeRecord,
			"release %d ended %s, and may not have got to all of its jobs. Run it again to finish it.", latest.Number, latest.Status))
	}
	warnOfUnfinished(d.Observer, d.record.Running())
	if d.Name.JobID != "" {
		return d.lookAtAll(ctx, jobs, true)
	}
	for _, job := range latest.Jobs {
		if job.Orphan {
			d.Observer.Warn(result.Warnf(result.CodeOrphan, "job %q is no longer a part of the release, and was left running. To stop it, deploy with prune.", job.ID))
		}
	}
	recorded := d.Name.jobsOf(latest.Jobs, latest.Members())
	if len(recorded) == 0 {
		stopped := result.Errorf(result.CodeStopped, "release %d has stopped every job of %s. To run them again, deploy their files.", latest.Number, d.Name.Store.Title())
		return result.Result{Schema: result.Schema, Status: result.Failed, Reason: stopped.Code, Findings: result.Findings{stopped}}
	}
	return d.lookAtAll(ctx, recorded, true)
}

// warnOfUnfinished names the jobs that keep the running release from being all that its commit says.
func warnOfUnfinished(observer result.Observer, running record.Release) {
	for _, job := range running.Members() {
		switch {
		case running.IsGood(), job.InDoubt, job.Reason == "":
		case job.Passed:
			observer.Warn(result.Warnf(result.CodeRecord,
				"job %q did not pass in release %d (%s), and runs what an earlier release had.", job.ID, running.Number, job.Reason))
		default:
			observer.Warn(result.Warnf(result.CodeRecord, "job %q did not pass in release %d (%s), and has not passed since.", job.ID, running.Number, job.Reason))
		}
	}
}

// lookAtAll judges jobs as they are. isStatus is false where another command looks at those that it has no work for.
func (d *Deployer) lookAtAll(ctx context.Context, jobs []release.Job, isStatus bool) result.Result {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	runs, errs := make([]*jobRun, len(jobs)), make([]error, len(jobs))
	parallel.Each(len(jobs), d.Readers, func(i int) {
		runs[i] = d.newJobRun(jobs[i], jobs[i].Result())
		runs[i].result.OnlyLookedAt = isStatus
		errs[i] = lookAt(ctx, runs[i])
	})
	if findings := release.FindingsOf(jobs, errs); findings.Refused() {
		return refuse(ctx, runs, findings)
	}
	if slices.ContainsFunc(runs, func(r *jobRun) bool { return r.result.IsUnderWay }) {
		d.excuseJobsThatWait(runs)
	}
	res := result.Of(resultsOf(runs), false)
	if res.Status.HasPassed() {
		res.Status = result.Healthy
	}
	return withRunningRelease(res, d.record)
}

// excuseJobsThatWait is for a release with work under way. A new job that its run has yet to get to is then no failure.
func (d *Deployer) excuseJobsThatWait(runs []*jobRun) {
	latest := d.record.Latest()
	for _, r := range runs {
		if recorded, _ := latest.Job(r.job.Ref); latest.Status == result.Started && recorded.InDoubt && r.result.Reason == result.CodeNotFound {
			r.end(result.Done, "", "Release %d is under way, and has yet to deploy it.", latest.Number)
		}
	}
}

// lookAt ends a job's run with its drift, or else with its health.
func lookAt(ctx context.Context, r *jobRun) error {
	d := r.deployer
	live, err := r.planner().LiveJob(ctx, r.job)
	if err != nil {
		return err
	}
	recorded, isRecorded := d.record.Latest().Job(r.job.Ref)
	found, err := d.Name.driftOf(ctx, recorded, live)
	if err != nil {
		return err
	}
	r.nameVersion(live)
	switch {
	case found.exists():
		showDrift(ctx, r, recorded, found, live)
	case live == nil && isRecorded && recorded.RunsToAnEnd && recorded.Passed:
		r.result.Version = &recorded.Version
		r.end(result.Completed, "", "The job has completed, and Nomad has since garbage-collected it.")
	case live == nil:
		r.end(result.Failed, result.CodeNotFound, "Nomad has no such job in the namespace %q.", r.job.Ref.Namespace)
	default:
		return judgeLive(ctx, r, live)
	}
	return nil
}

func showDrift(ctx context.Context, r *jobRun, recorded record.Job, found drift, live *api.Job) {
	r.result.Drift = found.what
	r.end(result.Drifted, result.CodeDrift, "The job was %s by hand, outside %s.", found.what, r.deployer.Name.Store.Title())
	switch {
	case found.kept != nil:
		opts := r.diffOptions(r.hideSecretsAndCredentialsOf(ctx, found.kept, live))
		r.result.Plan = plan.WithDiffs(found.kept, live, opts, func(opts diff.Options) []string {
			return diff.Drift(found.kept, live, !recorded.OwnsResources, opts)
		})
	case live == nil:
		r.result.Plan = &result.Plan{Diff: []string{fmt.Sprintf("- job %q", r.job.Ref.ID)}}
	default:
		r.result.Plan = &result.Plan{Diff: []string{"- stop = false", "+ stop = true"}}
	}
	if live == nil || *live.Stop {
		r.note("To run the job again, deploy. To leave it so, remove its file from the release, and deploy with prune.")
		return
	}
	// If this cannot be read, the report only says less.
	if number, _ := r.deployer.releaseOfVersion(ctx, r.job.Ref, live); number > 0 && number != r.deployer.record.Running().Number {
		r.note("The job has the spec of release %d again. To record that, roll back with to-release %[1]d. A deploy would bring back what the files say.", number)
		return
	}
	r.note("To overwrite that change, deploy again. To keep it, edit the files to match, and deploy.")
}
