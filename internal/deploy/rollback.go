package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Destination is what a user has said of where a rollback goes. With neither number, package rollback picks the target.
type Destination struct {
	Release         *int
	Version         *uint64
	RestoresSecrets bool
	// ValuesInManifest says of each name of config or a secret in the run's manifest whether it is a secret.
	ValuesInManifest map[string]bool
}

// Rollback takes jobs back to a good release, and ends as a deploy does. With a name, no jobs means all of that name's.
func (d *Deployer) Rollback(ctx context.Context, jobs []release.Job, to Destination) result.Result {
	if d.Name != nil {
		return d.withLedger(ctx, func(ctx context.Context, l *ledger) result.Result { return l.rollBack(ctx, jobs, to) })
	}
	picked, refused := d.pickVersions(ctx, jobs, to)
	if refused != nil {
		return *refused
	}
	return d.goBackUnrecorded(ctx, picked)
}

// pickedVersions is where a rollback takes jobs by the versions that Nomad retains.
type pickedVersions struct {
	targets []target
	// same has the jobs that are only looked at, and staying has the results of those that cannot go back.
	same    []release.Job
	staying []result.Job
}

func (d *Deployer) goBackUnrecorded(ctx context.Context, picked pickedVersions) result.Result {
	old, planned, refused := d.planWayBack(ctx, picked.targets)
	if refused != nil {
		return *refused
	}
	if d.IsDryRun {
		res := planned.show(ctx, d)
		res.Jobs = slices.Concat(picked.staying, res.Jobs)
		return res
	}
	res := d.applyRelease(ctx, old, planned)
	res.Jobs = slices.Concat(picked.staying, d.lookAtUntouched(ctx, picked.same), res.Jobs)
	return res.Settled(d.Cluster.Wrote())
}

// lookAtUntouched judges the jobs that need not go back. They must be running all the same, or the release is not back.
func (d *Deployer) lookAtUntouched(ctx context.Context, jobs []release.Job) []result.Job {
	return d.lookAtAll(ctx, jobs, false).Jobs
}

// pickVersions writes nothing. It returns the run's result if the run cannot go on.
func (d *Deployer) pickVersions(ctx context.Context, jobs []release.Job, to Destination) (picked pickedVersions, refused *result.Result) {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	refuseFor := func(jobs []release.Job, errs []error) *result.Result {
		findings := release.FindingsOf(jobs, errs)
		if !findings.Refused() {
			return nil
		}
		var runs []*jobRun
		for _, job := range jobs {
			runs = append(runs, d.newJobRun(job, job.Result()))
		}
		return new(refuse(ctx, runs, findings))
	}
	histories, errs := make([]*rollback.History, len(jobs)), make([]error, len(jobs))
	parallel.Each(len(jobs), d.Readers, func(i int) { histories[i], errs[i] = d.historyToRollBack(ctx, jobs[i], len(jobs) > 1) })
	if refused := refuseFor(jobs, errs); refused != nil {
		return picked, refused
	}

	// reasonsToStay says of each job that the last release has changed why it stays, if that need not keep the others from going back.
	reasonsToStay := make([]error, len(jobs))
	isBackAlready, wasRestoringSecrets, hasLastReleaseDoneMore := false, false, false
	for i, isInQuestion := range rollback.LastChanged(histories) {
		job, past := jobs[i], histories[i]
		isBatch := past == nil || jobspec.RunsToAnEnd(past.LiveJob())
		// With no receipt, nothing says that it was the last release which has changed a job that cannot go back.
		if isInQuestion && past != nil && past.LiveRelease().Receipt != nil && (isBatch || past.IsFirstRelease()) {
			hasLastReleaseDoneMore = true
		}
		switch {
		case isBatch:
			picked.staying = append(picked.staying, leftAsItIs(job.Result(), batchStays))
			if isInQuestion {
				reasonsToStay[i] = result.Refusef(result.CodeInput,
					"the last release has changed only the batch job %q, and a rollback never runs a batch job's old version. "+
						"To run the old version, deploy its old file. To roll back another job, pick it with job-id.", job.Ref.ID)
			}
		case !isInQuestion:
			picked.same = append(picked.same, job)
		default:
			t, err := d.pickVersion(ctx, job, *past, to.Version)
			if err == nil {
				picked.targets = append(picked.targets, t)
				isBackAlready, wasRestoringSecrets = isBackAlready || past.MayBeBackAt(to.Version), wasRestoringSecrets || past.Live().RestoresSecrets
			} else if past.IsFirstRelease() {
				picked.staying, reasonsToStay[i] = append(picked.staying, leftAsItIs(job.Result(), "The job has had no other release, and is left running.")), err
			} else {
				errs[i] = err
			}
		}
	}
	if len(picked.targets) == 0 {
		for i := range errs {
			errs[i] = cmp.Or(errs[i], reasonsToStay[i])
		}
	}
	if refused := refuseFor(jobs, errs); refused != nil {
		return picked, refused
	}
	picked.keepNeeds(jobs)
	picked.goOnWithEarlierTry()
	if isOurChoice := to.Version == nil; isOurChoice {
		to.RestoresSecrets = to.RestoresSecrets || wasRestoringSecrets
		warnOfUndoingEdits(d.Observer, picked.edited())
	}
	settleSecrets(picked.targets, to, isBackAlready || hasLastReleaseDoneMore)
	warnOfMix(d.Observer, picked.targets)
	return picked, nil
}

// goOnWithEarlierTry has the run count as the rollback that has already moved one of the jobs, if there is one.
func (p pickedVersions) goOnWithEarlierTry() {
	i := slices.IndexFunc(p.targets, func(t target) bool { return t.past.LiveRelease().IsRollbackCommand() })
	if i < 0 {
		return
	}
	for k := range p.targets {
		p.targets[k].back.Receipt.Deploy = p.targets[i].past.LiveRelease().Receipt.Deploy
	}
}

// edited returns the jobs whose way back only undoes an edit from outside.
func (p pickedVersions) edited() (jobs []jobspec.Ref) {
	for _, t := range p.targets {
		if t.past.Live().Kind == rollback.Edited {
			jobs = append(jobs, t.job.Ref)
		}
	}
	return jobs
}

// warnOfUndoingEdits tells a user who may have meant the last release that this stays.
func warnOfUndoingEdits(observer result.Observer, edited []jobspec.Ref) {
	for _, job := range edited {
		observer.Warn(result.Warnf(result.CodeDrift,
			"someone has edited job %q since its last release. The rollback undoes that edit, and leaves the release in place. "+
				"To roll back the release itself, name the target in to-release or to-version, or pick another job with job-id.", job.ID))
	}
}

// keepNeeds has each target need those others that it needs through jobs which stay.
func (p pickedVersions) keepNeeds(all []release.Job) {
	moving := release.Without(all, func(ref jobspec.Ref) bool {
		return !slices.ContainsFunc(p.targets, func(t target) bool { return t.job.Ref == ref })
	})
	for i := range p.targets {
		p.targets[i].job.Needs = moving[i].Needs
	}
}

// historyToRollBack returns nil for a batch job among several that Nomad has forgotten, as it does some time after such a job has finished.
func (d *Deployer) historyToRollBack(ctx context.Context, job release.Job, isOneOfSeveral bool) (*rollback.History, error) {
	live, err := d.planner().LiveJob(ctx, job)
	kind := job.Result().Type
	isForgottenBatch := live == nil && (kind == api.JobTypeBatch || kind == api.JobTypeSysbatch) && isOneOfSeveral
	if err != nil || isForgottenBatch {
		return nil, err
	}
	past, err := d.planner().HistoryOf(ctx, job.Ref)
	return &past, err
}

// pickVersion returns the target of one job. to may be nil.
func (d *Deployer) pickVersion(ctx context.Context, job release.Job, past rollback.History, to *uint64) (target, error) {
	if to != nil {
		version, of, err := past.Named(*to)
		if err != nil {
			return target{}, err
		}
		t := d.versionTarget(ctx, job, past, version, of)
		if of == past.LiveRelease() {
			// The two differ only in what someone has scaled or tuned, so that is what the user means to undo.
			t.useOwnSizes(past.LiveJob())
		}
		return t, nil
	}
	step, err := past.Target(false)
	if err != nil {
		return target{}, err
	}
	t := d.versionTarget(ctx, job, past, past.ReleaseAt(step).Job(), past.ReleaseAt(step))
	if live := past.Live(); live.Kind == rollback.WayBack && !live.IsStopped {
		t.notes = append(t.notes, result.Notef("The running version is already the result of a rollback. To go further back, set to-version."))
	}
	return t, nil
}

// warnOfMix is for several jobs whose last deploy has left no receipts.
func warnOfMix(observer result.Observer, targets []target) {
	isUnknown := func(t target) bool {
		return t.past.Live().Kind == rollback.Deployed && t.past.LiveRelease().Receipt == nil
	}
	if len(targets) > 1 && slices.ContainsFunc(targets, isUnknown) {
		observer.Warn(result.Warnf(result.CodeMixedRollback,
			"Nomad's job versions do not show which of the %d jobs the last deploy has changed, so each goes back to its own last good version. "+
				"Those versions may never have run together. To roll back only one job, pick it with job-id.", len(targets)))
	}
}

const batchStays = "A batch job is not rolled back, as its old version would run again."

// leftAsItIs is the result of a job that cannot go back with the others.
func leftAsItIs(job result.Job, why string) result.Job {
	job.Status, job.Notes = result.Done, []result.Note{{Text: why}}
	return job
}
