package record

import (
	"reflect"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Outcome is what a run has made of a name's jobs.
type Outcome struct {
	// Release has no number yet.
	Release Release
	// MadeVersions is true if the run has registered a job, even one that was then taken back.
	MadeVersions bool
	// OnlyFinishes is true for a run that can only finish the latest release, as promote does.
	OnlyFinishes bool
}

// Begun returns the record with a release that is about to be written.
func (r Record) Begun(release Release) Record {
	release.Number, release.Status = r.Latest().Number+1, result.Started
	r.Releases = append(slices.Clone(r.Releases), release)
	return r
}

// Ended returns the record with a run's outcome. r is the record from before that run.
func (r Record) Ended(o Outcome) Record {
	release, latest := o.Release, r.Latest()
	number := latest.Number + 1
	isNew := len(r.Releases) == 0
	hasChanged := !release.HasSameJobs(latest)
	earlier := slices.Clone(r.Releases)

	switch {
	case isNew && !o.MadeVersions && !release.Status.OK():
		return r
	case o.OnlyFinishes && !isNew && (!latest.IsGood() || !hasChanged):
		if latest.IsGood() {
			release.Status = latest.Status
		}
		release.Origin, release.Restores = latest.Origin, latest.Restores
		number, earlier = latest.Number, earlier[:len(earlier)-1]
	case o.finishes(latest):
		number, earlier = latest.Number, earlier[:len(earlier)-1]
	case isNew, hasChanged:
	case o.MadeVersions && !release.Status.OK():
		// The attempt has left no trace in the jobs, and belongs in the history all the same.
	case release.Status.OK() && !r.Running().IsGood() && release.IsGood():
		// What had failed has passed now.
	default:
		// The run has changed nothing, but it knows the jobs' versions, and what their files say.
		jobs := release.Jobs
		release = latest
		if !reflect.DeepEqual(jobs, latest.Jobs) {
			release.Jobs, release.StoredJobs = jobs, Blob{}
		}
		number, earlier = latest.Number, earlier[:len(earlier)-1]
	}
	release.Number = number
	r.Releases = append(earlier, release)
	for i := range r.Releases {
		// We have held the lock, so such a run is dead.
		if r.Releases[i].Status == result.Started {
			r.Releases[i].Status = result.Cancelled
		}
	}
	return r.trimmed()
}

// finishes reports whether the run has taken up the work of a release that had no verdict.
func (o Outcome) finishes(earlier Release) bool {
	isSameIntent := earlier.Commit == o.Release.Commit && earlier.Restores == o.Release.Restores
	hadNoVerdict := earlier.Status.ExitCode() == 3 || earlier.Status == result.AwaitingPromotion
	isSameWork := earlier.Status == result.Started || earlier.HasSameJobs(o.Release)
	return earlier.Number > 0 && isSameIntent && hadNoVerdict && isSameWork
}

func (r Record) trimmed() Record {
	good := r.LastGood()
	oldest := r.Releases[max(0, len(r.Releases)-Kept)].Number
	r.Releases = slices.DeleteFunc(r.Releases, func(release Release) bool { return release.Number < oldest && release.Number != good.Number })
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
