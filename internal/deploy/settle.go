package deploy

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// settle returns the release's jobs as the run has left them, and keeps each spec that is new.
func (l *ledger) settle(ctx context.Context, e ending) ([]record.Job, error) {
	runOf := map[jobspec.Ref]*jobRun{}
	for _, r := range e.runs {
		runOf[r.job.Ref] = r
	}
	jobs := slices.DeleteFunc(slices.Clone(e.jobs), func(j record.Job) bool { return slices.Contains(e.removed, j.Ref()) })
	wasLatestTakenBack := l.deployer.record.Latest().Failure == record.TakenBack
	err := l.forEach(len(jobs), func(i int) (err error) {
		if r := runOf[jobs[i].Ref()]; r != nil {
			earlier := jobs[i]
			jobs[i], err = l.settleJob(ctx, earlier, r)
			jobs[i].Reason = reasonAfter(r, earlier)
			if r.changesSpec {
				jobs[i].Changes = r.changes
			}
		} else if jobs[i].Passed && wasLatestTakenBack {
			// The reason is about a version that is gone.
			jobs[i].Reason = ""
		}
		if !jobs[i].InDoubt {
			jobs[i].Intent = ""
		}
		return err
	})
	// A new job that was never registered is no part of the release.
	return slices.DeleteFunc(jobs, func(j record.Job) bool { return !j.HasSpec() && !j.InDoubt }), err
}

// reasonAfter keeps the earlier reason if the run has neither written the job nor judged it anew.
func reasonAfter(r *jobRun, earlier record.Job) result.Code {
	hasWrittenIt := r.madeVersion != nil
	hasVerifiedIt := r.gate != nil && r.judged != nil
	wasInterrupted := earlier.Reason == result.CodeCancelled || earlier.Reason == result.CodeTimeout
	hasSeenItFailSince := wasInterrupted && r.result.Status == result.Failed
	if hasWrittenIt || hasVerifiedIt || hasSeenItFailSince {
		return r.result.Reason
	}
	failedOnChecks := earlier.Reason == result.CodeVerifyFailed || earlier.Reason == result.CodeVerifyInconclusive
	hasNeverPassedChecks := failedOnChecks && !earlier.Passed
	if r.hasSeenItPass() && !hasNeverPassedChecks {
		return ""
	}
	return earlier.Reason
}

// settleJob returns a job's entry as the run has left it. job is the entry with which the run began.
func (l *ledger) settleJob(ctx context.Context, job record.Job, r *jobRun) (record.Job, error) {
	before, _ := l.deployer.record.Latest().Job(job.Ref())
	isUntouched := !r.result.Changed && !before.InDoubt
	if isUntouched && !r.hasGoodVersion() {
		// The run has not got to the job, or has only found it failing.
		before.Name, before.Orphan = job.Name, false
		return before, nil
	}
	registerHadNoAnswer := r.madeVersion == nil && r.result.Changed && r.result.Status.HasNoVerdict()
	if registerHadNoAnswer {
		job.InDoubt = true
		return job, nil
	}

	version, err := versionToRecord(ctx, r)
	if err != nil {
		return job, err
	}
	job.InDoubt = false
	if version == nil || *version.Stop && !job.HasSpec() {
		return job, nil
	}

	same, err := l.keptAs(ctx, job, version, r)
	if err != nil {
		return job, err
	}
	wasTakenBack := r.result.RolledBack && !r.result.Status.OK()
	if wasTakenBack && !same.HasSpec() {
		var isEdited bool
		same, isEdited, err = l.takenBackTo(ctx, job, version)
		if err != nil {
			return job, err
		}
		if isEdited {
			// The entry keeps its old modify index, so the edit is still drift.
			same.Orphan = false
			return same, nil
		}
	}

	if wasTakenBack || r.isTakenBack {
		// What the run's file has said is about a version that is gone.
		if said, isKnown := l.deployer.record.LastSaidWith(job.Ref(), same.Spec); isKnown {
			job.Said = said
		}
	}
	hadPassed := same.Passed && !same.RanEarlier
	job.Spec, job.Digest, job.Images = same.Spec, same.Digest, same.Images
	if isRunsOwn := r.judged != nil && !diff.HasDrifted(r.judged, version, true); isRunsOwn && !same.HasSpec() {
		job.Digest = r.digestOfSpec()
	}
	job.Passed, job.RanEarlier = hadPassed || r.hasSeenItPass(), false

	return l.recordVersion(ctx, job, version, r.result.Images)
}

// hasGoodVersion reports whether the run has judged a version, and found nothing wrong with it.
func (r *jobRun) hasGoodVersion() bool {
	return r.judged != nil && r.result.Status.OK()
}

// versionToRecord is the version that the run has judged, unless that may have been taken back since.
// It is nil if the job does not exist.
func versionToRecord(ctx context.Context, r *jobRun) (*api.Job, error) {
	// If someone else has replaced our version, the record keeps ours, and so shows theirs as drift.
	isOursReplaced := r.result.Status == result.Superseded && r.madeVersion != nil
	if isOursReplaced || r.hasGoodVersion() {
		return r.judged, nil
	}
	return r.deployer.Cluster.Job(ctx, r.job.Ref)
}

// recordVersion makes an entry stand for a version. If the entry has no spec yet, the version is kept as its spec.
func (l *ledger) recordVersion(ctx context.Context, job record.Job, version *api.Job, inspected []result.Image) (record.Job, error) {
	if !job.HasSpec() {
		spec, err := l.store.PutSpec(ctx, version)
		if err != nil {
			return job, err
		}
		job.Spec, job.Images = spec, imagesOf(version, inspected)
	}
	job.Version, job.CreateIndex, job.ModifyIndex = *version.Version, *version.CreateIndex, *version.JobModifyIndex
	job.Keys = slices.Sorted(maps.Values(secrets.KeysOf(version)))
	job.RunsToAnEnd = jobspec.RunsToAnEnd(version)
	return job, nil
}

// withoutDoubt returns the entry of a batch job that this run will not write. If a killed
// run has made another version of it, the entry is then that version's.
func (l *ledger) withoutDoubt(ctx context.Context, job record.Job) (record.Job, error) {
	if !job.InDoubt {
		return job, nil
	}
	d := l.deployer
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	job.InDoubt = false
	live, err := d.Cluster.Job(ctx, job.Ref())
	if err != nil || live == nil || jobspec.ModifyIndexOf(live) == job.ModifyIndex {
		return job, err
	}
	wasStoppedBefore := *live.Stop && !job.HasSpec()
	if wasStoppedBefore {
		return job, nil
	}
	wasOnlyStopped := *live.Stop && *live.CreateIndex == job.CreateIndex && *live.Version == job.Version+1
	if wasOnlyStopped && job.RunsToAnEnd && job.Passed {
		// A stop does not undo what the job has completed. With no spec, the entry gets the live one.
		job.Spec, job.RanEarlier = record.Blob{}, true
		return l.recordVersion(ctx, job, live, nil)
	}
	named := release.Job{Ref: job.Ref(), Options: d.Name.Options}
	look := d.newJobRun(named, named.Result())
	look.watchExisting(live)
	outcome, err := look.watch.Look(ctx)
	if err != nil {
		return job, err
	}
	job.Spec, job.Digest, job.Passed, job.RanEarlier = record.Blob{}, "", outcome.Status == result.Completed, false
	return l.recordVersion(ctx, job, live, nil)
}

// keptAs returns the record's entry whose spec a stored version is, or the zero Job. If we may have
// made the version, other counts or resources may be an edit of the file's, and no tuning.
func (l *ledger) keptAs(ctx context.Context, job record.Job, version *api.Job, r *jobRun) (record.Job, error) {
	latest, _ := l.deployer.record.Latest().Job(job.Ref())
	if latest.ModifyIndex == *version.JobModifyIndex && latest.HasSpec() {
		return latest, nil
	}
	mayBeOurs := r.madeVersion != nil || latest.InDoubt
	restored, _ := l.restores.Job(job.Ref())
	lastGood, _ := l.deployer.record.LastGood().Job(job.Ref())
	candidates := []record.Job{restored, latest, lastGood}
	// A rollback to a version may return to any entry, and a job that is started again has left the latest release.
	if returnsToAVersion := l.leaves != 0 && l.restores.Number == 0; returnsToAVersion || !latest.HasSpec() {
		candidates = append(candidates, l.deployer.record.Entries(job.Ref())...)
	}
	// Where the run has registered a file of its own, the digests tell without a spec being read.
	isRunsOwnChange := r.changesSpec && version == r.judged && r.job.WayBack == nil && r.job.Spec.File != ""
	specOf := l.store.SpecReader()
	for _, candidate := range candidates {
		isOtherRelease := isRunsOwnChange && candidate.Digest != "" && candidate.Digest != r.digestOfSpec()
		if !candidate.HasSpec() || isOtherRelease {
			continue
		}
		kept, err := specOf(ctx, candidate.Spec)
		if err != nil {
			return record.Job{}, err
		}
		if kept == nil {
			continue
		}
		// A rollback has not made the version from a file, but from the restored spec and the live tuning.
		mayBeFromAFile := mayBeOurs && candidate.Spec != restored.Spec
		// An entry that is in doubt may pair the old spec with what a new file says, so its Said proves nothing.
		fileSaysTheSame := !candidate.InDoubt && diff.Same(job.Said, candidate.Said)
		var isSame bool
		switch {
		case mayBeFromAFile && !fileSaysTheSame:
			isSame = diff.SameRelease(kept, version) && diff.SameCounts(kept, version)
		case mayBeFromAFile && r.setsResources:
			// An edit that tuning has held back applies later, as after a stop, though the file then says the same.
			isSame = diff.SameRelease(kept, version)
		default:
			isSame = l.isOnlyTuned(candidate, kept, version)
		}
		if isSame {
			return candidate, nil
		}
	}
	return record.Job{}, nil
}

// takenBackTo returns the entry that a failed deploy has gone back to, or the zero Job.
// Such a version has come back with whatever others had done to it: their tuning, and if isEdited their edits.
func (l *ledger) takenBackTo(ctx context.Context, job record.Job, version *api.Job) (entry record.Job, isEdited bool, _ error) {
	for _, entry = range l.deployer.record.SincePassed(job.Ref()) {
		if !entry.HasSpec() {
			continue
		}
		kept, err := l.store.Spec(ctx, entry.Spec)
		if err != nil || kept != nil && l.isOnlyTuned(entry, kept, version) {
			return entry, false, err
		}
	}
	if entry.Passed && !entry.InDoubt {
		return entry, true, nil
	}
	return record.Job{}, false, nil
}

// isOnlyTuned reports whether a version is an entry's kept spec, apart from what others have scaled or tuned.
// A value that a file has asked for since the last good release is no tuning: a killed run may have set it.
func (l *ledger) isOnlyTuned(entry record.Job, kept, version *api.Job) bool {
	if diff.HasDrifted(kept, version, !entry.OwnsResources) {
		return false
	}
	said := l.deployer.record.Said(entry.Ref())
	lastGood, _ := l.deployer.record.LastGood().Job(entry.Ref())
	hasOurCount := slices.ContainsFunc(version.TaskGroups, func(group *api.TaskGroup) bool {
		asksForIt := func(g jobspec.GroupSize) bool { return g.Name == *group.Name && g.Count == *group.Count }
		hasChanged := *kept.LookupTaskGroup(*group.Name).Count != *group.Count
		return hasChanged && slices.ContainsFunc(said, asksForIt) && !slices.ContainsFunc(lastGood.Said, asksForIt)
	})
	return !hasOurCount && !saidByTask(said).HasEdit(saidByTask(lastGood.Said), kept, version)
}

// imagesOf names a version's images. One that was pinned has its tag too.
func imagesOf(version *api.Job, inspected []result.Image) (names []string) {
	for _, task := range jobspec.Tasks(version) {
		name, _ := task.Config["image"].(string)
		for _, image := range inspected {
			if image.Pinned && strings.HasSuffix(name, "@"+image.Digest) {
				name = image.Name + "@" + image.Digest
			}
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
