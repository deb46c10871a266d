package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkLaterReleases refuses a run of a whole name that would undo a later run's release. The jobs' own
// receipts do not show that where the later run has added a job, has pruned one, or has found one unchanged.
func (d *Deployer) checkLaterReleases(planned *releasePlan, r CheckedRelease) result.Findings {
	i := slices.IndexFunc(d.record.Releases, func(release record.Release) bool { return release.LastRun().IsLaterThan(d.Origin.Run) })
	if i < 0 || d.Name.JobID != "" || r.isWayBack {
		return nil
	}
	later := d.record.Releases[i]
	changesAJob := slices.ContainsFunc(planned.rollouts, func(o *rollout) bool {
		recorded, isRecorded := later.Job(o.plan.Job.Ref)
		starts := o.plan.Live == nil || *o.plan.Live.Stop
		return starts || !o.plan.Unchanged && isRecorded && !recorded.Orphan
	})
	dropsAJob := d.Name.Prune && slices.ContainsFunc(d.record.Latest().LastingMembers(), func(member record.Job) bool {
		isOfRun := slices.ContainsFunc(r.Jobs, func(job preflight.Job) bool { return job.Ref == member.Ref() })
		return !isOfRun && !slices.Contains(r.LeftOut.Jobs, member.Ref())
	})
	if !changesAJob && !dropsAJob {
		return nil
	}
	finding := d.planner().OlderRun(fmt.Sprintf("release %d", later.Number), later.LastRun(), later.Commit)
	return d.Name.Options.Weigh(result.Findings{finding})
}

// refuseLaterRunsCanaries keeps a run from promoting what a later one has deployed. Its approval was not for that.
func refuseLaterRunsCanaries(ctx context.Context, r *jobRun, live *api.Job) error {
	ours := r.deployer.Origin.Run
	if ours.ID == 0 {
		return nil
	}
	found, err := r.planner().ReceiptOf(ctx, r.job.Ref, live)
	return cmp.Or(err, checkCanariesRun(r.job.Ref, jobspec.Value(found).Run, ours))
}

func checkCanariesRun(job jobspec.Ref, theirs, ours receipt.Run) error {
	if !theirs.IsLaterThan(ours) {
		return nil
	}
	return result.Refusef(result.CodeOlderRun,
		"the canaries of job %q are those of run %d of this workflow, which is later than this run, %d. Promote them from that run.",
		job.ID, theirs.ID, ours.ID)
}
