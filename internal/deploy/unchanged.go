package deploy

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
)

// examineUnchanged makes the run watch a live job that needs no register. It
// returns the smallest act that may mend that job, if it needs one.
func examineUnchanged(ctx context.Context, r *jobRun, p *jobPlan) (verdict.Repair, error) {
	r.fitTo(p)
	r.watchExisting(p.live)
	if jobspec.IsParent(p.live) {
		now, err := r.deployer.Cluster.Job(ctx, r.job.Ref)
		if err == nil && modifyIndexOf(now) != modifyIndexOf(p.live) {
			err = errStale
		}
		return verdict.NoRepair, err
	}
	outcome, err := r.watch.Look(ctx)
	if err == nil && restsOnACheck(outcome) {
		r.watch.ReportNewProblems(ctx)
		// One failed check is no reason to replace everything.
		err = poll.Pause(ctx, checkPause(p.live))
		if err == nil {
			r.watchExisting(p.live)
			outcome, err = r.watch.Look(ctx)
		}
	}
	if err != nil {
		return verdict.NoRepair, err
	}
	if modifyIndexOf(outcome.Snapshot.Job) != modifyIndexOf(p.live) {
		return verdict.NoRepair, errStale
	}
	if outcome.Repair != verdict.NoRepair {
		return outcome.Repair, nil
	}
	lacking, err := planner{deployer: r.deployer}.groupsLackingANode(ctx, p, outcome)
	if len(lacking) > 0 || p.waitsInVain(outcome) {
		return verdict.Evaluate, err
	}
	return verdict.NoRepair, err
}

// restsOnACheck reports whether a failing check is all that calls for a new rollout.
func restsOnACheck(outcome watch.Outcome) bool {
	failsCheck := len(outcome.Problems) > 0 && outcome.Problems[0].Kind == verdict.CheckFailing
	return outcome.Repair == verdict.NewRollout && !outcome.IsFinal() && failsCheck
}

// checkPause is long enough for each of a job's checks to run twice, within a bound.
func checkPause(job *api.Job) time.Duration {
	const bound = 30 * time.Second
	var longest time.Duration
	for _, group := range job.TaskGroups {
		for _, service := range jobspec.Services(group) {
			for _, check := range service.Checks {
				longest = max(longest, check.Interval)
			}
		}
	}
	return min(2*longest, bound)
}

// evaluate has the scheduler look at the job again. That makes no version, and leaves healthy allocations alone.
func evaluate(ctx context.Context, r *jobRun, repair verdict.Repair) error {
	evalID, err := r.deployer.Cluster.Evaluate(ctx, r.job.Ref, repair == verdict.Reschedule)
	r.result.Changed = r.result.Changed || cluster.MayHaveLanded(err)
	r.result.EvalID = cmp.Or(r.result.EvalID, evalID)
	return err
}

// foreseen returns what the verdict must know of the plan.
func (p *jobPlan) foreseen() (foreseen verdict.Foreseen) {
	if p.response == nil {
		return foreseen
	}
	isSysbatch := jobspec.Value(p.spec.Job.Type) == api.JobTypeSysbatch
	foreseen.LeavesOld = true
	for name, updates := range jobspec.Value(p.response.Annotations).DesiredTGUpdates {
		if isSysbatch && updates.InPlaceUpdate > 0 {
			foreseen.InPlaceGroups = append(foreseen.InPlaceGroups, name)
		}
		if updates.DestructiveUpdate > 0 {
			foreseen.LeavesOld = false
		}
	}
	return foreseen
}
