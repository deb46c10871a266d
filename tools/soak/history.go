package main

import "slices"

// history is what the checks remember of earlier steps. Nomad keeps too little to tell it.
type history struct {
	// releases has each release that was live, in order, with no repeats in a row.
	releases []string
	// wasHealthy says that the live release has been healthy since it became live.
	wasHealthy bool
	// isWayBack says that the live release came back through a rollback or auto_revert.
	isWayBack bool
	// rolledBack has the releases that a rollback has left, and that have not been live since.
	rolledBack []string
}

func (h history) hasBeenLive(release string) bool { return slices.Contains(h.releases, release) }

// isLiveForTheFirstTime reports whether the live release was never live before another one.
func (h history) isLiveForTheFirstTime() bool {
	last := len(h.releases) - 1
	return last >= 0 && !slices.Contains(h.releases[:last], h.releases[last])
}

// after returns the history that includes one more step.
func (h history) after(o observation) history {
	if o.after.job == nil {
		return history{}
	}
	next := history{releases: slices.Clone(h.releases)}
	for _, version := range slices.Backward(o.after.versions) {
		if o.before.job == nil || *version.Version > *o.before.job.Version {
			next.releases = slices.Compact(append(next.releases, releaseOf(version)))
		}
	}
	next.rolledBack = h.rolledBackAfter(o)
	if o.after.isStopped() {
		return next
	}
	isSameRelease := len(next.releases) == len(h.releases)
	wasHealthyEarlier := isSameRelease && h.wasHealthy
	next.wasHealthy = wasHealthyEarlier || o.after.isHealthy()
	d, isDeploy := o.verb.(deploy)
	wasAskedFor := isDeploy && d.release.name() == o.after.release()
	next.isWayBack = !wasAskedFor
	if isSameRelease {
		next.isWayBack = h.isWayBack
	}
	return next
}

func (h history) rolledBackAfter(o observation) []string {
	left := slices.Clone(h.rolledBack)
	if _, isRollback := o.verb.(rollback); isRollback && o.before.isLive() {
		left = append(left, o.before.release())
	}
	return slices.DeleteFunc(left, func(release string) bool { return release == o.after.release() })
}
