package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/image"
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
	// images has what the registries have said.
	images []image.Use
	// hasJoined is true if the job's rollout was under way before this run, as a killed run leaves it.
	hasJoined bool
	// deployID gives what the receipts of all the run's jobs have in common.
	deployID func() string
}

func (o *rollout) goesBack() bool { return o.plan.Job.WayBack != nil }

// apply registers the job if need be, and waits for it.
func (o *rollout) apply(ctx context.Context) error {
	bounded, cancel := o.run.deployer.withDeadline(ctx)
	defer cancel()
	if err := context.Cause(bounded); err != nil {
		return err
	}
	if o.run.gate = newGate(o.run); o.run.gate != nil && o.plan.Live != nil {
		o.run.gate.noteReachableProbes(bounded)
	}
	if err := o.begin(bounded); err != nil {
		return err
	}
	if jobspec.IsParent(o.plan.Spec.Job) || !o.run.job.Options.Wait {
		o.endWithoutWaiting()
		o.run.noteImages(bounded, o.run.judged)
	} else {
		o.run.conclude(ctx)
	}
	return nil
}

// begin is submit, with a new plan whenever someone else has changed the job first. It puts what has changed into the result.
func (o *rollout) begin(ctx context.Context) error {
	r := o.run
	err := o.submit(ctx)
	for plans := 1; errors.Is(err, plan.ErrStale) && plans < maxPlans; plans++ {
		r.log("the live job has changed; planning again")
		err = o.planAgain(ctx)
		if err == nil {
			err = o.submit(ctx)
		}
	}
	if err != nil || r.madeVersion == nil || o.plan.Unchanged {
		return err
	}
	r.changesSpec = true
	r.result.Plan = o.plan.Describe(r.diffOptions(r.hideCredentialsOf(ctx, o.plan.Live)))
	if back := o.plan.Job.WayBack; back != nil && !back.Receipt.IsUndo {
		event := result.Event{Job: r.job.Ref.ID, Text: "going back to " + back.To}
		if lines := r.result.Plan.Diff; len(lines) > 0 {
			event.Evidence = []result.Evidence{{Title: "changes", Lines: lines}}
		}
		r.deployer.Observer.Event(event)
		r.note("Version %d is a copy of %s.", *r.madeVersion, back.To)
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
	case r.runsAgainFor != "":
		r.log("unchanged, but it needs %s, which has changed; running it again", r.runsAgainFor)
		fallthrough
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
	write := registration{run: r, live: p.Live, spec: spec, receipt: o.receipt(ctx), preservesResources: p.Rules.Resources && !p.Preserved.ChangesResources}
	// The mark comes first, as it has a say in which version Nomad drops, and so in which values may go.
	if !o.goesBack() {
		markStableBeforeReplacing(ctx, r, p.Live)
	}
	store := r.deployer.secretsOf(r.job)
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
			"%s: the config and secrets of the job's oldest version were removed to make room, so that version cannot run again, though Nomad may still list it. %v",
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
		r.result.WasNotAwaited = true
		r.end(result.Registered, "", "Version %d was not waited for.", version)
	}
}

// receipt returns what is written down with the version that the plan makes.
func (o *rollout) receipt(ctx context.Context) receipt.Receipt {
	p := o.plan
	// Without the live version's receipt, the new one only says less.
	ofLive, _ := o.planner.ReceiptOf(ctx, p.Job.Ref, p.Live)
	written := receipt.Receipt{
		Digest: p.Digest(), HasChecks: o.run.gate != nil, Commit: o.run.deployer.Origin.Commit,
		Config: secrets.DigestsOf(p.Job.Values, p.Values.Keys), CommittedLines: p.Job.CommittedLines,
	}
	switch {
	case o.goesBack():
		written = p.Job.WayBack.Receipt
	case p.Job.Spec.File != "":
		written.Said = jobspec.SizesOf(p.Job.Spec.Job)
	default:
		// The job is the live one with another image, so what was known of its text still holds.
		written.CommittedLines, written.Said = jobspec.Value(ofLive).CommittedLines, o.planner.LastSaid(ctx, p.Job.Ref)
		written.ReplacedImages = slices.DeleteFunc(slices.Concat(jobspec.Value(ofLive).ReplacedImages, imagesOf(p.Live, nil)), func(name string) bool {
			return slices.Contains(imagesOf(p.Spec.Job, nil), name)
		})
		if keys := secrets.KeysOf(p.Live); len(keys) > 0 {
			if past, err := o.planner.HistoryOf(ctx, p.Job.Ref); err == nil {
				written.Config = past.ConfigOf(keys)
			}
		}
	}
	written.Images, written.Changes = o.digestsToRecord(ofLive), p.Changes(ofLive)
	o.run.changes = written.Changes
	written.Deploy, written.CheckIndex = cmp.Or(written.Deploy, o.deployID()), p.Job.CheckIndex
	return written
}
