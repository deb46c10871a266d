package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// restoration takes a name's jobs back to the release that its ledger restores. It deploys the specs that the record has kept.
type restoration struct {
	*ledger
	given []release.Job
	// only has the jobs that the rollback is limited to, if it is.
	only []jobspec.Ref
	outsideChanges
	// isBackAlready is true if what runs is a way back, unless that is known to lead elsewhere than this one.
	isBackAlready bool
	// keepsStops is true unless the rollback is meant to start what a stop has ended.
	keepsStops bool
}

func (r restoration) run(ctx context.Context, to Destination) result.Result {
	d := r.deployer
	differing, same, stays, err := r.partitionJobs(to.RestoresSecrets)
	var moving []record.Job
	if err == nil {
		moving, _, err = r.splitByOwner(ctx, differing)
	}
	if err == nil {
		moving, err = r.withoutJobsLetGo(ctx, moving)
	}
	if err != nil {
		return notBegun(err)
	}
	untouched := func() []result.Job {
		return slices.Concat(stays, d.lookAtUntouched(ctx, d.Name.jobsOf(r.restores.Jobs, same)))
	}
	if d.IsDryRun && len(moving) > 0 {
		untouched = func() []result.Job { return stays }
	}
	areJobsBack := len(moving) == 0 && !r.hasExtraJobs()
	switch {
	case areJobsBack && len(differing) > 0:
		return notBegun(result.Refusef(result.CodeRecord,
			"none of the jobs to roll back still belongs to %s. To pick an earlier release, set to-release. To return the jobs to the release, deploy their files.", r.store.Title()))
	case areJobsBack:
		d.Observer.Event(result.Event{Text: fmt.Sprintf(
			"release %d is already running, so no job is changed. To go further back, set to-release to an earlier release.", r.restoredNumber())})
	case d.IsDryRun:
		d.Observer.Event(result.Event{Text: fmt.Sprintf("would roll back to release %d", r.restoredNumber())})
	default:
		d.Observer.Event(result.Event{Text: fmt.Sprintf("rolling back to release %d", r.restoredNumber())})
	}
	// After a failed release whose migration has completed, the services are back and the record is not.
	if isRecordBack := d.record.Running().IsGood() || len(r.only) > 0; areJobsBack && isRecordBack {
		return withRunningRelease(result.Of(untouched(), false), d.record)
	}

	targets, err := r.targetsOf(ctx, moving)
	if err != nil {
		return notBegun(err)
	}
	mayMoreDiffer := r.isBackAlready || len(stays) > 0 || r.hasExtraJobs()
	r.restoresSecrets = len(targets) > 0 && settleSecrets(targets, to, mayMoreDiffer)
	old, planned, refused := d.planWayBack(ctx, targets)
	if refused != nil {
		return *refused
	}
	for _, o := range planned.rollouts {
		o.run.goesBackTo = r.restores.Number
	}
	intended, err := r.intendedJobs(ctx, moving)
	if err != nil {
		return notBegun(err)
	}
	return r.apply(ctx, old, planned, intended, untouched)
}

func (r restoration) covers(job record.Job) bool {
	return len(r.only) == 0 || slices.Contains(r.only, job.Ref())
}

// movesARunningJob reports whether the rollback has more to do than to start what was stopped.
func (r restoration) movesARunningJob() bool {
	return slices.ContainsFunc(r.deployer.record.Latest().LastingMembers(), func(now record.Job) bool {
		differs := r.restores.DiffersIn(now) || slices.Contains(r.edited, now.Ref())
		return r.covers(now) && differs && !slices.Contains(r.stopped, now.Ref())
	})
}

// isWanted reports whether a job of the restored release is one to have again. One that was an orphan then ran all the same.
func (r restoration) isWanted(then record.Job) bool {
	now, stillRuns := r.deployer.record.Latest().Job(then.Ref())
	wasDeployedSince := !now.Orphan || now.SpecID() != then.SpecID()
	return !then.Orphan || stillRuns && (len(r.only) > 0 || wasDeployedSince && !r.deployer.Name.Prune)
}

// partitionJobs parts the restored release's jobs into those that must be deployed, those that are only looked at, and the results of those that stay as they are.
func (r restoration) partitionJobs(restoresSecrets bool) (differing, same []record.Job, stays []result.Job, _ error) {
	latest := r.deployer.record.Latest()
	followsUnfinishedRollback := latest.IsRollback() && !latest.IsGood()
	for _, ref := range r.only {
		if then, ranThen := r.restores.Job(ref); !ranThen || then.RunsToAnEnd && len(r.only) == 1 {
			return nil, nil, nil, result.Refusef(result.CodeInput,
				"release %d has no job %q that can be rolled back: either the job was not in that release, or it is a batch job, which a rollback never runs again.",
				r.restores.Number, ref.ID)
		}
	}
	for _, then := range r.restores.Jobs {
		if !r.covers(then) || !r.isWanted(then) {
			continue
		}
		if then.InDoubt {
			return nil, nil, nil, result.Refusef(result.CodeInput, "release %d was interrupted, so its jobs are not known. Pick another release with to-release.", r.restores.Number)
		}
		now, _ := latest.Job(then.Ref())
		hasOtherSecrets := restoresSecrets && !slices.Equal(now.Keys, then.Keys)
		mayHaveOtherCounts := r.deployer.Name.Options.PreserveCounts == "false" && !then.RunsToAnEnd
		isChangedOutside := slices.Contains(r.edited, then.Ref()) || slices.Contains(r.stopped, then.Ref()) && !r.keepsStops
		// Canaries that only undo an edit have a spec that has passed, and what serves is still the edit.
		hasCanaries := latest.Status == result.AwaitingPromotion && now.ModifyIndex != then.ModifyIndex
		isSame := now.SpecID() == then.SpecID() && !now.InDoubt && !hasOtherSecrets && !mayHaveOtherCounts && !isChangedOutside
		// Such a job has the old spec again, and its rollout may still need a wait, a promotion or another try.
		isHalfwayBack := followsUnfinishedRollback && now.Reason != ""
		switch {
		case then.Purged && !now.HasSpec():
			r.deployer.Observer.Warn(result.Warnf(result.CodeRecord,
				"job %q is not rolled back, as a purge has removed its old specs. To restore the job, deploy its file.", then.ID))
		case r.keepsStops && r.deployer.record.StoppedAt(then.Ref()) == then.SpecID():
			stays = append(stays, leftAsItIs(result.Job{ID: then.ID, Namespace: then.Namespace},
				"The job was stopped, and the rollback would not change its spec, so it stays stopped."))
		case !then.RunsToAnEnd && (!isSame || !now.Passed || now.Orphan && !then.Orphan || isHalfwayBack || hasCanaries):
			differing = append(differing, then)
		case isSame:
			same = append(same, then)
		default:
			stays = append(stays, leftBatchJob(then.Name, now))
		}
	}
	return differing, same, stays, nil
}

// hasExtraJobs reports whether the name has jobs that the restored release lacks, and that would become orphans or be pruned.
func (r restoration) hasExtraJobs() bool {
	return len(r.only) == 0 && slices.ContainsFunc(r.deployer.record.Latest().Jobs, func(now record.Job) bool {
		then, ranThen := r.restores.Job(now.Ref())
		return (!ranThen || !r.isWanted(then)) && (!now.Orphan || r.deployer.Name.Prune)
	})
}

// leftBatchJob is the result of a batch job that differs from the release to go back to. now is its latest entry.
func leftBatchJob(name record.Name, now record.Job) result.Job {
	left := leftAsItIs(result.Job{ID: name.ID, Namespace: name.Namespace, Version: &now.Version}, batchStays)
	if now.HasSpec() && !now.Passed {
		left.Notes = append(left.Notes, result.Note{Text: "The job's last run did not complete, so status may keep failing until you fix or revert the job file, and deploy."})
	}
	return left
}

// intendedJobs returns the release that the rollback begins. A job that the restored one lacks becomes an orphan.
func (r restoration) intendedJobs(ctx context.Context, moving []record.Job) (jobs []record.Job, err error) {
	jobs = slices.Clone(r.deployer.record.Latest().Jobs)
	for i, now := range jobs {
		if !r.covers(now) {
			continue
		}
		then, ranThen := r.restores.Job(now.Ref())
		if len(r.only) == 0 {
			jobs[i].Orphan = !ranThen || !r.isWanted(then) || then.Orphan && now.Orphan
		}
		isUntouched := !slices.ContainsFunc(moving, func(job record.Job) bool { return job.Name == now.Name })
		if isUntouched && now.Passed && now.SpecID() == then.SpecID() {
			// Its reason, and what its file said, are about a release that was taken back.
			jobs[i].Reason, jobs[i].Said = "", then.Said
		}
		// No rollout will say what a killed run has made of a batch job.
		if !r.deployer.IsDryRun && (now.RunsToAnEnd || then.RunsToAnEnd) {
			if jobs[i], err = r.withoutDoubt(ctx, jobs[i]); err != nil {
				return nil, err
			}
		}
	}
	for _, then := range moving {
		i := slices.IndexFunc(jobs, func(job record.Job) bool { return job.Name == then.Name })
		if i < 0 {
			i, jobs = len(jobs), append(jobs, record.Job{Name: then.Name})
		}
		job := &jobs[i]
		job.InDoubt, job.Said, job.OwnsResources, job.Needs = true, then.Said, then.OwnsResources, then.Needs
	}
	return jobs, nil
}

// targetsOf reads the kept specs of some of the restored release's jobs.
func (r restoration) targetsOf(ctx context.Context, entries []record.Job) ([]target, error) {
	d := r.deployer
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	jobs := d.Name.jobsOf(r.restores.Jobs, entries)
	targets := make([]target, len(entries))
	return targets, r.forEach(len(entries), func(i int) (err error) {
		job := jobs[i]
		if k := slices.IndexFunc(r.given, func(given release.Job) bool { return given.Ref == job.Ref }); k >= 0 {
			job.Options, job.CheckIndex = r.given[k].Options, r.given[k].CheckIndex
		}
		job.Options.PreserveResources = !entries[i].OwnsResources
		targets[i], err = r.targetOf(ctx, job, entries[i])
		return err
	})
}

func (r restoration) targetOf(ctx context.Context, job release.Job, entry record.Job) (target, error) {
	d := r.deployer
	kept, err := r.store.Spec(ctx, entry.Spec)
	if err != nil {
		return target{}, err
	}
	if kept == nil {
		return target{}, result.Refusef(result.CodeRecord,
			"the history of %s has lost the spec that job %q had in the release to roll back to. Pick another release with to-release, or deploy that release's commit.",
			r.store.Where(), job.Ref.ID)
	}
	name := fmt.Sprint("release ", r.restoredNumber())
	old := receipt.Receipt{Digest: entry.Digest, Said: entry.Said, Commit: r.restores.Commit}
	past, err := d.planner().HistoryOf(ctx, job.Ref)
	if isPurged(err) {
		t := newTarget(job, nil, kept, name, old)
		t.lastKeys = secrets.Keys{}
		for _, key := range d.record.Entries(job.Ref)[0].Keys {
			t.lastKeys[secrets.NameOf(key)] = key
		}
		return t, nil
	}
	if err != nil {
		return target{}, err
	}
	var source *api.JobSubmission
	if _, of, err := past.Named(*kept.Version); err == nil && *kept.CreateIndex == *past.LiveJob().CreateIndex {
		old.CommittedLines, old.Images = jobspec.Value(of.Receipt).CommittedLines, jobspec.Value(of.Receipt).Images
		source, _ = d.Cluster.SourceOf(ctx, job.Ref, kept)
	}
	if !entry.OwnsResources {
		kept = withLastTuning(kept, entry, past)
	}
	t := newTarget(job, &past, kept, name, old)
	// A run that finishes this rollback leaves out the jobs that are back, and must count as the same one.
	t.source, t.back.Receipt.Deploy = source, receipt.DeployOf([]string{r.store.Path(), name})
	if _, isKnown := past.LiveSaid(); !isKnown {
		t.back.LiveSaid = d.record.Said(job.Ref)
	}
	return t, nil
}

// withLastTuning returns the version with which an entry's release ran last, or the kept spec if Nomad retains none that is good.
// A spec is kept once, so the entry's own version may be a later one.
func withLastTuning(kept *api.Job, entry record.Job, past rollback.History) *api.Job {
	for _, number := range []uint64{entry.Version, *kept.Version} {
		_, of, err := past.Named(number)
		if err == nil && *kept.CreateIndex == *past.LiveJob().CreateIndex && of.IsGood && of.HasCodeOf(kept) {
			return of.Job()
		}
	}
	return kept
}
