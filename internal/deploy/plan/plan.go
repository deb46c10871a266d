package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/volume"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/script"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Plan is exactly what would be registered, and what Nomad says of it.
type Plan struct {
	Job release.Job
	// Spec is the job with the preserved values, the rollout marker, and the keys of its values.
	Spec *jobspec.Spec
	// unmerged is Spec without the preserved values and the marker.
	unmerged  *jobspec.Spec
	Rules     preserve.Rules
	Preserved preserve.Merged
	Values    secrets.Plan
	volumes   []volume.Plan
	Findings  result.Findings
	// Live is nil for a new job.
	Live *api.Job
	// Response is nil in a draft.
	Response *api.JobPlanResponse
	// nodes has an entry for each group of a system job that exists.
	nodes map[string]nodeCounts
	// Unchanged is true if Nomad would store Spec as it has stored Live.
	Unchanged bool
}

// Digest stands for what the job's file, its inputs and its values say. On a way back, that is what they said then.
func (p *Plan) Digest() string {
	if p.Job.WayBack != nil {
		return p.Job.WayBack.Receipt.Digest
	}
	return receipt.DigestOf(p.unmerged)
}

// planOnce is one attempt of Plan.
func (pl Planner) planOnce(ctx context.Context, job release.Job, rules preserve.Rules) (*Plan, error) {
	live, err := pl.liveJobToDeploy(ctx, job)
	if err != nil {
		return nil, err
	}
	p, err := pl.draft(ctx, job, live, rules)
	if err != nil {
		return nil, err
	}
	p.Findings = append(p.Findings, checkTransition(p.Spec, live)...)
	p.Findings = append(p.Findings, script.Check(ctx, job.Scripts, p.Spec.Job, job.Options.Weigh)...)
	if p.Findings.Refused() {
		return p, context.Cause(ctx)
	}
	p.Response, err = pl.Cluster.Plan(ctx, job.Ref, p.Spec.Job, job.Options.PolicyOverride)
	if err != nil {
		return nil, ExplainRefusal(err, job.Spec)
	}
	changedMeanwhile := p.Response.JobModifyIndex != jobspec.ModifyIndexOf(live)
	if changedMeanwhile {
		return nil, indexMismatch{read: jobspec.ModifyIndexOf(live), planned: p.Response.JobModifyIndex}
	}
	if p.keepsWhatCannotRun() {
		rules.Resources = false
		if plain, err := pl.planOnce(ctx, job, rules); err != nil || len(jobspec.Value(plain.Response).FailedTGAllocs) == 0 {
			return plain, err
		}
	}
	p.Unchanged, err = pl.ServerOf(ctx, job).isUnchanged(p.Spec.Job, live, p.Response.Diff)
	if err != nil {
		return nil, err
	}
	p.Findings = append(p.Findings, pl.findIgnored(ctx, p)...)
	outages, err := pl.checkSystemJob(ctx, p)
	if err != nil {
		return nil, err
	}
	disturbed, err := pl.SecretsOf(job).CheckReaders(ctx, p.Values, p.Spec, live)
	if err != nil {
		return nil, err
	}
	stopped, err := pl.checkLowerCounts(ctx, p)
	if err != nil {
		return nil, err
	}
	undone, err := pl.checkNewerDecisions(ctx, p)
	if err != nil {
		return nil, err
	}
	outages = slices.Concat(undone, outages, job.Options.Weigh(disturbed), stopped)
	p.Findings = slices.Concat(p.Findings, WarningsOf(p.Response.Warnings, job.Place()), p.checkSchedule(), outages, p.checkRenamedGroups(), p.checkPlacement())
	return p, nil
}

// ExplainRefusal puts the server's validation errors at the job's file.
func ExplainRefusal(err error, spec *jobspec.Spec) error {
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

// Of asks Nomad to plan a spec. It neither changes the spec nor checks it. live may be nil.
func (pl Planner) Of(ctx context.Context, job release.Job, spec *jobspec.Spec, live *api.Job) (_ *Plan, err error) {
	p := &Plan{Job: job, Spec: spec, Live: live, volumes: pl.Volumes}
	p.Response, err = pl.Cluster.Plan(ctx, job.Ref, spec.Job, job.Options.PolicyOverride)
	return p, err
}

// maxReads is how often a job is read and planned in all, while the two disagree about its modify index.
const maxReads = 6

// indexMismatch means that Nomad has planned against another version of the job than the one that we read.
type indexMismatch struct{ read, planned uint64 }

func (indexMismatch) Error() string { return ErrStale.Error() }

// Plan returns only a draft if a check or a policy refuses the job.
func (pl Planner) Plan(ctx context.Context, job release.Job) (*Plan, error) {
	var previous indexMismatch
	for reads := 1; ; reads++ {
		p, err := pl.planOnce(ctx, job, preserve.RulesOf(job))
		mismatch, isMismatch := errors.AsType[indexMismatch](err)
		switch {
		case !isMismatch:
			return p, err
		case reads == maxReads && mismatch.read == previous.read:
			return nil, result.Refusef(result.CodeConnection,
				"every read of job %q gives modify index %d, but Nomad's plan finds it at %d, so something in front of Nomad "+
					"answers from a cache. Turn the proxy's caching off for /v1/.", job.Ref.ID, mismatch.read, mismatch.planned)
		case reads == maxReads:
			return nil, ErrStale
		}
		previous = mismatch
		if err := poll.Pause(ctx, time.Duration(reads-1)*300*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
