package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Status says whether jobs are healthy now, and writes nothing. With a name it looks at the record's jobs.
func (d *Deployer) Status(ctx context.Context, jobs []release.Job) result.Result {
	if d.Name == nil {
		return d.statusOf(ctx, jobs)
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
		return d.statusOf(ctx, jobs)
	}
	for _, job := range latest.Jobs {
		if job.Orphan {
			d.Observer.Warn(result.Warnf(result.CodeOrphan, "job %q is no longer a part of the release, and was left running. To stop it, deploy with prune.", job.ID))
		}
	}
	recorded := d.Name.jobsOf(latest.Jobs, latest.Members())
	if len(recorded) == 0 {
		stopped := result.Errorf(result.CodeStopped, "release %d has stopped every job of this name. To run them again, deploy their files.", latest.Number)
		return result.Result{Schema: result.Schema, Status: result.Failed, Reason: stopped.Code, Findings: result.Findings{stopped}}
	}
	return d.statusOf(ctx, recorded)
}

// warnOfUnfinished names the jobs that keep the running release from being all that its commit says.
func warnOfUnfinished(observer result.Observer, running record.Release) {
	for _, job := range running.Members() {
		switch {
		case running.IsGood() && job.Reason == result.CodeVerifyFailed:
			observer.Warn(result.Warnf(result.CodeRecord,
				"job %q failed its probes or queries when they were last made. To make them again, deploy it again.", job.ID))
		case running.IsGood(), job.InDoubt, job.Reason == "":
		case job.Passed:
			observer.Warn(result.Warnf(result.CodeRecord,
				"job %q did not pass in release %d (%s), and runs what an earlier release had.", job.ID, running.Number, job.Reason))
		default:
			observer.Warn(result.Warnf(result.CodeRecord, "job %q did not pass in release %d (%s), and has not passed since.", job.ID, running.Number, job.Reason))
		}
	}
}

func (d *Deployer) statusOf(ctx context.Context, jobs []release.Job) result.Result {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	runs, errs := make([]*jobRun, len(jobs)), make([]error, len(jobs))
	parallel.Each(len(jobs), d.Readers, func(i int) {
		runs[i] = d.newJobRun(jobs[i], jobs[i].Result())
		runs[i].result.OnlyLookedAt = true
		errs[i] = lookAt(ctx, runs[i])
	})
	if findings := release.FindingsOf(jobs, errs); findings.Refused() {
		return refuse(ctx, runs, findings)
	}
	res := result.Of(resultsOf(runs), false)
	if res.Status.HasPassed() {
		res.Status = result.Healthy
	}
	res.Release = describeRelease(d.record, d.record.Running())
	return res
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
		r.end(result.Completed, "", "It has completed, and Nomad has forgotten it since.")
	case live == nil:
		r.end(result.Failed, result.CodeNotFound, "Nomad has no such job in the namespace %q.", r.job.Ref.Namespace)
	default:
		return judgeLive(ctx, r, live)
	}
	return nil
}

// judgeLive ends a job's run with the health of its live version.
func judgeLive(ctx context.Context, r *jobRun, live *api.Job) error {
	recorded, _ := r.deployer.record.Latest().Job(r.job.Ref)
	switch {
	case recorded.RanEarlier && !recorded.InDoubt:
		r.end(result.Completed, "", "Its spec has completed in an earlier run.")
	case *live.Stop:
		r.end(result.Failed, result.CodeStopped, "Version %d is stopped.", *live.Version)
	case recorded.Reason == result.CodeVerifyFailed && !recorded.Passed && !recorded.InDoubt:
		r.end(result.Failed, recorded.Reason, "Version %d has failed its probes or queries, and has not passed them since.", *live.Version)
	case jobspec.RunsOnSchedule(live):
		r.end(result.Scheduled, "", "Version %d is registered.", *live.Version)
	case jobspec.IsParent(live):
		r.end(result.Registered, "", "Version %d waits for a dispatch.", *live.Version)
	default:
		return judgeNow(ctx, r, live)
	}
	return nil
}

func showDrift(ctx context.Context, r *jobRun, recorded record.Job, found drift, live *api.Job) {
	r.end(result.Drifted, result.CodeDrift, "It was %s outside this name.", found.what)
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
	r.note("To undo that, deploy again. To keep it, change the files to match, and deploy.")
}

func judgeNow(ctx context.Context, r *jobRun, live *api.Job) error {
	r.watchExisting(live)
	isAtWork := func(outcome watch.Outcome) bool {
		return !jobspec.RunsForever(live) && len(outcome.Problems) == 0 && slices.ContainsFunc(outcome.Allocs, verdict.IsRunning)
	}
	outcome, err := r.watch.LookPatiently(ctx, func(outcome watch.Outcome) bool { return !isAtWork(outcome) })
	if err != nil {
		return err
	}
	r.recordIDs(outcome)
	var lacking []string
	runsNowhere := !outcome.IsFinal() && len(outcome.Allocs) == 0
	if outcome.Status == result.Healthy || runsNowhere {
		lacking, err = planForLackingGroups(ctx, r, outcome)
	}
	switch {
	case err != nil:
		return err
	case len(lacking) > 0:
		r.end(result.Failed, result.CodeUnhealthy, "Group %q has no allocation on a node that suits it.", lacking[0])
		r.note("Nomad does not replace a system job's allocation that was stopped. To have it placed, deploy again.")
		return nil
	case outcome.Status.OK():
		r.end(outcome.Status, "", "%s", outcome.Message)
		for _, warning := range outcome.Warnings {
			r.deployer.Observer.Warn(warning.At(r.result.Place))
		}
		return nil
	case isAtWork(outcome) && !outcome.IsFinal():
		r.end(result.Healthy, "", "Version %d is still at work: %s.", *live.Version, outcome.Message)
		return nil
	}
	reason := result.CodeUnhealthy
	if len(outcome.Problems) > 0 {
		reason = outcome.Problems[0].Reason
	}
	r.end(result.Failed, cmp.Or(outcome.Reason, reason), "Version %d is not healthy now: %s.", *live.Version, strings.TrimSuffix(outcome.Message, "."))
	r.hideSecretsAndCredentialsOf(ctx, live)
	r.explain(ctx, outcome)
	noteServing(r, outcome)
	return nil
}
