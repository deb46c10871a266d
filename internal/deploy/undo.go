package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// releaseUndo takes a failed release back.
type releaseUndo struct{ deployer *Deployer }

// undoRelease reverts the jobs that succeeded in a release that failed, if they ask
// for that. Those that failed have had their own recovery. neededBy gives the order.
func (u releaseUndo) undoRelease(ctx context.Context, rollouts []*rollout, neededBy [][]int) {
	// If only what was healthy before has failed, that stays, and so does what an interrupted run has deployed beside it.
	hasARolloutFailed := slices.ContainsFunc(rollouts, func(o *rollout) bool {
		r := o.run
		return !r.result.Status.OK() && (r.madeVersion != nil || o.hasJoined || r.result.RolledBack)
	})
	parallel.InOrder(u.deployer.Parallel, neededBy, func(i int) {
		o, r := rollouts[i], rollouts[i].run
		switch {
		case !r.result.Status.OK() || !r.job.Options.Rollback || ctx.Err() != nil:
		case r.madeVersion != nil:
			u.undoJob(ctx, r, o.plan, *r.firstVersion)
		case o.hasJoined:
			u.undoJob(ctx, r, o.plan, *o.plan.Live.Version)
		case hasARolloutFailed && u.wasWrittenByInterruptedRun(o.plan):
			u.undoInterrupted(ctx, r, o.plan)
		default:
			r.note("It was not rolled back: it was at this release before the run.")
		}
	})
}

// wasWrittenByInterruptedRun reports whether a job's live version belongs to the named release that this run has taken up.
func (u releaseUndo) wasWrittenByInterruptedRun(p *plan.Plan) bool {
	d := u.deployer
	if d.Name == nil || p.Live == nil {
		return false
	}
	before, _ := d.record.BeforeInterrupted(d.Origin.Commit).Job(p.Job.Ref)
	now, _ := d.record.Latest().Job(p.Job.Ref)
	mayHaveChanged := now.InDoubt || now.Spec != before.Spec
	return before.HasSpec() && mayHaveChanged && before.ModifyIndex != jobspec.ModifyIndexOf(p.Live)
}

// undoInterrupted takes back what an interrupted run has rolled out. The job may have been scaled before or since.
func (u releaseUndo) undoInterrupted(ctx context.Context, r *jobRun, p *plan.Plan) {
	d := u.deployer
	bounded, cancel := d.withDeadline(ctx)
	defer cancel()
	past, err := historyOf(bounded, d.Cluster, r.job.Ref)
	if err != nil {
		r.note("It was not rolled back: %v", err)
		return
	}
	before, _ := d.record.BeforeInterrupted(d.Origin.Commit).Job(p.Job.Ref)
	first := max(*past.Live().Oldest().Version, before.Version+1)
	u.undoJob(ctx, r, p, min(first, *p.Live.Version))
}

// undoJob takes back the rollout that began with a version.
func (u releaseUndo) undoJob(ctx context.Context, r *jobRun, p *plan.Plan, version uint64) {
	d := u.deployer
	was := p.Live
	switch {
	case jobspec.RunsToAnEnd(p.Spec.Job):
		r.note("It was not rolled back: it has run to its end, and what it did cannot be undone.")
		return
	case was == nil || *was.Stop:
		r.note("It was not rolled back: it did not run before, and is left running.")
		return
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	past, err := historyOf(ctx, d.Cluster, r.job.Ref)
	undo := recovery{deployer: d, run: r}
	switch {
	case err != nil:
		r.note("It was not rolled back: %v", err)
		return
	case *past.Live().Oldest().Version > version:
		r.note("It was not rolled back: someone else has changed the job since.")
		return
	case jobspec.IsParent(was):
		undoParent(ctx, r, past, was)
		return
	case undo.beforeOwnCountEdit(past) != nil:
	case past.Live().WasHealthyBefore(version):
		r.note("It was not rolled back: it was only restarted.")
		return
	case past.LiveIsRollback():
		r.note("It was not rolled back: this release is itself the way back from a bad one.")
		return
	}
	_, hasBegun := undo.rollBack(ctx, past)
	if hasBegun {
		r.end(result.Failed, result.CodeRolledBack, "Version %d had passed, and was taken back because the release failed.", *r.result.Version)
		r.result.Endpoints = nil
	}
}

// undoParent takes a periodic or parameterized job back to what it was, so that no further child starts from the failed release.
func undoParent(ctx context.Context, r *jobRun, past rollback.History, was *api.Job) {
	var err error
	if r.madeVersion == nil {
		// An interrupted run has registered the live version.
		was, err = past.LastGood()
	}
	back := r.deployer.newJobRun(r.job, r.job.Result())
	var write reversion
	if err == nil {
		write, err = newReversion(ctx, back, past, was, preserve.KeepNothing())
	}
	if err == nil {
		err = write.apply(ctx)
	}
	if err != nil {
		r.note("It was not rolled back: %v", err)
		return
	}
	r.result.RolledBack, r.result.NextLaunch = true, nil
	r.end(result.Failed, result.CodeRolledBack, "Version %d was registered, and was taken back because the release failed.", *r.result.Version)
	r.note("Version %d is in force again, as version %d. Children that have started carry on.", *was.Version, *back.result.Version)
}
