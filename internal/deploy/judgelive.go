package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// judgeLive ends a job's run with the health of its live version. That is green only for what has been seen to be well, or to be under way.
func judgeLive(ctx context.Context, r *jobRun, live *api.Job) error {
	d := r.deployer
	r.noteImages(ctx, live)
	if r.result.Build = r.buildWith("", live); r.result.OnlyLookedAt && d.Name == nil {
		r.noteOrigin(ctx, live)
	}
	recorded, _ := d.record.Latest().Job(r.job.Ref)
	// After a release that was taken back, the reason is about a version that is gone.
	running, _ := d.record.Running().Job(r.job.Ref)
	hasFailedChecks := running.Reason == result.CodeVerifyFailed && (!running.Passed || d.record.Running().IsGood())
	switch {
	case recorded.RanEarlier && !recorded.InDoubt:
		r.end(result.Completed, "", "The job has already completed with this spec, in an earlier run.")
	case *live.Stop:
		r.end(result.Failed, result.CodeStopped, "Version %d is stopped.", *live.Version)
	case hasFailedChecks && !recorded.InDoubt:
		r.end(result.Failed, result.CodeVerifyFailed, "Version %d has failed its checks, and has not passed them since. To repeat the checks, deploy the job again.", *live.Version)
		r.watchExisting(live)
		outcome, err := r.watch.Look(ctx)
		noteServing(ctx, r, outcome)
		return err
	case jobspec.RunsOnSchedule(live):
		r.end(result.Scheduled, "", "Version %d is registered.", *live.Version)
		return judgeLastLaunch(ctx, r, live)
	case jobspec.IsParent(live):
		r.end(result.Registered, "", "Version %d waits for a dispatch.", *live.Version)
	default:
		return judgeNow(ctx, r, live)
	}
	return nil
}

// judgeLastLaunch ends a periodic job as failed if the last child of its live version has. Nomad forgets a child some hours after its end.
func judgeLastLaunch(ctx context.Context, r *jobRun, live *api.Job) error {
	d := r.deployer
	launches, err := d.Cluster.Launches(ctx, r.job.Ref)
	if err != nil || len(launches) == 0 || !r.result.OnlyLookedAt {
		return err
	}
	last := slices.MaxFunc(launches, func(a, b *api.Evaluation) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
	if last.CreateIndex < *live.JobModifyIndex {
		return nil
	}
	job := r.job
	job.Ref.ID = last.JobID
	child, err := d.Cluster.Job(ctx, job.Ref)
	if err != nil || child == nil || *child.Stop {
		return err
	}
	look := d.newJobRun(job, job.Result())
	look.watchExisting(child)
	outcome, err := look.watch.LookPatiently(ctx, func(watch.Outcome) bool { return jobspec.HasEnded(child) })
	if err == nil && outcome.Status == result.Failed {
		r.hideSecretsAndCredentialsOf(ctx, live)
		r.end(result.Failed, outcome.Reason, "Its last launch, %s, has failed.", last.JobID)
		r.result.Causes = look.watch.Causes(ctx, true)
	}
	return err
}

func judgeNow(ctx context.Context, r *jobRun, live *api.Job) error {
	r.watchSubject(watch.Subject{Version: live, Existing: true, IsJustRead: r.result.OnlyLookedAt})
	isUnderWay := func(outcome watch.Outcome) bool {
		isWrong := func(p verdict.Problem) bool { return p.Timing == verdict.AtOnce }
		isStarted := slices.ContainsFunc(outcome.Allocs, func(a *api.AllocationListStub) bool { return !verdict.IsOver(a) })
		isAtWork := verdict.IsUnderWay(outcome.Deployment) || !jobspec.RunsForever(live) && isStarted
		return isAtWork && !outcome.IsFinal() && !slices.ContainsFunc(outcome.Problems, isWrong)
	}
	// What is normal at a start, such as a failing check, gets a moment to end.
	outcome, err := r.watch.LookPatiently(ctx, func(outcome watch.Outcome) bool { return !isUnderWay(outcome) || len(outcome.Problems) > 0 })
	if err != nil {
		return err
	}
	r.recordIDs(outcome)
	r.countServing(outcome)
	if runsNowhere := !outcome.IsFinal() && len(outcome.Allocs) == 0; outcome.Status == result.Healthy || runsNowhere {
		if hasEnded, err := judgeCoverage(ctx, r, outcome); hasEnded || err != nil {
			return err
		}
	}
	switch {
	case outcome.Status.OK():
		return judgeWhatHasPassed(ctx, r, outcome)
	case outcome.Status == result.Unknown:
		r.end(outcome.Status, outcome.Reason, "%s", outcome.Message)
		return nil
	case isUnderWay(outcome):
		r.result.IsUnderWay = true
		r.nameServingBuilds(ctx, outcome)
		r.end(result.Healthy, "", "Version %d is still under way: %s.", *live.Version, outcome.Message)
		return nil
	}
	reason := result.CodeUnhealthy
	if len(outcome.Problems) > 0 {
		reason = outcome.Problems[0].Reason
	}
	r.end(result.Failed, cmp.Or(outcome.Reason, reason), "Version %d is not healthy now: %s.", *live.Version, strings.TrimSuffix(outcome.Message, "."))
	r.hideSecretsAndCredentialsOf(ctx, live)
	r.explain(ctx, outcome)
	noteServing(ctx, r, outcome)
	return nil
}

// mustHaveSeenAll reports whether what could not be seen keeps the job from being green. Other commands than status have done their work all the same.
func (r *jobRun) mustHaveSeenAll() bool { return r.result.OnlyLookedAt && !r.rules.AllowsUnseen }

// judgeCoverage ends the run of a system job that lacks a node, or may lack one.
func judgeCoverage(ctx context.Context, r *jobRun, outcome watch.Outcome) (hasEnded bool, _ error) {
	lacking, isUnseen, err := planForLackingGroups(ctx, r, outcome)
	switch {
	case len(lacking) > 0:
		r.end(result.Failed, result.CodeUnhealthy, "Group %q has no allocation on a node that suits it.", lacking[0])
		r.note("Nomad does not replace a system job's allocation that was stopped. To have Nomad place a new allocation, deploy again.")
	case isUnseen && r.mustHaveSeenAll():
		r.end(result.Unknown, result.CodeChecksUnseen, "The token may not plan this system job. Give it plan-job or submit-job, or set allow to checks-unseen.")
	default:
		return false, err
	}
	return true, nil
}

// judgeWhatHasPassed ends the run of a job whose allocations are well, by what they do not show.
func judgeWhatHasPassed(ctx context.Context, r *jobRun, outcome watch.Outcome) error {
	live := outcome.Job
	hasIdleGroup := slices.ContainsFunc(live.TaskGroups, func(group *api.TaskGroup) bool { return *group.Count == 0 })
	// While a named run is at work, its rollout counts as under way until the checks have ended.
	isUnmarked := outcome.Status == result.Healthy && !*live.Stable && !jobspec.IsScaledToZero(live) && r.deployer.record.Latest().Status != result.Started
	mayLackChecks := isUnmarked || outcome.Status == result.AwaitingPromotion && !haveCanariesPassed(outcome.Deployment)
	// With no record, the mark of a version that someone has scaled may stand for no checks.
	mayBeMarkedUnchecked := r.deployer.Name == nil && outcome.Status == result.Healthy
	if r.result.OnlyLookedAt && jobspec.RunsForever(live) && (hasIdleGroup || mayLackChecks || mayBeMarkedUnchecked) {
		past, err := r.planner().HistoryOf(ctx, r.job.Ref)
		if err != nil {
			return err
		}
		if group := past.PausedGroup(); group != "" {
			r.end(result.Failed, result.CodeStopped, "Someone has scaled group %q to 0, so nothing of it runs. To start it, scale it up, or deploy again.", group)
			return nil
		}
		release := past.LiveRelease()
		lacksChecks := mayLackChecks && !release.IsGood && jobspec.Value(release.Receipt).HasChecks
		if lacksChecks || mayBeMarkedUnchecked && release.MayHaveFailedChecks {
			endWithoutPassedChecks(r, outcome)
			noteServing(ctx, r, outcome)
			return nil
		}
	}
	r.end(outcome.Status, "", "%s", outcome.Message)
	for _, warning := range outcome.Warnings {
		if warning.Code == result.CodeChecksUnseen && r.mustHaveSeenAll() {
			r.end(result.Unknown, warning.Code, "The job's tasks run, but not all of their health checks could be read. To pass without them, set allow to checks-unseen.")
		}
		r.deployer.Observer.Warn(warning.At(r.result.Place))
	}
	return nil
}

// endWithoutPassedChecks ends the run of a version for which no pass of its deploy's checks is on record.
func endWithoutPassedChecks(r *jobRun, outcome watch.Outcome) {
	version := *outcome.Job.Version
	recorded, _ := r.deployer.record.Latest().Job(r.job.Ref)
	switch {
	case outcome.Status == result.AwaitingPromotion:
		// A failed check would have failed the deployment. That still waits, so no check has failed.
		r.end(result.Unknown, result.CodeVerifyInconclusive,
			"The canaries of version %d run, but have not passed the checks of their deploy: those are still running, were inconclusive, or wait for the whole rollout. "+
				"If no deploy is in progress, run promote with the same checks.", version)
	case recorded.Reason == result.CodeVerifyInconclusive:
		r.end(result.Unknown, recorded.Reason, "Version %d runs, but its checks were inconclusive. To repeat them, deploy the job again.", version)
	case *outcome.Job.Stable:
		r.end(result.Unknown, result.CodeVerifyInconclusive,
			"Version %d runs, but was scaled or tuned before it had passed its checks. It may have passed them since, or have failed them. "+
				"To settle that, deploy the job with force.", version)
	default:
		r.end(result.Failed, result.CodeVerifyFailed,
			"Version %d runs, but it has not passed the checks of its deploy: they have failed, were inconclusive, or are still running. "+
				"If no deploy is in progress, deploy the job again.", version)
	}
}
