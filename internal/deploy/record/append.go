package record

import (
	"reflect"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Outcome is what a run has made of a name's jobs.
type Outcome struct {
	// Release has no number yet.
	Release Release
	// MadeVersions is true if the run has registered a job, even one that was then taken back.
	MadeVersions bool
	// OnlyFinishes is true for a run that can only finish the latest release, as promote does.
	OnlyFinishes bool
	// IsOfAllFiles is true for a deploy that was given all of the name's jobs.
	IsOfAllFiles bool
}

// Begun returns the record with a release that is about to be written.
func (r Record) Begun(release Release) Record {
	release.Number, release.Status = r.Latest().Number+1, result.Started
	r.Releases = append(slices.Clone(r.Releases), release)
	return r
}

// PromotedWith returns the record with its latest release as healthy, and with jobs, all passed, as its jobs.
func (r Record) PromotedWith(jobs []Job) Record {
	release := r.Latest()
	release.Status, release.Jobs, release.StoredJobs = result.Healthy, slices.Clone(jobs), Blob{}
	for i, job := range release.Jobs {
		release.Jobs[i].Passed = job.Passed || !job.Orphan
	}
	r.Releases = append(slices.Clone(r.Releases[:len(r.Releases)-1]), release)
	return r
}

// ReleasesSince returns the numbers of the releases that have followed the last one with an entry's spec.
func (r Record) ReleasesSince(entry Job) (numbers []int) {
	for _, release := range slices.Backward(r.Releases) {
		if job, _ := release.Job(entry.Ref()); job.SpecID() == entry.SpecID() {
			break
		}
		numbers = append(numbers, release.Number)
	}
	return numbers
}

// WithLeft returns the record with some releases marked as left by a way back.
func (r Record) WithLeft(numbers []int) Record {
	r.Releases = slices.Clone(r.Releases)
	for i, release := range r.Releases {
		r.Releases[i].WasLeft = release.WasLeft || slices.Contains(numbers, release.Number)
	}
	return r
}

// change is what a run's outcome does to a record.
type change int

const (
	noChange change = iota
	addsRelease
	// replacesLatest gives the latest release the run's verdict and origin.
	replacesLatest
	// finishesLatest gives it the run's verdict, and keeps its origin.
	finishesLatest
	// updatesJobs keeps both. The run has changed nothing, but it knows the jobs' versions, and what their files say.
	updatesJobs
)

func (r Record) changeBy(o Outcome) change {
	release, latest := o.Release, r.Latest()
	hasOtherJobs := !release.HasSameJobs(latest)
	// Such an attempt has left no trace in the jobs, and belongs in the history all the same.
	isFailedAttempt := o.MadeVersions && !release.Status.OK()
	hasPassedAtLast := release.IsGood() && !r.Running().IsGood()
	// A rollback that has only undone an edit must be known as one, or another would go further.
	hasGoneBack := o.MadeVersions && release.IsRollback()
	triesCanariesAgain := o.MadeVersions && release.Status == result.AwaitingPromotion && latest.Status == result.Failed
	switch {
	case len(r.Releases) == 0 && !o.MadeVersions && (!release.Status.OK() || len(release.Jobs) == 0):
		return noChange
	case len(r.Releases) == 0:
		return addsRelease
	case o.OnlyFinishes && !latest.IsGood():
		return finishesLatest
	case o.OnlyFinishes && !hasOtherJobs:
		return updatesJobs
	case o.finishes(latest):
		return replacesLatest
	case hasOtherJobs, isFailedAttempt, hasPassedAtLast, hasGoneBack, triesCanariesAgain:
		return addsRelease
	}
	return updatesJobs
}

// Ended returns the record with a run's outcome. r is the record from before that run.
func (r Record) Ended(o Outcome) Record {
	before := r
	release, latest := o.Release, r.Latest()
	release.Number = latest.Number
	switch r.changeBy(o) {
	case noChange:
		return r
	case addsRelease:
		release.Number++
	case finishesLatest:
		release.Origin, release.Restores, release.Leaves, release.RestoresSecrets = latest.Origin, latest.Restores, latest.Leaves, latest.RestoresSecrets
	case updatesJobs:
		release = latest
		if run := o.Release.Run; o.IsOfAllFiles && o.Release.Status.OK() && run != latest.Run && !latest.LastRun().IsLaterThan(run) && run.ID != 0 {
			release.ConfirmedBy = run
		}
		isDeployedAgain := o.MadeVersions && o.Release.IsGood()
		release.WasLeft = latest.WasLeft && !isDeployedAgain
		if !reflect.DeepEqual(o.Release.Jobs, latest.Jobs) {
			release.Jobs, release.StoredJobs = o.Release.Jobs, Blob{}
		}
	}
	earlier := slices.DeleteFunc(slices.Clone(r.Releases), func(other Release) bool { return other.Number == release.Number })
	r.Releases = append(earlier, release)
	for i := range r.Releases {
		// We have held the lock, so such a run is dead.
		if r.Releases[i].Status == result.Started {
			r.Releases[i].Status = result.Cancelled
		}
	}
	// The latest release may have been replaced, and old ones are dropped.
	return r.trimmed().rememberingFormerOf(before.Begun(release))
}

// finishes reports whether the run has taken up the work of a release that had no verdict.
func (o Outcome) finishes(earlier Release) bool {
	isSameIntent := earlier.Commit == o.Release.Commit && earlier.Restores == o.Release.Restores
	hadNoVerdict := earlier.Status.HasNoVerdict() || earlier.Status == result.AwaitingPromotion
	isSameWork := earlier.HasSameJobs(o.Release)
	if earlier.Status == result.Started {
		// Two runs may share a commit, or have none, and still differ. What the killed
		// one may have set must stay known until there is a good release again.
		isSameWork = o.Release.IsGood() || !o.hasOtherSizesThan(earlier)
	}
	return earlier.Number > 0 && isSameIntent && hadNoVerdict && isSameWork
}

// hasOtherSizesThan reports whether the run's files differ from a release's in a count, or in a task's resources.
func (o Outcome) hasOtherSizesThan(earlier Release) bool {
	if o.Release.IsRollback() {
		return false
	}
	return slices.ContainsFunc(o.Release.Members(), func(job Job) bool {
		was, _ := earlier.Job(job.Ref())
		return was.InDoubt && !diff.Same(job.Said, was.Said)
	})
}

func (r Record) trimmed() Record {
	good := r.LastGood()
	oldest := r.Releases[max(0, len(r.Releases)-Kept)].Number
	r.Releases = slices.DeleteFunc(slices.Clone(r.Releases), func(release Release) bool { return release.Number < oldest && release.Number != good.Number })
	return r
}

// keptRuns bounds Ran, which must fit in one variable.
const keptRuns = 1000

// WithRun returns the record with a once job's fingerprint as the newest.
func (r Record) WithRun(fingerprint string) Record {
	r.Ran = append(slices.DeleteFunc(slices.Clone(r.Ran), func(known string) bool { return known == fingerprint }), fingerprint)
	r.Ran = r.Ran[max(0, len(r.Ran)-keptRuns):]
	return r
}

// HasRun reports whether a once job with any of the fingerprints has completed.
func (r Record) HasRun(fingerprints []string) bool {
	return slices.ContainsFunc(fingerprints, func(fingerprint string) bool { return slices.Contains(r.Ran, fingerprint) })
}
