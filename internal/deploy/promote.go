package deploy

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Promote promotes canaries once they are healthy, and ends as a deploy does.
func (d *Deployer) Promote(ctx context.Context, units []*Unit) result.Result {
	return d.act(ctx, units, action{prepare: preparePromotion})
}

func preparePromotion(ctx context.Context, w *watch, live *api.Job) (step, error) {
	ref := w.unit.Ref
	if live == nil && w.unit.Known.Type == api.JobTypeBatch {
		return nil, needless{missing(ref)}
	} else if live == nil {
		return nil, missing(ref)
	}
	snapshot, _, err := w.Cluster.Snapshot(ctx, ref)
	if err != nil {
		return nil, err
	}
	var canaries bool
	for _, d := range snapshot.Deployments {
		if d.JobCreateIndex != *live.CreateIndex {
			continue
		}
		// The version that auto_revert made is healthy, but it is not what was approved.
		if to := verdict.RevertedTo(d); to != nil && d.JobVersion+1 == *live.Version {
			return nil, refusef(result.CodeSuperseded, "version %d of job %q has failed, and auto_revert has brought back version %d. Deploy again.", d.JobVersion, ref.ID, *to)
		}
		canaries = canaries || d.JobVersion == *live.Version && slices.ContainsFunc(slices.Collect(maps.Values(d.TaskGroups)), func(s *api.DeploymentState) bool { return s.DesiredCanaries > 0 })
	}
	if !canaries {
		return nil, needless{refusef(result.CodeInput, "version %d of job %q has no canaries to promote. A first deploy and an update in place have none.", *live.Version, ref.ID)}
	}
	return func(ctx context.Context) error {
		w.aim(live, true, verdict.Baseline(snapshot.Allocs))
		w.promote = true
		w.conclude(ctx)
		return nil
	}, nil
}
