package deploy

import (
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Promote promotes canaries once they are healthy, and ends as a deploy does.
func (d *Deployer) Promote(ctx context.Context, jobs []release.Job) result.Result {
	return d.perform(ctx, jobs, action{order: release.NeedsOf, prepare: preparePromotion})
}

func preparePromotion(ctx context.Context, r *jobRun, live *api.Job) (step, error) {
	ref := r.job.Ref
	if live == nil && r.result.Type == api.JobTypeBatch {
		// Nomad forgets a batch job some time after it has finished.
		return nil, nothingToDo{cluster.NoSuchJob(ref)}
	}
	if live == nil {
		return nil, cluster.NoSuchJob(ref)
	}
	snapshot, _, err := r.deployer.Cluster.Snapshot(ctx, ref)
	if err != nil {
		return nil, err
	}
	hasCanaries := false
	for _, d := range snapshot.Deployments {
		if d.JobCreateIndex != *live.CreateIndex {
			continue
		}
		// The version that auto_revert made is healthy, but it is not what was approved.
		revertedTo := verdict.RevertedTo(d)
		if revertedTo != nil && d.JobVersion+1 == *live.Version {
			return nil, result.Refusef(result.CodeSuperseded,
				"version %d of job %q has failed, and auto_revert has brought back version %d. Deploy again.", d.JobVersion, ref.ID, *revertedTo)
		}
		if d.JobVersion == *live.Version && wantsCanaries(d) {
			hasCanaries = true
		}
	}
	if !hasCanaries {
		return nil, nothingToDo{result.Refusef(result.CodeInput,
			"version %d of job %q has no canaries to promote. A first deploy and an update in place have none.", *live.Version, ref.ID)}
	}
	return func(ctx context.Context) error {
		r.watchExisting(live, snapshot.Allocs)
		r.promotes = true
		r.conclude(ctx)
		return nil
	}, nil
}

func wantsCanaries(d *api.Deployment) bool {
	for _, group := range d.TaskGroups {
		if group.DesiredCanaries > 0 {
			return true
		}
	}
	return false
}

// promoteCanaries makes one request, and gives Nomad a moment to act on it.
func promoteCanaries(ctx context.Context, r *jobRun, deploymentID string) error {
	err := r.deployer.Cluster.Promote(ctx, r.job.Ref, deploymentID)
	r.result.Changed = r.result.Changed || cluster.MayHaveLanded(err)
	// If Nomad refuses, the deployment has moved on, and the next look shows where.
	if err != nil && !cluster.Is(err, cluster.Refused) {
		return err
	}
	r.watch.ReportStep("promoting")
	return poll.Pause(ctx, time.Second)
}
