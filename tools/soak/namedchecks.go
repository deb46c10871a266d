package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// namedObservation is all that a check knows of one step of a named release.
type namedObservation struct {
	name                    string
	step                    namedStep
	runs                    []run
	before, after           namedState
	modelBefore, modelAfter model
}

// laterRun returns which of two runs at once has had the lock last.
func (o namedObservation) laterRun() int {
	_, firstEnd := spanOf(o.runs[0].writes)
	_, secondEnd := spanOf(o.runs[1].writes)
	if firstEnd.After(secondEnd) {
		return 0
	}
	return 1
}

// finished returns the step's last command and its run, if that has one of the verbs and was not killed.
func (o namedObservation) finished(verbs ...string) (c namedCommand, r run, _ bool) {
	switch s := o.step.(type) {
	case namedCommand:
		c, r = s, o.runs[len(o.runs)-1]
	case twoDeploys:
		c, r = namedCommand{verb: "deploy", commit: s[o.laterRun()]}, o.runs[o.laterRun()]
	}
	return c, r, slices.Contains(verbs, c.verb) && !r.killed
}

// statusOf returns what `status` says of a job, or "" if it does not list it.
func (o namedObservation) statusOf(job role) string {
	for _, listed := range o.after.status.result.Jobs {
		if listed.ID == o.name+"-"+string(job) {
			return listed.Status
		}
	}
	return ""
}

// runsCommit returns how the services of the release differ from a commit's, apart from meddling and tuning.
func (o namedObservation) runsCommit(c commit, withMemory bool) error {
	for _, job := range services() {
		now, file := o.after.jobs[job], c.files[job]
		switch {
		case c.has(job) != (o.statusOf(job) != ""):
			return fmt.Errorf("status and %s disagree on whether the release has %s", c, job)
		case !c.has(job), o.modelAfter.stoppedOutside[job]:
		case !now.servesOnly(file.name()):
			return fmt.Errorf("%s does not run as %s has it", job, c)
		case withMemory && now.memory() != file.memory && now.memory() < leastTuned:
			return fmt.Errorf("%s has %d MB, which is neither tuning nor what %s says", job, now.memory(), c)
		}
	}
	return nil
}

func (s state) memory() int { return *resourcesOf(s.job).MemoryMB }
func (s state) cpu() int    { return *resourcesOf(s.job).CPU }

func spanOf(requests []nomadtest.Request) (first, last time.Time) {
	if len(requests) == 0 {
		return first, last
	}
	return requests[0].At, requests[len(requests)-1].At
}

// brokenNamedChecks has the table of checks of a named release.
func brokenNamedChecks(o namedObservation, done sequence) (broken []violation) {
	for _, row := range []struct {
		name  string
		check func(namedObservation) error
	}{
		{"a name's verdict is right", verdictIsRight},
		{"status is healthy and names the commit", statusNamesTheCommit},
		{"a release that was taken back is not named", statusNamesWhatWasKept},
		{"drift is reported exactly when there is some", driftIsExact},
		{"edits apply and tuning stays", editsApplyAndTuningStays},
		{"rollback restores the right release", rollbackRestoresTheRightRelease},
		{"twice is once for a name", namedTwiceIsOnce},
		{"two runs take turns", runsTakeTurns},
		{"only what should stop is stopped", onlyRemovedJobsStop},
		{"a once job runs once", onceRunsOnce},
		{"nothing running or kept lacks its secret", nothingKeptLacksItsSecret},
		{"release numbers only rise", numbersOnlyRise},
		{"no variables pile up", nothingPilesUp},
	} {
		if problem := row.check(o); problem != nil {
			broken = append(broken, violation{check: row.name, problem: problem, sequence: done, before: o.before, after: o.after, runs: o.runs})
		}
	}
	return broken
}

func verdictIsRight(o namedObservation) error {
	c, _, _ := o.finished()
	for _, r := range o.runs {
		var isRight bool
		switch {
		case r.killed:
			continue
		case c.commit.crashes():
			isRight = r.result.Status == "failed"
		case c.verb == "rollback" && r.result.Status == "rejected":
			isRight = o.modelBefore.wayBack == nil && slices.Contains([]string{"input", "not-found"}, r.result.Reason)
		case c.verb == "stop" && r.result.Reason == "not-found":
			// Every deploy so far has been killed before it wrote anything.
			hasAJob := slices.ContainsFunc(roles(), func(job role) bool { return o.before.jobs[job].job != nil })
			isRight = o.before.record.latest() == 0 && !hasAJob
		case c.verb == "rollback" && r.result.Status == "drifted":
			isRight = o.modelAfter.hasMeddling(o.after)
		default:
			isRight = r.isGreen()
		}
		if !isRight {
			return fmt.Errorf("the run has ended %s/%s", r.result.Status, r.result.Reason)
		}
	}
	return nil
}

func statusNamesTheCommit(o namedObservation) error {
	c, r, isFinished := o.finished("deploy", "rollback")
	if !isFinished || !r.isGreen() {
		return nil
	}
	status := o.after.status.result
	// A rollback does not touch a job that is the same in both releases.
	mayHaveDrift := c.verb == "rollback" && status.Status == "drifted"
	named, wasGood := o.modelAfter.released[status.Release.Commit]
	switch {
	case status.Status != "healthy" && !mayHaveDrift:
		return fmt.Errorf("status is %s/%s after a green run", status.Status, status.Reason)
	case status.Release != r.result.Release:
		return fmt.Errorf("the run names the release %v, and status %v", r.result.Release, status.Release)
	case !wasGood:
		return fmt.Errorf("status names %q, which was never a good release", status.Release.Commit)
	case c.verb == "rollback":
		return o.runsCommit(named, true)
	case o.modelBefore.current != nil && !c.commit.hasServicesOf(*o.modelBefore.current) && named.sha != c.commit.sha:
		return fmt.Errorf("status names %s after a deploy that has changed the jobs", named)
	}
	return errors.Join(o.runsCommit(c.commit, true), o.runsCommit(named, true))
}

// statusNamesWhatWasKept is about a failed deploy that has put every job back.
func statusNamesWhatWasKept(o namedObservation) error {
	c, r, isFinished := o.finished("deploy")
	was := o.modelAfter.current
	if !isFinished || r.isGreen() || was == nil || o.before.status.result.Status != "healthy" {
		return nil
	}
	named, wasGood := o.modelBefore.released[o.before.status.result.Release.Commit]
	isAsBefore := c.commit.files[migrate] == named.files[migrate] && o.runsCommit(*was, true) == nil &&
		!slices.ContainsFunc(services(), func(job role) bool { return was.has(job) && !c.commit.has(job) })
	if now := o.after.status.result.Release; wasGood && isAsBefore && now != o.before.status.result.Release {
		return fmt.Errorf("status names %v, though the jobs are those of %s", now, named)
	}
	return nil
}

func driftIsExact(o namedObservation) error {
	for _, job := range roles() {
		isReported, exists := o.statusOf(job) == "drifted", o.modelAfter.isMeddledWith(job, o.after.jobs[job])
		if isReported && !exists {
			return fmt.Errorf("status says that %s has drifted, and nobody has edited or stopped it", job)
		}
		if exists && o.modelAfter.members[job] && !isReported {
			return fmt.Errorf("%s was changed from outside, and status says %q", job, o.statusOf(job))
		}
	}
	return nil
}

func editsApplyAndTuningStays(o namedObservation) error {
	c, r, isFinished := o.finished("deploy", "rollback")
	if !isFinished || !r.isGreen() {
		return nil
	}
	for _, job := range services() {
		was, now := o.before.jobs[job], o.after.jobs[job]
		if !now.isLive() || o.statusOf(job) == "" {
			continue
		}
		hadTunedMemory := was.job != nil && was.memory() >= leastTuned
		asked, inFile := o.modelBefore.memoryAsked[job], c.commit.files[job].memory
		isSurelyEdited := c.verb == "deploy" && asked != 0 && asked != inFile
		// A rollback keeps no tuning of a stopped job. Where the model has forgotten the last file, a deploy may be an edit or none.
		keepsTuning := c.verb == "rollback" && was.isLive() || c.verb == "deploy" && asked == inFile
		mayHaveKeptTuning := !isSurelyEdited && hadTunedMemory && now.memory() == was.memory()
		keepsCount := job == web || c.verb == "rollback"
		switch {
		case hadTunedMemory && keepsTuning && now.memory() != was.memory():
			return fmt.Errorf("%s was tuned to %d MB, and has %d", job, was.memory(), now.memory())
		case c.verb == "deploy" && now.memory() != inFile && !mayHaveKeptTuning:
			return fmt.Errorf("%s has %d MB, and its file says %d", job, now.memory(), inFile)
		case was.isLive() && was.cpu() >= leastTuned && now.cpu() != was.cpu():
			return fmt.Errorf("%s was tuned to a cpu of %d, and has %d", job, was.cpu(), now.cpu())
		case keepsCount && was.isLive() && was.count() > 1 && now.count() != was.count():
			return fmt.Errorf("%s was scaled to %d, and has %d", job, was.count(), now.count())
		}
	}
	return nil
}

func rollbackRestoresTheRightRelease(o namedObservation) error {
	_, r, isFinished := o.finished("rollback")
	hasGoneBack := isFinished && (r.isGreen() || r.result.Status == "drifted")
	if !hasGoneBack || o.modelBefore.wayBack == nil {
		return nil
	}
	// A release stands for several commits if they differ only in a memory that tuning has overridden.
	return o.runsCommit(*o.modelBefore.wayBack, false)
}

func namedTwiceIsOnce(o namedObservation) error {
	c, second, _ := o.finished()
	if !c.again || o.runs[0].killed || !o.runs[0].isGreen() {
		return nil
	}
	if first := o.runs[0]; second.result.Changed || second.result.Release != first.result.Release && c.verb != "stop" {
		return fmt.Errorf("the second run has changed=%t and the release %v, after %v", second.result.Changed, second.result.Release, first.result.Release)
	}
	return nil
}

func runsTakeTurns(o namedObservation) error {
	if _, areTwo := o.step.(twoDeploys); !areTwo {
		return nil
	}
	work := func(r run) []nomadtest.Request {
		return slices.DeleteFunc(slices.Clone(r.writes), func(w nomadtest.Request) bool { return strings.HasSuffix(w.Path, "/lock") })
	}
	_, earlierEnd := spanOf(work(o.runs[1-o.laterRun()]))
	laterStart, _ := spanOf(work(o.runs[o.laterRun()]))
	if laterStart.Before(earlierEnd) {
		return errors.New("one run has written before the other's last write")
	}
	return nil
}

func onlyRemovedJobsStop(o namedObservation) error {
	if len(o.runs) == 0 {
		return nil
	}
	c, r, isFinished := o.finished("deploy", "rollback", "stop")
	for _, job := range services() {
		was := o.before.jobs[job]
		isRemoved := c.verb == "deploy" && !c.commit.has(job) || c.verb == "rollback" && o.statusOf(job) == ""
		isPruned := c.has("--prune") && isRemoved
		isSurelyEdited := o.modelBefore.members[job] && o.modelBefore.isMeddledWith(job, was)
		mayStop := c.verb == "stop" || isPruned && !c.commit.crashes() && !isSurelyEdited
		mustStop := mayStop && isFinished && r.isGreen() && !o.modelBefore.disowned[job]
		switch isLive := o.after.jobs[job].isLive(); {
		case was.isLive() && !isLive && !mayStop:
			return fmt.Errorf("%s was stopped", job)
		case isLive && mustStop:
			return fmt.Errorf("%s still runs", job)
		}
	}
	return nil
}

func onceRunsOnce(o namedObservation) error {
	was, now := o.before.jobs[migrate].job, o.after.jobs[migrate].job
	if now == nil || *now.Stop || was != nil && *was.JobModifyIndex == *now.JobModifyIndex {
		return nil
	}
	for file := range maps.Keys(o.modelBefore.migrated) {
		if file.name() == releaseOf(now) {
			return fmt.Errorf("%s was registered again", file.name())
		}
	}
	return nil
}

func nothingKeptLacksItsSecret(o namedObservation) error {
	readers := o.after.jobs[web]
	readers.versions = slices.Concat(readers.versions, o.after.record.webSpecs)
	readers.stored = o.after.secrets
	err := errors.Join(o.after.record.damage, nothingLacksItsValue(observation{shape: shapeOf(web), after: readers}))
	for _, r := range append(slices.Clone(o.runs), o.after.status) {
		err = errors.Join(err, secretIsNotShown(observation{}, r))
	}
	return err
}

func numbersOnlyRise(o namedObservation) error {
	was, now := o.before.record, o.after.record
	if c, _, _ := o.finished(); now.latest() < was.latest() && !c.has("--purge") {
		return fmt.Errorf("the latest release was %d, and is %d", was.latest(), now.latest())
	}
	for i, release := range now.releases {
		if i > 0 && release.Number <= now.releases[i-1].Number {
			return fmt.Errorf("release %d follows %d", release.Number, now.releases[i-1].Number)
		}
		isReused := slices.ContainsFunc(was.releases, func(old storedRelease) bool { return old.Number == release.Number && old.Commit != release.Commit })
		if isReused {
			return fmt.Errorf("release %d has another commit now", release.Number)
		}
	}
	return nil
}

// nothingPilesUp lets what a killed run has left stay until the next save.
func nothingPilesUp(o namedObservation) error {
	c, r, isFinished := o.finished("deploy", "rollback", "stop")
	hasSaved := slices.ContainsFunc(r.writes, func(w nomadtest.Request) bool { return strings.HasSuffix(w.Path, "/head") })
	switch record := o.after.record; {
	case isFinished && hasSaved && len(record.unnamed) > 0:
		return fmt.Errorf("the record does not name %v", record.unnamed)
	case isFinished && c.has("--purge") && len(record.paths) > 0:
		return fmt.Errorf("a purge has left %v", record.paths)
	}
	return nil
}
