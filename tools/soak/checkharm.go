package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// This file has the checks that a run does no harm.

func goodReleaseIsGreen(o observation, d deploy) error {
	name := d.release.name()
	isGood := slices.Contains([]quality{good, slow, late}, d.release.quality) && o.canRun(name)
	if !isGood || o.last().isGreen() {
		return nil
	}
	// On a busy machine a late release can use up its restarts before the soak lets it start.
	ranOutOfRestarts := slices.ContainsFunc(o.runs, func(r run) bool {
		return slices.ContainsFunc(r.after.allocs, func(a allocation) bool { return a.release == name && a.restarts() >= restartAttempts })
	})
	if d.release.quality == late && !o.history.hasBeenLive(name) && ranOutOfRestarts {
		return nil
	}
	if o.needsForce(name) && strings.Contains(o.last().log, "force") {
		return nil
	}
	return fmt.Errorf("%s/%s, though Nomad can run the release", o.last().result.Status, o.last().result.Reason)
}

// needsForce reports whether a release had healthy allocations before the step, and one that has failed for good.
// Where the job forbids rescheduling, Nomad replaces that one only together with the healthy ones.
func (o observation) needsForce(release string) bool {
	hasFailed := slices.ContainsFunc(o.before.allocs, func(a allocation) bool {
		return a.release == release && a.ClientStatus == api.AllocClientStatusFailed
	})
	return o.shape.Type == api.JobTypeService && !o.shape.Reschedule && hasFailed && len(o.before.servingOf(release)) > 0
}

// stillServing returns the allocations of a release that were serving before the step, and are after it.
func (o observation) stillServing(release string) []allocation {
	return slices.DeleteFunc(o.before.servingOf(release), func(old allocation) bool {
		return !slices.ContainsFunc(o.after.serving(), func(a allocation) bool { return a.ID == old.ID })
	})
}

func healthyReleaseIsNotUndone(o observation, d deploy) error {
	name := d.release.name()
	if o.before.release() != name || !o.history.wasHealthy {
		return nil
	}
	if o.after.release() != name || o.after.isStopped() {
		return fmt.Errorf("%s had been healthy, and a deploy of the same file undid it", name)
	}
	return nil
}

func healthyWorkIsLeftAlone(o observation, d deploy) error {
	name := d.release.name()
	// Only a new rollout gets a release past its failed deployment.
	isUnchanged := o.before.release() == name && !o.before.deploymentIs(api.DeploymentStatusFailed)
	// The way back from a canary is to drop the canary.
	dropsCanary := o.shape.Canary && o.before.release() != name && o.before.servesOnly(name)
	needsNoRollout := isUnchanged || dropsCanary
	// After a promotion Nomad itself may replace a canary, if old allocations have failed.
	promotes := isUnchanged && d.promote && o.before.awaitsPromotion()
	if !o.before.isLive() || !o.canRun(name) || !needsNoRollout || promotes {
		return nil
	}
	healthy, kept := o.before.servingOf(name), o.stillServing(name)
	// The file's count may be lower than one that was set by hand, and then any of them may go.
	if o.after.wanted() >= o.before.wanted() && len(kept) < min(len(healthy), o.after.wanted()) {
		return fmt.Errorf("only %d of %d healthy allocations were kept", len(kept), len(healthy))
	}
	return nil
}

func healthyJobIsNotWritten(o observation, d deploy) error {
	if o.before.release() != d.release.name() || !o.before.isHealthy() {
		return nil
	}
	keepsCount := o.shape.Scaling || o.before.count() == o.shape.Count
	if keepsCount && slices.ContainsFunc(o.runs, writesJob) {
		return errors.New("the job was written, though it was healthy and the file is the same")
	}
	return nil
}

func failedDeployGoesBack(o observation, d deploy) error {
	if d.release.quality != crashing || !o.shape.runsForever() {
		return nil
	}
	if d.rollback && o.before.isStopped() && !o.after.isStopped() {
		return errors.New("the job was stopped on purpose, and is not stopped now")
	}
	// Nomad does not always make a deployment for a system job, and auto_revert needs one.
	nomadReverts := o.shape.AutoRevert && o.shape.Type == api.JobTypeService
	goesBack := d.rollback || nomadReverts
	if goesBack && o.before.isHealthy() && !o.after.servesOnly(o.before.release()) {
		return fmt.Errorf("%s was healthy, and is not serving in full now", o.before.release())
	}
	return nil
}

func rollbackGoesToLastGood(o observation, _ rollback) error {
	// The rules leave open where a stopped job goes, and one whose release has been live before.
	if !o.before.isLive() || !o.history.isLiveForTheFirstTime() {
		return nil
	}
	i := slices.IndexFunc(o.before.versions, func(v *api.Job) bool {
		// A rollback marks only a release's newest version, so one from before a scaling stays stable.
		wasRolledBack := slices.Contains(o.history.rolledBack, releaseOf(v))
		return *v.Stable && !*v.Stop && !wasRolledBack && releaseOf(v) != o.before.release()
	})
	if i < 0 {
		return nil
	}
	lastGood := releaseOf(o.before.versions[i])
	if !o.canRun(lastGood) {
		return nil
	}
	// To be green beside such a failure, the rollback would have to replace healthy allocations.
	healthy, kept := len(o.before.servingOf(lastGood)), len(o.stillServing(lastGood))
	if o.needsForce(lastGood) && kept < min(healthy, o.after.wanted()) {
		return fmt.Errorf("only %d of %d healthy allocations of %s were kept", kept, healthy, lastGood)
	}
	namesTheFailure := o.last().result.Reason == "task-failed" && strings.Contains(o.last().log, "force")
	nothingElseServes := len(o.after.servingOf(lastGood)) == len(o.after.serving())
	isRightlyRed := o.needsForce(lastGood) && namesTheFailure && nothingElseServes
	if o.after.release() != lastGood || !o.last().isGreen() && !isRightlyRed {
		return fmt.Errorf("%s on %s, though the last good release is %s", o.last().result.Status, o.after.release(), lastGood)
	}
	return nil
}

func rollbackStaysOnTheWayBack(o observation, _ rollback) error {
	if !o.history.isWayBack {
		return nil
	}
	if slices.ContainsFunc(o.runs, writesJob) {
		return fmt.Errorf("%s was already the way back, and the job was written", o.before.release())
	}
	// Once Nomad has dropped the older versions, nothing shows that there was a rollback.
	if o.before.showsAReturn() && o.before.isHealthy() && !o.last().isGreen() {
		return fmt.Errorf("%s, though the way back is healthy", o.last().result.Status)
	}
	return nil
}

func promoteTakesItsOwnRelease(o observation, p promote) error {
	if !o.before.awaitsPromotion() {
		return nil
	}
	name := p.release.name()
	status := o.last().result.Status
	if o.before.release() == name {
		// The deployment goes on counting a canary as healthy after it has died.
		hasLiveCanaries := len(o.before.servingOf(name)) > 0
		if status != "healthy" && hasLiveCanaries {
			return fmt.Errorf("%s, though its canaries were healthy", status)
		}
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(o.before.versions), func(v *api.Job) bool { return releaseOf(v) != name })
	wasReplaced := len(own) > 0 && !slices.ContainsFunc(own, func(v *api.Job) bool { return *v.Stable })
	if wasReplaced && (status != "superseded" || !o.after.awaitsPromotion()) {
		return fmt.Errorf("%s, though %s has replaced %s", status, o.before.release(), name)
	}
	return nil
}

func stopIsGreen(o observation, _ stop) error {
	if !o.last().isGreen() {
		return fmt.Errorf("stop ended %s", o.last().result.Status)
	}
	return nil
}

func scaledCountIsKept(o observation) error {
	if !o.shape.Scaling || o.verb == nil || !o.last().isGreen() || !o.after.isLive() {
		return nil
	}
	if o.before.isLive() && o.after.count() != o.before.count() {
		return fmt.Errorf("the count went from %d to %d", o.before.count(), o.after.count())
	}
	_, isDeploy := o.verb.(deploy)
	if isDeploy && o.before.isStopped() && o.after.count() == 0 {
		return errors.New("a stopped job was deployed with its old count of 0")
	}
	return nil
}

// twiceIsOnce compares two whole runs. After a kill, the other checks say where the second run must end.
func twiceIsOnce(o observation) error {
	if len(o.runs) < 2 || o.runs[0].killed {
		return nil
	}
	first, second := o.runs[0], o.runs[1]
	// Once a system job's deployment has failed, Nomad makes no other, and so its auto_revert acts only once.
	autoRevertIsSpent := o.shape.AutoRevert && o.shape.Type == api.JobTypeSystem && !second.isGreen() && second.after.deployment == nil
	endsElsewhere := first.after.release() != second.after.release() || first.after.isLive() != second.after.isLive()
	if endsElsewhere && !autoRevertIsSpent {
		return fmt.Errorf("the first run left %s", first.after)
	}
	if first.isGreen() && !second.isGreen() {
		return fmt.Errorf("green at first, and then %s", second.result.Status)
	}
	if first.isGreen() && writesJob(second) {
		return errors.New("the first run was green, and the second wrote the job again")
	}
	return nil
}
