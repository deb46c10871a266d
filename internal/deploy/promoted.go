package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// withOutsidePromotion returns the record, with the latest release as good if that was left awaiting promotion
// and has been rolled out since, as after a click in Nomad's UI. Nomad has then marked its versions stable.
func (n namedPlanner) withOutsidePromotion(ctx context.Context) (record.Record, error) {
	d := n.deployer
	latest := d.record.Latest()
	if latest.Status != result.AwaitingPromotion {
		return d.record, nil
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	for _, job := range latest.Members() {
		if job.Passed {
			continue
		}
		versions, err := d.Cluster.Versions(ctx, job.Ref())
		if cluster.Is(err, cluster.Denied) {
			// The run may be about other jobs alone.
			return d.record, nil
		}
		isStable := slices.ContainsFunc(versions, func(v *api.Job) bool {
			return *v.CreateIndex == job.CreateIndex && *v.Version == job.Version && *v.Stable
		})
		if err != nil || !isStable {
			return d.record, err
		}
	}
	return d.record.Promoted(), nil
}

// noteOutsidePromotion is for a run that may add a release. After that, nothing would look at this one again.
// It is not for a run that makes this release's probes and queries, since those may yet fail.
func (l *ledger) noteOutsidePromotion(ctx context.Context) (err error) {
	l.deployer.record, err = namedPlanner{l.deployer}.withOutsidePromotion(ctx)
	return err
}

// repeatsChecksOf reports whether a deploy will make the checks of a version that has not passed in the latest release.
func (p *releasePlan) repeatsChecksOf(latest record.Release) bool {
	return slices.ContainsFunc(p.rollouts, func(o *rollout) bool {
		recorded, _ := latest.Job(o.plan.Job.Ref)
		return o.plan.Unchanged && !recorded.Passed && len(o.plan.Job.Options.Verify.Checks) > 0
	})
}
