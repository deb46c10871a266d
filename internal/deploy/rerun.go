package deploy

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// rerunAfterNeeds has a batch job run again if a job that it needs changes in this run, or has changed since it last ran.
// The second case is that of a run which was killed between the two, or of a job that was deployed alone.
func (d *Deployer) rerunAfterNeeds(ctx context.Context, planned *releasePlan) result.Findings {
	byRef := map[jobspec.Ref]*rollout{}
	// A job is listed after those that it needs.
	for _, o := range planned.rollouts {
		job := o.plan.Job
		byRef[job.Ref] = o
		if !o.plan.Unchanged || job.Once || job.Options.Force || !jobspec.RunsToAnEnd(o.plan.Live) {
			continue
		}
		for _, need := range job.Needs {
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
	if !p.Unchanged || needed.run.runsAgainFor != "" {
		return true, nil
	}
	if *p.Live.SubmitTime < *lastRun.SubmitTime {
		return false, nil
	}
	past, err := d.planner().HistoryOf(ctx, p.Job.Ref)
	return err == nil && past.WasDeployedAfter(*lastRun.SubmitTime), err
}
