package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/volume"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// rerunAfterNeeds has a batch job run again if a job that it needs changes in this run, or has changed since it last ran.
// The second case is that of a run which was killed between the two, or of a job that was deployed alone.
func (d *Deployer) rerunAfterNeeds(ctx context.Context, planned *releasePlan) result.Findings {
	byRef := map[jobspec.Ref]*rollout{}
	for _, o := range planned.rollouts {
		byRef[o.plan.Job.Ref] = o
	}
	// To wait for the plugin of a volume is no reason to run again.
	isPlugin := func(ref jobspec.Ref) bool {
		return slices.ContainsFunc(planned.volumes, func(v volume.Plan) bool { return v.PluginJob != nil && *v.PluginJob == ref })
	}
	// A job is listed after the others that it needs.
	for _, o := range planned.rollouts {
		job := o.plan.Job
		if !o.plan.Unchanged || job.Once || job.Options.Force || !jobspec.RunsToAnEnd(o.plan.Live) {
			continue
		}
		for _, need := range slices.DeleteFunc(slices.Clone(job.Needs), isPlugin) {
			hasChanged, err := d.hasChangedSince(ctx, byRef[need], o.plan.Live)
			if err != nil {
				return result.Findings{result.FindingOf(err, job.Place())}
			}
			if hasChanged {
				o.run.runsAgainFor = need.ID
			}
		}
	}
	return nil
}

func (d *Deployer) hasChangedSince(ctx context.Context, needed *rollout, lastRun *api.Job) (bool, error) {
	p := needed.plan
	if needed.run.runsAgainFor != "" || !p.Unchanged && !d.onlyUndoesScaling(ctx, p) {
		return true, nil
	}
	if *p.Live.SubmitTime < *lastRun.SubmitTime {
		return false, nil
	}
	past, err := d.planner().HistoryOf(ctx, p.Job.Ref)
	return err == nil && past.WasDeployedAfter(*lastRun.SubmitTime), err
}

// onlyUndoesScaling reports whether a plan brings back the counts of a file that has not changed.
func (d *Deployer) onlyUndoesScaling(ctx context.Context, p *plan.Plan) bool {
	if p.Live == nil || *p.Live.Stop || p.Job.Options.Force {
		return false
	}
	ofLive, _ := d.planner().ReceiptOf(ctx, p.Job.Ref, p.Live)
	return ofLive != nil && ofLive.Version < *p.Live.Version && ofLive.Digest == p.Digest() && diff.IsRelease(p.Spec.Job, p.Live, nil)
}
