package deploy

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Rollback reverts jobs, and ends as a deploy does. If to is nil, each goes to its
// last good release, which package rollback picks.
func (d *Deployer) Rollback(ctx context.Context, jobs []release.Job, to *uint64) result.Result {
	var goingBack atomic.Int32
	var warnOnce sync.Once
	prepare := func(ctx context.Context, r *jobRun, live *api.Job) (step, error) {
		back, err := prepareRollback(ctx, r, live, to)
		if err != nil {
			return nil, err
		}
		if d.IsDryRun {
			return func(ctx context.Context) error {
				showRollback(ctx, r, live, back)
				return nil
			}, nil
		}
		if back == nil {
			return func(ctx context.Context) error {
				stayAt(ctx, r, live, to)
				// Beside jobs that go back, one that had nothing to do ends as the others of that kind do.
				if goingBack.Load() > 0 && r.result.Status.OK() && !r.result.Changed {
					r.result.Status = result.Done
				}
				return nil
			}, nil
		}
		goingBack.Add(1)
		r.goesBackToVersion = back.old
		return func(ctx context.Context) error {
			warnOnce.Do(func() { warnOfMix(d.Observer, int(goingBack.Load())) })
			return rollBack(ctx, *back)
		}, nil
	}
	return d.perform(ctx, jobs, action{order: release.NeededBy, prepare: prepare, laterWrites: writesAfterRollback, effect: makesRelease})
}

func warnOfMix(observer result.Observer, jobs int) {
	if jobs > 1 {
		observer.Warn(result.Warnf(result.CodeMixedRollback,
			"each of %d jobs goes back to its own last good release, also if the last deploy did not change it. "+
				"Those may never have run together. To take back one job alone, pick it with job-id.", jobs))
	}
}

// prepareRollback returns nil if the job is where the rollback would take it.
func prepareRollback(ctx context.Context, r *jobRun, live *api.Job, to *uint64) (*reversion, error) {
	if live == nil && (r.result.Type == api.JobTypeBatch || r.result.Type == api.JobTypeSysbatch) {
		// Nomad forgets a batch job some time after it has finished.
		return nil, nothingToDo{cluster.NoSuchJob(r.job.Ref)}
	}
	if live == nil {
		return nil, cluster.NoSuchJob(r.job.Ref)
	}
	if jobspec.RunsToAnEnd(live) {
		return nil, nothingToDo{result.Refusef(result.CodeInput,
			"job %q is a %s job, whose old version would run again. If that is meant, deploy its old file.", *live.ID, *live.Type)}
	}
	past, err := historyOf(ctx, r.deployer.Cluster, r.job.Ref)
	if err != nil {
		return nil, err
	}
	if jobspec.ModifyIndexOf(past.Live().Newest()) != jobspec.ModifyIndexOf(live) {
		return nil, result.Refusef(result.CodeSuperseded, "someone else is changing job %q. Run this again when that has ended.", *live.ID)
	}
	var old *api.Job
	if to != nil {
		old, err = past.Version(*to)
	} else {
		if stays, err := isAlreadyBack(ctx, r, past); stays || err != nil {
			return nil, err
		}
		old, err = past.LastGood()
	}
	if err != nil {
		return nil, nothingToDo{err}
	}
	if to == nil && past.LiveWasLiveBefore(*old.Version) {
		r.deployer.Observer.Warn(result.Warnf(result.CodeRollbackReturns,
			"%s goes to version %d, which someone had left for the older release that is live now. If that version is bad, set to-version.",
			*live.ID, *old.Version))
	}
	if before := past.Live().StableAtOtherCounts(); to == nil && before != nil {
		r.deployer.Observer.Event(result.Event{Job: *live.ID, Text: fmt.Sprintf(
			"passing over version %d, which is the live release at other counts; to-version can name it", *before.Version)})
	}
	rules := preserve.RulesOf(r.job)
	rules.SkipsOldPauses = to == nil
	back, err := newReversion(ctx, r, past, old, rules)
	if err != nil || back.changesNothing() {
		return nil, err
	}
	if err := back.refuseToStopHealthy(ctx); err != nil {
		return nil, err
	}
	return &back, back.refuseIfGone(ctx)
}

// isAlreadyBack reports whether the live release is the way back from a bad one.
//
// Deployments can settle what the versions leave in doubt. If the last version of the release before
// the live one has had a successful deployment, it was stable, and a rollback has taken that mark.
func isAlreadyBack(ctx context.Context, r *jobRun, past rollback.History) (bool, error) {
	left := past.PerhapsRolledBack()
	if left == nil {
		return past.LiveIsRollback(), nil
	}
	snapshot, _, err := r.deployer.Cluster.Snapshot(ctx, r.job.Ref)
	if err != nil {
		return false, err
	}
	hasLostItsMark := func(version *api.Job) bool {
		deployment := verdict.DeploymentOf(snapshot.Deployments, *version.CreateIndex, *version.Version)
		return !*version.Stable && deployment != nil && deployment.Status == api.DeploymentStatusSuccessful
	}
	// The job is read after its deployments, so that one which has only just succeeded has left its mark.
	live, err := r.deployer.Cluster.Job(ctx, r.job.Ref)
	if err != nil || live == nil || !hasLostItsMark(left) {
		return false, err
	}
	if hasLostItsMark(live) {
		// It may be a rollback whose tasks have died since, or a new release that has failed its checks.
		return false, nothingToDo{past.RefuseToGuess()}
	}
	return true, nil
}

// showRollback ends a job's run with what a rollback would do to it. back is nil if the job would stay.
func showRollback(ctx context.Context, r *jobRun, live *api.Job, back *reversion) {
	r.nameVersion(live)
	if back == nil {
		r.end(result.Planned, "", "Version %d is where a rollback would go, so it would stay.", *live.Version)
		return
	}
	ctx, cancel := r.deployer.withDeadline(ctx)
	defer cancel()
	r.result.Changed, r.result.Plan = true, back.describe(ctx)
	r.end(result.Planned, "", "A rollback would take it from version %d to a copy of version %d.", *live.Version, *back.old.Version)
}

func rollBack(ctx context.Context, back reversion) error {
	r := back.run
	bounded, cancel := r.deployer.withDeadline(ctx)
	defer cancel()
	event := result.Event{Job: r.job.Ref.ID, Text: fmt.Sprintf("rolling back to version %d", *back.old.Version)}
	r.result.Plan = back.describe(bounded)
	if lines := jobspec.Value(r.result.Plan).Diff; len(lines) > 0 {
		event.Evidence = []result.Evidence{{Title: "changes", Lines: lines}}
	}
	r.deployer.Observer.Event(event)
	if err := back.apply(bounded); err != nil {
		return err
	}
	r.left = back.live
	if r.madeVersion != nil && back.keepsCounts {
		r.note("Version %d is a copy of version %d, with the live counts.", *r.madeVersion, *back.old.Version)
	} else if r.madeVersion != nil {
		r.note("Version %d is a copy of version %d.", *r.madeVersion, *back.old.Version)
	}
	awaitRollback(ctx, r, back.old)
	r.result.RolledBack = r.madeVersion != nil && r.result.Status == result.Healthy
	return nil
}

// stayAt judges a job that needs no rollback. An earlier run may have begun one, and been killed.
func stayAt(ctx context.Context, r *jobRun, live *api.Job, to *uint64) {
	if to == nil {
		r.note("Version %d is already the way back, so it stays. To go further back, set to-version.", *live.Version)
	} else {
		advice := " To restore the counts too, set preserve-counts to false."
		if r.job.Options.PreserveCounts == "false" {
			advice = ""
		}
		r.note("Version %d is the same release as version %d, so it stays.%s", *live.Version, *to, advice)
	}
	r.watchUnplanned(live)
	awaitRollback(ctx, r, live)
}

func awaitRollback(ctx context.Context, r *jobRun, job *api.Job) {
	if jobspec.IsParent(job) || !r.job.Options.Wait {
		r.end(result.Registered, "", "Version %d is registered.", *r.result.Version)
		return
	}
	// Canaries of a version that has been live need nobody's approval.
	r.promotes = true
	r.conclude(ctx)
}
