package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// draft returns a plan with the job that would be registered. It does not ask Nomad's scheduler.
func (pl planner) draft(ctx context.Context, job release.Job, live *api.Job) (*jobPlan, error) {
	values, err := pl.deployer.secretsOf(job).Plan(ctx, job.Values, live, pl.purpose == toShow)
	if err != nil {
		return nil, err
	}
	spec := job.Spec
	if len(job.Values) > 0 {
		spec = spec.Edit(jobspec.DropSource, func(job *api.Job) { secrets.Point(job, values.Keys) })
	}
	p := &jobPlan{job: job, values: values, volumes: pl.volumes, live: live}
	said := pl.saidOf(ctx, job.Ref, live)
	p.preserved = preserve.Merge(spec, live, nil, job.Options, said)
	p.spec = p.preserved.Spec
	if live != nil {
		if err := pl.applyPast(ctx, p, spec, said); err != nil {
			return nil, err
		}
	}
	p.findings = slices.Concat(p.preserved.Findings, values.Findings)
	return p, nil
}

// applyPast settles the preserved values and the rollout marker of a job that exists. It
// reads the job's past only if that can make a difference. unmerged is the job without either.
func (pl planner) applyPast(ctx context.Context, p *jobPlan, unmerged *jobspec.Spec, said preserve.Said) error {
	marker := p.live.Meta[jobspec.RolloutMarker]
	var record *preserve.Record
	if p.preserved.OverridesFile || mayRunAnotherMarker(p.spec.Job, p.live, nil) {
		var err error
		record, err = pl.pastOf(ctx, p.job.Ref)
		if err != nil {
			return err
		}
		p.preserved = preserve.Merge(unmerged, p.live, record, p.job.Options, said)
	}
	// The server's schema costs a request, so it is read only for a doubt that remains without it.
	if job := p.preserved.Spec.Job; record != nil && mayRunAnotherMarker(job, p.live, nil) {
		schema, err := jobServer{ctx, pl.deployer.Cluster, p.job}.Schema()
		if err != nil {
			return err
		}
		if mayRunAnotherMarker(job, p.live, &schema) {
			marker = runningMarker(job, p.live, record, &schema)
		}
	}
	p.spec = withMarker(p.preserved.Spec, marker)
	return nil
}

func (pl planner) pastOf(ctx context.Context, ref jobspec.Ref) (*preserve.Record, error) {
	versions, err := pl.deployer.Cluster.Versions(ctx, ref)
	if err != nil {
		return nil, err
	}
	snapshot, _, err := pl.deployer.Cluster.Snapshot(ctx, ref)
	return &preserve.Record{Versions: versions, Snapshot: snapshot}, err
}

// keepsWhatCannotRun reports whether preserved resources keep the children of a periodic or
// parameterized job from every node. Such a job has no allocations of its own to show that.
func (p *jobPlan) keepsWhatCannotRun() bool {
	if !jobspec.IsParent(p.spec.Job) || !p.preserved.OverridesFile || !p.job.Options.PreserveResources {
		return false
	}
	for _, metric := range p.response.FailedTGAllocs {
		if metric.NodesExhausted > 0 {
			return true
		}
	}
	return false
}
