package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Restore takes a named release back as a whole. If to is nil, package rollback picks the release.
// It is a deploy of the specs that the record has kept, so it does not depend on the versions that Nomad retains.
// files has the jobs of the job input, if that was given.
func (d *Deployer) Restore(ctx context.Context, to *int, files []release.Job) result.Result {
	return d.withLedger(ctx, func(ctx context.Context, l *ledger) result.Result {
		d := l.deployer
		if len(d.record.Releases) == 0 {
			return notBegun(d.Name.noRecord())
		}
		target, err := rollback.Named{Record: d.record}.Target(to)
		if err != nil {
			return notBegun(err)
		}
		l.restores, d.Origin.Commit = target, target.Commit
		return l.restore(ctx, target, to == nil, files)
	})
}

// restore goes back to target. isOurChoice is false if the user has named that.
func (l *ledger) restore(ctx context.Context, target record.Release, isOurChoice bool, files []release.Job) result.Result {
	d, latest := l.deployer, l.deployer.record.Latest()
	followsUnfinishedRollback := (latest.Restores != 0 || latest.Leaves != 0) && !latest.IsGood()
	var differing, same []record.Job
	var batches []result.Job
	for _, job := range target.Members() {
		now, _ := latest.Job(job.Ref())
		isSame := now.Spec == job.Spec && !now.InDoubt
		// Such a job has the old spec again, and its rollout may still need a wait, a promotion or another try.
		isHalfwayBack := followsUnfinishedRollback && now.Reason != ""
		switch {
		case job.Purged && !now.HasSpec():
			d.Observer.Warn(result.Warnf(result.CodeRecord, "job %q does not go back, as a purge has removed the specs that it had. To have it as it was, deploy its file.", job.ID))
		case job.CanBeRestored() && (!isSame || !now.Passed || now.Orphan || isHalfwayBack):
			differing = append(differing, job)
		case isSame:
			same = append(same, job)
		default:
			batches = append(batches, leftBatchJob(job.Name, now))
		}
	}
	toRestore, _, err := l.splitByOwner(ctx, differing)
	if err == nil {
		toRestore, err = l.withoutJobsLetGo(ctx, toRestore)
	}
	if err == nil {
		err = refuseJobsBeyond(files, toRestore, latest)
	}
	if err != nil {
		return notBegun(err)
	}
	// A job that is not touched must be running all the same, or the release is not back.
	untouched := func() []result.Job {
		looked := d.statusOf(ctx, d.Name.jobsOf(target.Jobs, same)).Jobs
		for i := range looked {
			looked[i].OnlyLookedAt = false
		}
		return slices.Concat(batches, looked)
	}
	hasExtraJobs := slices.ContainsFunc(latest.Jobs, func(job record.Job) bool {
		restored, isRestored := target.Job(job.Ref())
		return (!isRestored || restored.Orphan) && (!job.Orphan || d.Name.Prune)
	})
	areJobsBack := len(toRestore) == 0 && !hasExtraJobs
	switch {
	case areJobsBack && len(differing) > 0:
		return notBegun(result.Refusef(result.CodeRecord,
			"every job that would go back has left this name, or another name has taken it. To go further back, set to-release. To have the jobs again, deploy their files."))
	case areJobsBack:
		d.Observer.Event(result.Event{Text: fmt.Sprintf(
			"no job has to go back to be as in release %d, so none is changed. To go further back, set to-release.", l.restoredNumber())})
	default:
		verb := "rolling"
		if d.IsDryRun {
			verb = "would roll"
		}
		d.Observer.Event(result.Event{Text: fmt.Sprintf("%s back to release %d", verb, l.restoredNumber())})
		if isOurChoice {
			tellOfPassedOver(d.Observer, rollback.Named{Record: d.record}.PassedOver(target))
		}
	}
	// After a failed release whose migration has completed, the services are back and the record is not.
	isRecordBack := d.record.Running().IsGood()
	if areJobsBack && isRecordBack {
		res := result.Of(untouched(), false)
		res.Release = describeRelease(d.record, d.record.Running())
		return res
	}

	old, err := namedPlanner{d}.keptJobs(ctx, target, toRestore)
	if err != nil {
		return notBegun(err)
	}
	planned, refused := d.planRelease(ctx, old)
	if refused != nil {
		return *refused
	}
	for _, o := range planned.rollouts {
		restored, _ := target.Job(o.plan.Job.Ref)
		o.goesBack, o.run.goesBackTo, o.restoredSizes = true, target.Number, restored.Said
	}
	planned.onJobEnd = func(r *jobRun) { r.result.RolledBack = r.madeVersion != nil && r.result.Status == result.Healthy }
	intended := restoredJobs(latest, target, toRestore)
	// No rollout will say what a killed run has made of a batch job.
	for i, job := range intended {
		restored, _ := target.Job(job.Ref())
		if !d.IsDryRun && (job.RunsToAnEnd || restored.RunsToAnEnd) {
			intended[i], err = l.withoutDoubt(ctx, job)
		}
		if err != nil {
			return notBegun(err)
		}
	}
	return l.apply(ctx, old, planned, intended, untouched)
}

// refuseJobsBeyond refuses a rollback that was given some of a release's files, and would take other jobs back too.
func refuseJobsBeyond(files []release.Job, toRestore []record.Job, latest record.Release) error {
	var others []string
	for _, job := range toRestore {
		now, isKnown := latest.Job(job.Ref())
		isListed := slices.ContainsFunc(files, func(file release.Job) bool { return file.Ref == job.Ref() })
		// A job that the latest release has dropped has no file that could be listed.
		if len(files) > 0 && !isListed && isKnown && !now.Orphan {
			others = append(others, job.ID)
		}
	}
	if len(others) == 0 {
		return nil
	}
	return result.Refusef(result.CodeInput, "the files name only some of the release's jobs, and a rollback of the release would also take back %s. "+
		"For the whole release, name no file. For one job, pick it with job-id.", result.Some(others))
}

func tellOfPassedOver(observer result.Observer, releases []record.Release) {
	for _, passedOver := range releases {
		observer.Event(result.Event{Text: fmt.Sprintf(
			"passing over release %d (%s), as not all of its jobs were seen to pass; to-release can name it", passedOver.Number, passedOver.Status)})
	}
}

// leftBatchJob is the result of a batch job that differs from the release to go back to. now is its latest entry.
func leftBatchJob(name record.Name, now record.Job) result.Job {
	left := result.Job{ID: name.ID, Namespace: name.Namespace, Version: &now.Version, Status: result.Done}
	left.Notes = []result.Note{{Text: "A batch job is not rolled back, as its old version would run again."}}
	if now.HasSpec() && !now.Passed {
		left.Notes = append(left.Notes, result.Note{Text: "Its last run did not complete. So status may stay red until you mend or revert its file, and deploy."})
	}
	return left
}

// restoredJobs returns the release that a rollback begins. A job that the target lacks becomes an orphan.
func restoredJobs(latest, target record.Release, toRestore []record.Job) []record.Job {
	jobs := slices.Clone(latest.Jobs)
	for i, job := range jobs {
		restored, isInTarget := target.Job(job.Ref())
		jobs[i].Orphan = !isInTarget || restored.Orphan
		isUntouched := !slices.ContainsFunc(toRestore, func(j record.Job) bool { return j.Name == job.Name })
		if isUntouched && job.Passed && job.Spec == restored.Spec {
			// Its reason, and what its file said, are about a release that was taken back.
			jobs[i].Reason, jobs[i].Said = "", restored.Said
		}
	}
	for _, restored := range toRestore {
		i := slices.IndexFunc(jobs, func(j record.Job) bool { return j.Name == restored.Name })
		if i < 0 {
			i, jobs = len(jobs), append(jobs, record.Job{Name: restored.Name})
		}
		job := &jobs[i]
		job.InDoubt, job.Said, job.OwnsResources, job.Needs = true, restored.Said, restored.OwnsResources, restored.Needs
	}
	return jobs
}

// keptJobs reads the specs to go back to. A job goes back before those that it needs.
func (n namedPlanner) keptJobs(ctx context.Context, target record.Release, recorded []record.Job) (CheckedRelease, error) {
	d := n.deployer
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	byName := d.Name.jobsOf(target.Jobs, recorded)
	neededBy := release.NeededBy(byName)
	jobs := make([]preflight.Job, len(recorded))
	err := parallel.FirstError(len(jobs), d.Readers, func(i int) (err error) {
		job := release.Job{Ref: byName[i].Ref, Options: optionsToRestore(byName[i].Options, recorded[i]), IsRestored: true}
		for _, other := range neededBy[i] {
			job.Needs = append(job.Needs, byName[other].Ref)
		}
		if job.Spec, err = n.keptSpec(ctx, job, recorded[i].Spec); err == nil {
			jobs[i] = preflight.CheckDownloads(ctx, job, d.Remotes)
		}
		return err
	})
	return CheckedRelease{Jobs: jobs, isWayBack: true}, err
}

func (n namedPlanner) keptSpec(ctx context.Context, job release.Job, blob record.Blob) (*jobspec.Spec, error) {
	d := n.deployer
	kept, err := d.Name.Store.Spec(ctx, blob)
	if err != nil {
		return nil, err
	}
	if kept == nil {
		return nil, result.Refusef(result.CodeRecord,
			"the record %s has lost the spec that job %q had in that release. Pick another with to-release, or deploy that release's commit.",
			d.Name.Store.Where(), job.Ref.ID)
	}
	if err := d.secretsOf(job).CheckStored(ctx, kept); err != nil {
		return nil, err
	}
	live, err := d.Cluster.Job(ctx, job.Ref)
	if err != nil {
		return nil, err
	}
	d.newJobRun(job, job.Result()).hideSecretsAndCredentialsOf(ctx, kept, live)
	isOurs := func(group string, count int) bool {
		return slices.ContainsFunc(d.record.Said(job.Ref), func(said jobspec.GroupSize) bool { return said.Name == group && said.Count == count })
	}
	return preserve.ForNamedRollback(kept, live, isOurs, preserve.Rules{Counts: d.Name.Options.PreserveCounts}), nil
}

// optionsToRestore returns the options of a deploy that brings back a recorded job.
func optionsToRestore(given config.Options, recorded record.Job) config.Options {
	opts := given
	// Canaries of a release that has been live need nobody's approval, and keptSpec settles the counts.
	opts.Promote, opts.Rollback, opts.Force, opts.PreserveCounts = true, false, false, "false"
	opts.PreserveResources, opts.PreservesOnlyTuning = !recorded.OwnsResources, true
	return opts
}
