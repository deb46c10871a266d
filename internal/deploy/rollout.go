package deploy

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// errStale means that the live job is no longer the one that was planned against.
var errStale = errors.New("the job keeps being changed by someone else. Deploy again when that has stopped.")

// maxPlans is how often a job is planned in all, while someone else keeps changing it.
const maxPlans = 4

// rollout takes one job of a deploy from its plan to its result.
type rollout struct {
	run     *jobRun
	planner planner
	// plan is replaced if the live job changes before our write.
	plan *jobPlan
	// hasJoined is true if the job's rollout was under way before this run, as a killed run leaves it.
	hasJoined bool
	// goesBack is true in a rollback, which marks the version that it leaves as not stable.
	goesBack bool
}

// apply registers the job if need be, and waits for it.
func (o *rollout) apply(ctx context.Context) error {
	bounded, cancel := o.run.deployer.withDeadline(ctx)
	defer cancel()
	if err := context.Cause(bounded); err != nil {
		return err
	}
	if !o.goesBack {
		o.run.gate = newGate(o.run)
	}
	err := o.submit(bounded)
	for plans := 1; errors.Is(err, errStale) && plans < maxPlans; plans++ {
		o.run.log("the live job has changed; planning again")
		err = o.planAgain(bounded)
		if err == nil {
			err = o.submit(bounded)
		}
	}
	if err != nil {
		return err
	}
	if o.run.madeVersion != nil && !o.plan.unchanged {
		o.run.result.Plan = o.plan.describe(o.run.diffOptions(o.run.hideCredentialsOf(ctx, o.plan.live)))
	}
	if o.goesBack && o.plan.live != nil {
		for _, line := range diff.Sizes(o.plan.live, o.plan.spec.Job) {
			o.run.log("%s", line)
		}
	}
	if jobspec.IsParent(o.plan.spec.Job) || !o.run.job.Options.Wait {
		o.endWithoutWaiting()
	} else {
		o.run.conclude(ctx)
	}
	return nil
}

func (o *rollout) planAgain(ctx context.Context) error {
	p, err := o.planner.plan(ctx, o.run.job)
	if err != nil {
		return err
	}
	if p.findings.Refused() {
		return p.findings.Only(result.Error)[0].Err()
	}
	for _, warning := range p.findings {
		o.run.deployer.Observer.Warn(warning)
	}
	o.plan = p
	return nil
}

// submit makes the write that the plan calls for, if any, and leaves the run watching the version to wait for.
func (o *rollout) submit(ctx context.Context) error {
	r, p := o.run, o.plan
	r.fitTo(p)
	err := unmarkUnverified(ctx, r, p.live)
	if err != nil {
		return err
	}
	switch {
	case r.job.Options.Force && p.live != nil, wouldKeepAFailure(ctx, r, p):
		err = o.register(ctx, withNewMarker(p.spec))
	case !p.unchanged:
		err = o.register(ctx, p.spec)
	}
	// Nomad may find no change in a job that we registered. It then counts as unchanged.
	if err != nil || r.madeVersion != nil {
		return err
	}

	repair, err := examineUnchanged(ctx, r, p)
	switch {
	case err != nil:
		return err
	case repair == verdict.NoRepair:
		r.log("unchanged at version %d", *p.live.Version)
		o.hasJoined = isUnderWay(r.watch.Latest().Deployment) && !*p.live.Stable
		return nil
	case repair == verdict.NewRollout:
		r.log("unchanged, but version %d is failing; trying it again", *p.live.Version)
		return o.register(ctx, withNewMarker(p.spec))
	}
	r.log("unchanged, but version %d lacks allocations; asking Nomad to place them", *p.live.Version)

	if err := evaluate(ctx, r, repair); err != nil {
		return err
	}
	// What the first look has shown no longer holds.
	r.watchExisting(p.live)
	return nil
}

// register stores the job's values, and makes at most one new version.
func (o *rollout) register(ctx context.Context, spec *jobspec.Spec) error {
	r, p := o.run, o.plan
	opts := &api.RegisterOptions{
		EnforceIndex: true, ModifyIndex: modifyIndexOf(p.live),
		PolicyOverride:    r.job.Options.PolicyOverride,
		PreserveResources: p.job.Options.PreserveResources && !p.preserved.ChangesResources,
		Submission:        spec.SubmissionOver(p.live),
	}
	// The mark comes first, as it has a say in which version Nomad drops, and so in which values may go.
	if o.goesBack && p.live != nil {
		// The record knows which release was left. The mark only keeps auto_revert and unnamed rollbacks away from it.
		_ = setStable(ctx, r, p.live, false)
	} else {
		markStableBeforeReplacing(ctx, r, p.live)
	}
	store := r.deployer.secretsOf(r.job)

	write := versionWrite{run: r, live: p.live, want: spec.Job, send: func() (*api.JobRegisterResponse, error) {
		reply, err := r.deployer.Cluster.Register(ctx, r.job.Ref, spec.Job, opts)
		r.passOnWarnings(jobspec.Value(reply).Warnings)
		return reply, explainRefusal(err, spec)
	}}
	write.onMade = func(made *api.Job) { r.warnOfDropped(spec, made) }
	evicted, err := store.Write(ctx, p.values)
	if err == nil {
		err = write.sendAndConfirm(ctx)
	}
	if err != nil && len(evicted) == 0 {
		return err
	}
	confirmErr := store.Confirm(ctx, p.values, evicted)
	if confirmErr != nil && len(evicted) > 0 {
		r.deployer.Observer.Warn(result.Warnf(result.CodeSecret,
			"%s: the values of its oldest version were removed to make room, and that version may still be retained. %v",
			r.job.Ref.ID, confirmErr))
		return err
	}
	return cmp.Or(err, confirmErr)
}

// endWithoutWaiting ends a job that only starts children, or that has wait: false.
func (o *rollout) endWithoutWaiting() {
	r, job := o.run, o.plan.spec.Job
	version := *r.result.Version
	switch {
	case jobspec.RunsOnSchedule(job):
		zone := time.UTC
		if len(r.result.Launches) > 0 {
			zone = r.result.Launches[0].Location()
		}
		r.result.NextLaunch = new(o.plan.response.NextPeriodicLaunch.In(zone))
		r.end(result.Scheduled, "", "Version %d is registered.", version)
	case job.IsParameterized():
		r.end(result.Registered, "", "Version %d waits for a dispatch.", version)
	case job.IsPeriodic():
		r.end(result.Registered, "", "Version %d has its schedule disabled.", version)
	default:
		r.end(result.Registered, "", "Version %d was not waited for.", version)
	}
}
