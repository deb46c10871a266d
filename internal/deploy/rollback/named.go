package rollback

import (
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// OfRecord returns the Timeline of a name, whose record must have a release. If only lists any jobs, it is the Timeline of those alone.
// title names the release in messages.
func OfRecord(title string, r record.Record, only []jobspec.Ref) Timeline {
	b := recordReader{Timeline: Timeline{subject: title, unit: "release"}, only: only, stepOf: map[int]*Step{}}
	for _, release := range r.Releases {
		b.add(release)
		b.stepOf[release.Number], b.last = b.Live(), release
	}
	return b.Timeline
}

// WithEdits returns the Timeline after someone has edited some of its jobs from outside.
func (t Timeline) WithEdits(edited []jobspec.Ref) Timeline {
	if len(edited) == 0 {
		return t
	}
	live := t.Live()
	edit := &Step{Kind: Edited, Number: live.Number, jobs: maps.Clone(live.jobs), previous: live}
	for _, ref := range edited {
		edit.jobs[ref] = job{spec: "edited"}
	}
	t.steps = append(slices.Clone(t.steps), edit)
	return t
}

// Numbered returns the release that to-release names.
func Numbered(r record.Record, number int) (record.Release, error) {
	i := slices.IndexFunc(r.Releases, func(release record.Release) bool { return release.Number == number })
	if i < 0 {
		return record.Release{}, result.Refusef(result.CodeInput,
			"the history has no release %d. The oldest release is %d, and the latest is %d.", number, r.Releases[0].Number, r.Latest().Number)
	}
	return r.Releases[i], nil
}

// recordReader is the state of one call of OfRecord.
type recordReader struct {
	Timeline
	only []jobspec.Ref
	// stepOf has the step of each release, by its number.
	stepOf map[int]*Step
	// last is the release before the one that is being added.
	last record.Release
	// run is the one that has made the live step, and stop is the release that has since stopped some of its jobs, or nil.
	run  record.Origin
	stop *Step
}

func (b *recordReader) add(release record.Release) {
	step := b.stepFor(release)
	if len(b.steps) == 0 {
		b.steps, b.run = []*Step{step}, release.Origin
		return
	}
	live := b.Live()
	isSame := maps.Equal(step.jobs, live.jobs)
	// A rollback of other jobs says nothing of those that are asked about.
	hasNewVersions := len(b.only) == 0 || b.hasNewVersions(release)
	switch {
	case release.IsStop():
		live.IsStopped, b.stop = live.IsStopped || !isSame, step
		return
	case b.startsOnlySomeJobs(release, step):
		b.stop = step
		return
	case release.IsRollback() && (!isSame || release.IsGood() && hasNewVersions):
		step.Kind, step.previous = WayBack, b.stepOf[release.Restores]
		// A rollback of some jobs may have found them in a release that was not good as a whole.
		isOnlyGoodInPart := release.Leaves != 0 && len(b.only) == 0 && !jobspec.Value(step.previous).IsGood
		if release.Restores == 0 || isOnlyGoodInPart {
			step.previous = b.lastGoodWithChangesOf(step)
		}
		if isSame && step.previous == nil {
			step.previous = live
		}
	case isSame && b.wasTakenBack(release):
		step.Kind, step.previous, step.IsGood = WayBack, live, false
	case release.Failure == record.TakenBack && b.stop != nil && maps.Equal(step.jobs, b.stop.jobs):
		step.Kind, step.previous, step.IsGood, step.IsStopped = WayBack, live, false, live.IsStopped
	case !isSame && release.Failure == record.TakenBack && live.earlierWithJobsOf(step) != nil:
		step.Kind, step.previous, step.IsGood = WayBack, live.earlierWithJobsOf(step), false
	case isSame:
		live.IsStopped, b.stop = false, nil
		if step.IsGood || hasFailedChecks(b.jobsOf(release)) {
			live.IsGood, live.Number = step.IsGood, step.Number
		}
		return
	case b.isFurtherStepOfRun(release, step):
		// The step before the live one is of another run.
		b.steps, b.run = b.steps[:len(b.steps)-1], record.Origin{}
		b.add(release)
		b.run = release.Origin
		return
	default:
		step.previous = live
		b.keepStopped(step)
	}
	b.steps, b.run, b.stop = append(b.steps, step), release.Origin, nil
}

// startsOnlySomeJobs reports whether a rollback has started some of the jobs that a stop had ended, as they were, and has left the others stopped.
func (b *recordReader) startsOnlySomeJobs(release record.Release, step *Step) bool {
	live := b.Live()
	if release.Leaves == 0 || b.stop == nil || len(step.jobs) >= len(live.jobs) {
		return false
	}
	for ref, now := range step.jobs {
		if now != live.jobs[ref] {
			return false
		}
	}
	return true
}

func (b *recordReader) hasNewVersions(release record.Release) bool {
	return slices.ContainsFunc(b.jobsOf(release), func(entry record.Job) bool {
		was, _ := b.last.Job(entry.Ref())
		return was.ModifyIndex != entry.ModifyIndex
	})
}

func (b *recordReader) jobsOf(release record.Release) []record.Job {
	if len(b.only) == 0 {
		return release.Jobs
	}
	return slices.DeleteFunc(slices.Clone(release.Jobs), func(entry record.Job) bool { return !slices.Contains(b.only, entry.Ref()) })
}

func (b *recordReader) stepFor(release record.Release) *Step {
	step := &Step{Number: release.Number, Commit: release.Commit, RestoresSecrets: release.RestoresSecrets, jobs: map[jobspec.Ref]job{}}
	entries := b.jobsOf(release)
	for _, entry := range entries {
		// Whether a job is an orphan says nothing about that job alone.
		known := job{spec: entry.SpecID(), runsToAnEnd: entry.RunsToAnEnd, isOrphan: entry.Orphan && len(b.only) == 0}
		if entry.InDoubt && !known.isOrphan {
			known.spec = "in doubt"
		}
		step.jobs[entry.Ref()] = known
	}
	step.IsGood = release.IsGood()
	if len(b.only) > 0 {
		step.IsGood = len(entries) > 0 && !slices.ContainsFunc(entries, func(entry record.Job) bool { return !entry.Passed || entry.InDoubt })
	}
	step.IsGood = step.IsGood && !release.WasLeft && (!release.Status.OK() || !hasFailedChecks(entries))
	return step
}

func hasFailedChecks(entries []record.Job) bool {
	return slices.ContainsFunc(entries, func(entry record.Job) bool { return !entry.Orphan && entry.Reason == result.CodeVerifyFailed })
}

// wasTakenBack is for a release that has left the jobs as they were. It reports whether it had changed any of them, and has failed.
func (b *recordReader) wasTakenBack(release record.Release) bool {
	hasFailed := release.Status == result.Failed || release.Status == result.TimedOut
	// A later run that finds a job well clears its reason.
	hasAReason := slices.ContainsFunc(b.jobsOf(release), func(entry record.Job) bool { return entry.Reason != "" })
	wasAffected := hasAReason || release.Failure == record.TakenBack && b.hasNewVersions(release)
	return hasFailed && !release.IsRollback() && release.Failure != record.Retried && b.Live().IsGood && (wasAffected || len(b.only) == 0)
}

// lastGoodWithChangesOf is for a rollback that names no release. It returns the newest good step that has the specs which it brought back, or nil.
func (b *recordReader) lastGoodWithChangesOf(back *Step) *Step {
	live := b.Live()
	changed := maps.Clone(back.jobs)
	maps.DeleteFunc(changed, func(ref jobspec.Ref, now job) bool { return now.spec == live.jobs[ref].spec })
	for _, step := range slices.Backward(b.steps) {
		lacksOne := slices.ContainsFunc(slices.Collect(maps.Keys(changed)), func(ref jobspec.Ref) bool { return step.jobs[ref].spec != changed[ref].spec })
		if step.IsGood && !lacksOne && len(changed) > 0 {
			return step
		}
	}
	return nil
}

// isFurtherStepOfRun reports whether the run that has made the live step goes on to change other jobs. The two are then one release.
func (b *recordReader) isFurtherStepOfRun(release record.Release, step *Step) bool {
	live := b.Live()
	if release.Run.ID == 0 || release.Run != b.run.Run || live.Kind != Deployed || live.previous == nil {
		return false
	}
	for ref, now := range live.jobs {
		wasChanged := now.spec != live.previous.jobs[ref].spec
		if wasChanged && step.jobs[ref].spec != now.spec {
			return false
		}
	}
	return true
}

// keepStopped has the live step end without the jobs that were stopped, if the next release has none of them either.
// They were stopped for good, so a rollback from that release does not start them.
func (b *recordReader) keepStopped(next *Step) {
	live := b.Live()
	if b.stop == nil || !b.stop.IsGood {
		return
	}
	for ref := range next.jobs {
		_, ranBefore := live.jobs[ref]
		if _, ranOn := b.stop.jobs[ref]; ranBefore && !ranOn {
			return
		}
	}
	live.Number, live.jobs = b.stop.Number, b.stop.jobs
}
