package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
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
	if err != nil {
		return verdict.NoRepair, err
	}
	if modifyIndexOf(outcome.Snapshot.Job) != modifyIndexOf(p.live) {
		return verdict.NoRepair, errStale
	}
	// A system job's snapshot does not show which nodes should have an allocation.
	isSchedulerDone := !isUnderWay(outcome.Deployment) && !slices.ContainsFunc(outcome.Snapshot.Evals, verdict.IsDue)
	if outcome.Repair == verdict.NoRepair && isSchedulerDone && p.lacksANode(outcome.Allocs) {
		return verdict.Evaluate, nil
	}
	return outcome.Repair, nil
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
