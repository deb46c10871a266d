package deploy

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// maxPlans is how often a job is planned in all, while someone else keeps changing it.
const maxPlans = 4

// rollout takes one job of a deploy from its plan to its result.
type rollout struct {
	run     *jobRun
	planner plan.Planner
	// plan is replaced if the live job changes before our write.
	plan *plan.Plan
	// hasJoined is true if the job's rollout was under way before this run, as a killed run leaves it.
	hasJoined bool
	// goesBack is true in a rollback, which marks the version that it leaves as not stable.
	goesBack bool
	// restoredSizes is what the file said in the release that a rollback goes back to.
	restoredSizes jobspec.Sizes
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
	for plans := 1; errors.Is(err, plan.ErrStale) && plans < maxPlans; plans++ {
		o.run.log("the live job has changed; planning again")
		err = o.planAgain(bounded)
		if err == nil {
			err = o.submit(bounded)
		}
	}
	if err != nil {
		return err
	}
	if o.run.madeVersion != nil && !o.plan.Unchanged {
		o.run.result.Plan = o.plan.Describe(o.run.diffOptions(o.run.hideCredentialsOf(ctx, o.plan.Live)))
	}
	if o.goesBack && o.plan.Live != nil {
		for _, line := range diff.Sizes(o.plan.Live, o.plan.Spec.Job) {
			o.run.log("%s", line)
		}
		if lines := jobspec.Value(o.run.result.Plan).Diff; len(lines) > 0 {
			changes := []result.Evidence{{Title: "changes", Lines: lines}}
			o.run.deployer.Observer.Event(result.Event{Job: o.run.job.Ref.ID, Text: "going back", Evidence: changes})
		}
	}
	if jobspec.IsParent(o.plan.Spec.Job) || !o.run.job.Options.Wait {
		o.endWithoutWaiting()
	} else {
		o.run.conclude(ctx)
	}
	return nil
}

func (o *rollout) planAgain(ctx context.Context) error {
	p, err := o.planner.Plan(ctx, o.run.job)
	if err != nil {
		return err
	}
	if p.Findings.Refused() {
		return p.Findings.Only(result.Error)[0].Err()
	}
	o.run.deployer.warn(p.Findings)
	o.plan = p
	return nil
}

// submit makes the write that the plan calls for, if any, and leaves the run watching the version to wait for.
func (o *rollout) submit(ctx context.Context) error {
	r, p := o.run, o.plan
	r.fitTo(p)
	err := unmarkUnverified(ctx, r, p.Live)
	if err != nil {
		return err
	}
	switch {
	case r.job.Options.Force && p.Live != nil, r.planner().WouldKeepAFailure(ctx, p):
		err = o.register(ctx, plan.WithNewMarker(p.Spec))
	case !p.Unchanged:
		err = o.register(ctx, p.Spec)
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
		r.log("unchanged at version %d", *p.Live.Version)
		o.hasJoined = verdict.IsUnderWay(r.watch.Latest().Deployment) && !*p.Live.Stable
		return nil
	case repair == verdict.NewRollout:
		r.log("unchanged, but version %d is failing; trying it again", *p.Live.Version)
		return o.register(ctx, plan.WithNewMarker(p.Spec))
	}
	r.log("unchanged, but version %d lacks allocations; asking Nomad to place them", *p.Live.Version)

	if err := evaluate(ctx, r, repair); err != nil {
		return err
	}
	// What the first look has shown no longer holds.
	r.watchExisting(p.Live)
	return nil
}

// register stores the job's values, and makes at most one new version.
func (o *rollout) register(ctx context.Context, spec *jobspec.Spec) error {
	r, p := o.run, o.plan
	opts := &api.RegisterOptions{
		EnforceIndex: true, ModifyIndex: jobspec.ModifyIndexOf(p.Live),
		PolicyOverride:    r.job.Options.PolicyOverride,
		PreserveResources: p.Rules.Resources && !p.Preserved.ChangesResources,
		Submission:        o.receipt(ctx).AttachTo(spec.Source()),
	}
	// The mark comes first, as it has a say in which version Nomad drops, and so in which values may go.
	if o.goesBack && p.Live != nil {
		// The record knows which release was left. The mark only keeps auto_revert and unnamed rollbacks away from it.
		_ = setStable(ctx, r, p.Live, false)
	} else {
		markStableBeforeReplacing(ctx, r, p.Live)
	}
	store := r.deployer.secretsOf(r.job)

	write := versionWrite{run: r, live: p.Live, want: spec.Job, send: func() (*api.JobRegisterResponse, error) {
		reply, err := r.deployer.Cluster.Register(ctx, r.job.Ref, spec.Job, opts)
		// The observer leaves out the warnings that the plan had too, here and for the fields that Nomad has dropped.
		r.deployer.warn(plan.WarningsOf(jobspec.Value(reply).Warnings, r.job.Place()))
		return reply, plan.ExplainRefusal(err, spec)
	}}
	write.onMade = func(made *api.Job) { r.deployer.warn(plan.IgnoredFindings(spec, diff.Dropped(spec.Job, made))) }
	evicted, err := store.Write(ctx, p.Values)
	if err == nil {
		err = write.sendAndConfirm(ctx)
	}
	if err != nil && len(evicted) == 0 {
		return err
	}
	confirmErr := store.Confirm(ctx, p.Values, evicted)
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
	r, job := o.run, o.plan.Spec.Job
	version := *r.result.Version
	switch {
	case jobspec.RunsOnSchedule(job):
		zone := time.UTC
		if len(r.result.Launches) > 0 {
			zone = r.result.Launches[0].Location()
		}
		r.result.NextLaunch = new(o.plan.Response.NextPeriodicLaunch.In(zone))
		r.end(result.Scheduled, "", "Version %d is registered.", version)
	case job.IsParameterized():
		r.end(result.Registered, "", "Version %d waits for a dispatch.", version)
	case job.IsPeriodic():
		r.end(result.Registered, "", "Version %d has its schedule disabled.", version)
	default:
		r.end(result.Registered, "", "Version %d was not waited for.", version)
	}
}

// receipt returns what is written down with the version that the plan makes.
func (o *rollout) receipt(ctx context.Context) receipt.Receipt {
	d, p := o.run.deployer, o.plan
	written := receipt.Receipt{
		Config: secrets.DigestsOf(p.Job.Values, p.Values.Keys), CommittedLines: p.Job.CommittedLines,
		Commit: d.Origin.Commit, Actor: d.Origin.Actor, Run: d.Origin.Run, Release: jobspec.Value(d.Name).Release,
		CheckIndex: p.Job.CheckIndex,
	}
	if p.Live != nil {
		written.Version = *p.Live.Version + 1
	}
	switch {
	case o.goesBack:
		written.Said, written.RollbackFrom = o.restoredSizes, jobspec.Value(p.Live).Version
	case p.Job.Spec.File != "":
		written.Said = jobspec.SizesOf(p.Job.Spec.Job)
	default:
		// The job is the live one with another image, so what was known of its text still holds.
		ofLive, _ := o.planner.ReceiptOf(ctx, p.Job.Ref, p.Live)
		written.Config, written.CommittedLines = jobspec.Value(ofLive).Config, jobspec.Value(ofLive).CommittedLines
		written.Said = o.planner.LastSaid(ctx, p.Job.Ref)
	}
	return written
}
