package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/volume"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/script"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// planner plans the jobs of one release.
type planner struct {
	deployer *Deployer
	purpose  purpose
	volumes  []volume.Plan
}

// jobPlan is exactly what would be registered, and what Nomad says of it.
type jobPlan struct {
	job release.Job
	// spec is the job with the preserved values, the rollout marker, and the keys of its values.
	spec      *jobspec.Spec
	preserved preserve.Merged
	values    secrets.Plan
	volumes   []volume.Plan
	findings  result.Findings
	// live is nil for a new job.
	live *api.Job
	// response is nil in a draft.
	response *api.JobPlanResponse
	// nodes has an entry for each group of a system job that exists.
	nodes map[string]nodeCounts
	// unchanged is true if Nomad would store spec as it has stored live.
	unchanged bool
}

// planOnce is one attempt of plan.
func (pl planner) planOnce(ctx context.Context, job release.Job) (*jobPlan, error) {
	live, err := pl.deployer.liveJob(ctx, job)
	if err != nil {
		return nil, err
	}
	p, err := pl.draft(ctx, job, live)
	if err != nil {
		return nil, err
	}
	p.findings = append(p.findings, checkTransition(p.spec, live)...)
	p.findings = append(p.findings, script.Check(ctx, job.Scripts, p.spec.Job, job.Options.Weigh)...)
	if p.findings.Refused() {
		return p, context.Cause(ctx)
	}
	p.response, err = pl.deployer.Cluster.Plan(ctx, job.Ref, p.spec.Job, job.Options.PolicyOverride)
	if err != nil {
		return nil, explainRefusal(err, job.Spec)
	}
	changedMeanwhile := p.response.JobModifyIndex != modifyIndexOf(live)
	if changedMeanwhile {
		return nil, indexMismatch{read: modifyIndexOf(live), planned: p.response.JobModifyIndex}
	}
	if p.keepsWhatCannotRun() {
		job.Options.PreserveResources = false
		if plain, err := pl.planOnce(ctx, job); err != nil || len(jobspec.Value(plain.response).FailedTGAllocs) == 0 {
			return plain, err
		}
	}
	p.unchanged, err = jobServer{ctx, pl.deployer.Cluster, job}.isUnchanged(p.spec.Job, live, p.response.Diff)
	if err != nil {
		return nil, err
	}
	p.findings = append(p.findings, pl.findIgnored(ctx, p)...)
	outages, err := pl.checkSystemJob(ctx, p)
	if err != nil {
		return nil, err
	}
	disturbed, err := pl.deployer.secretsOf(job).CheckReaders(ctx, p.values, p.spec, live)
	if err != nil {
		return nil, err
	}
	stopped, err := pl.checkLowerCounts(ctx, p)
	if err != nil {
		return nil, err
	}
	outages = slices.Concat(outages, job.Options.Weigh(disturbed), stopped)
	p.findings = slices.Concat(p.findings, p.nomadWarnings(), p.checkSchedule(), outages, p.checkRenamedGroups(), p.checkPlacement())
	return p, nil
}

// explainRefusal puts the server's validation errors at the job's file.
func explainRefusal(err error, spec *jobspec.Spec) error {
	switch {
	case !cluster.Is(err, cluster.Refused):
		return err
	case strings.Contains(err.Error(), "Invalid time zone"):
		return result.Errorf(result.CodeTimeZone,
			"the zone %q is valid, but the Nomad server does not know it: the server's tzdata is missing or old. "+
				"Update tzdata on the servers, or use another name for the zone.",
			jobspec.Value(spec.Job.Periodic.TimeZone)).At(spec.Place("Periodic.TimeZone")).Err()
	case strings.Contains(err.Error(), "job_max_count"):
		return result.Refusef(result.CodeMaxCount, "%v Lower the count, or raise that setting on the servers.", err)
	}
	return result.Refusef(result.CodeInvalidJob, "%v", err)
}
