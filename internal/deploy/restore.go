package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// rollBack is Rollback with what the record adds: a longer history, and the set of jobs that ran together. given may be empty.
func (l *ledger) rollBack(ctx context.Context, given []release.Job, to Destination) result.Result {
	d := l.deployer
	if err := l.catchUp(ctx); err != nil {
		return notBegun(err)
	}
	latest := d.record.Latest()
	isRecorded := func(job release.Job) bool { return len(d.record.Entries(job.Ref)) > 0 }
	stranger := slices.IndexFunc(given, func(job release.Job) bool { return !isRecorded(job) })
	isOfOneStranger := len(given) == 1 && stranger == 0 && to.Release == nil && (latest.Number > 0 || d.Name.JobID != "")
	switch {
	case to.Version != nil, isOfOneStranger:
		return l.restoreVersions(ctx, given, to, nil)
	case latest.Number == 0:
		return notBegun(d.noRecord(ctx))
	}
	only := narrowedTo(given, latest, d.Name.JobID != "")
	outside, err := l.changesFromOutside(ctx, only)
	if err != nil {
		return notBegun(err)
	}
	timeline := rollback.OfRecord(d.Name.Store.Title(), d.record, only).WithEdits(outside.edited)
	live, number, keepsStops := timeline.Live(), jobspec.Value(to.Release), false
	live.IsStopped = live.IsStopped || len(outside.stopped) > 0
	if to.Release == nil {
		step, err := timeline.Target(d.Name.Prune && len(only) == 0)
		if _, hasNoTarget := errors.AsType[rollback.NoTarget](err); hasNoTarget && d.record.Releases[0].Number == 1 {
			return l.restoreVersions(ctx, l.jobsToRollBack(given, only), to, err)
		}
		if err != nil {
			return notBegun(err)
		}
		number, to.RestoresSecrets = step.Number, to.RestoresSecrets || live.RestoresSecrets
		onlyStarts := step == live || live.Kind == rollback.WayBack && live.IsStopped
		keepsStops = !onlyStarts
		if live.Kind == rollback.Edited && step.Number == live.Number {
			warnOfUndoingEdits(d.Observer, outside.edited)
		}
	}
	old, err := rollback.Numbered(d.record, number)
	if err != nil {
		return notBegun(err)
	}
	l.restores = old
	if len(only) > 0 {
		l.leaves = d.record.Running().Number
	}
	d.Origin.Commit = old.Commit
	namesAnotherRelease := to.Release != nil && latest.Restores != 0 && latest.Restores != l.restoredNumber()
	back := restoration{ledger: l, given: given, only: only, outsideChanges: outside, isBackAlready: live.Kind == rollback.WayBack && !namesAnotherRelease}
	back.keepsStops = keepsStops && (back.isBackAlready || back.movesARunningJob())
	hasSameCommit := old.Commit != "" && old.Commit == d.record.Running().Commit
	res := back.run(ctx, to)
	if hasSameCommit {
		res.SameCommitRelease = number
	}
	return res
}

// narrowedTo returns the jobs that a rollback is limited to. It returns none if that is about the whole release.
func narrowedTo(given []release.Job, latest record.Release, isPicked bool) (only []jobspec.Ref) {
	for _, job := range given {
		only = append(only, job.Ref)
	}
	leavesOutAMember := slices.ContainsFunc(latest.LastingMembers(), func(member record.Job) bool { return !slices.Contains(only, member.Ref()) })
	if !isPicked && !leavesOutAMember {
		return nil
	}
	return only
}

// jobsToRollBack returns the jobs that the run was given, or else the latest release's.
func (l *ledger) jobsToRollBack(given []release.Job, only []jobspec.Ref) []release.Job {
	if latest := l.deployer.record.Latest(); len(only) == 0 {
		return l.deployer.Name.jobsOf(latest.Jobs, latest.LastingMembers())
	}
	return given
}

// restoreVersions goes by the versions that Nomad retains, and records the result. If the record
// was asked first, noTarget is its answer. That stands, unless there is a good version from before the name.
func (l *ledger) restoreVersions(ctx context.Context, jobs []release.Job, to Destination, noTarget error) result.Result {
	d := l.deployer
	if len(jobs) == 0 {
		return notBegun(noTarget)
	}
	picked, refused := d.pickVersions(ctx, jobs, to)
	isInRecord := func(t target) bool {
		entries := d.record.Entries(t.job.Ref)
		return len(entries) > 0 && *t.spec.Version >= entries[len(entries)-1].Version && !t.past.LiveRelease().IsRollbackCommand()
	}
	hasNoGoodVersion := refused != nil && refused.Reason == result.CodeInput
	if noTarget != nil && (hasNoGoodVersion || slices.ContainsFunc(picked.targets, isInRecord)) {
		return notBegun(noTarget)
	}
	if refused != nil {
		return *refused
	}
	intended, isAnyRecorded := slices.Clone(d.record.Latest().Jobs), false
	for _, t := range picked.targets {
		if i := slices.IndexFunc(intended, func(job record.Job) bool { return job.Ref() == t.job.Ref }); i >= 0 {
			intended[i].InDoubt, intended[i].Said, isAnyRecorded = true, t.back.Said, true
		}
	}
	if !isAnyRecorded {
		return d.goBackUnrecorded(ctx, picked)
	}
	old, planned, refused := d.planWayBack(ctx, picked.targets)
	if refused != nil {
		return *refused
	}
	l.leaves = d.record.Running().Number
	if d.IsDryRun {
		picked.same = nil
	}
	return l.apply(ctx, old, planned, intended, func() []result.Job { return slices.Concat(picked.staying, d.lookAtUntouched(ctx, picked.same)) })
}
