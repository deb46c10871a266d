package rollback

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
)

// timeline is a History in which a release goes on through a stop, and through a start of the same spec.
// So its releases can have stopped versions among the others, and their oldest version stands for their spec.
// A rollback takes the stable mark from the live version only, so a release's newest version shows how it ended.
type timeline []Release

func (h History) timeline() (t timeline) {
	for _, release := range slices.Backward(h) {
		if len(t) > 0 && release.continues(t[0]) {
			t[0] = slices.Concat(release, t[0])
		} else {
			t = slices.Insert(t, 0, release)
		}
	}
	return t
}

// continues reports whether r is the stop of an older release, or a start of that one's spec.
func (r Release) continues(older Release) bool {
	if r.IsStopped() {
		// Nomad keeps the newest stable version longer than others, so it may have dropped the one that was running.
		return *older.Newest().Version+1 == *r.Oldest().Version
	}
	return r.isSame(older)
}

// wasRolledBackWhileStopped reports whether the release ends with a stop that has lost its stable mark.
// A stopped version starts with the mark of the one that was running, and only a rollback takes it.
func (r Release) wasRolledBackWhileStopped() bool {
	return r.IsStopped() && !*r.Newest().Stable && len(r) > 1 && *r[1].Stable
}

// liveIsRollback reports whether the live release is where a rollback from the one before it would have gone.
func (t timeline) liveIsRollback() bool {
	if len(t) < 2 || !t.wasTakenBack(1) || t.isInDoubt() {
		return false
	}
	if t.mayHaveLostItsWayBack(1) {
		// Nomad has dropped the version that the rollback copied, so there is nothing to compare.
		return true
	}
	target := t.lastGoodBefore(1)
	return target != nil && diff.SameRelease(target, t[0].Oldest())
}

// isInDoubt reports whether the release before the live one may or may not have been rolled back.
// It may also have ended as not stable because an edit of a count, or a restart, failed.
func (t timeline) isInDoubt() bool {
	return len(t) > 1 && t.mayHaveLostItsWayBack(1) && !t[1].wasRolledBackWhileStopped()
}

// wasTakenBack reports whether a release ended as not stable, and gave way to an older, good one.
func (t timeline) wasTakenBack(i int) bool {
	left, successor := t[i], t[i-1]
	if *left.Newest().Stable {
		return false
	}
	if t.mayHaveLostItsWayBack(i) {
		return left.wasRolledBackWhileStopped() || successor.IsGood()
	}
	return slices.ContainsFunc(t[i+1:], func(older Release) bool { return older.IsGood() && older.isSame(successor) })
}

// mayHaveLostItsWayBack reports whether a release went from stable to not stable, and has no older one to go back to.
// Scaling may have pushed such a one out of the few versions that Nomad retains.
func (t timeline) mayHaveLostItsWayBack(i int) bool {
	release, last := t[i], t[i].Newest()
	hasLostItsMark := !*last.Stable && release.WasHealthyBefore(*last.Version)
	someAreGone := *t[len(t)-1].Oldest().Version > 0
	hasWayBack := slices.ContainsFunc(t[i+1:], func(older Release) bool { return older.IsGood() && !older.isSame(release) })
	return hasLostItsMark && someAreGone && !hasWayBack
}

// lastGoodBefore returns the good version of the newest older release that has another spec,
// and whose spec has not been taken back since. It returns nil if there is none.
func (t timeline) lastGoodBefore(from int) *api.Job {
	unwanted := []Release{t[from]}
	for i := from + 1; i < len(t); i++ {
		switch {
		case !t[i].IsGood():
			// It may be a rollback that failed, which says nothing against the release that it copied.
		case t.wasTakenBack(i):
			unwanted = append(unwanted, t[i])
		case !slices.ContainsFunc(unwanted, t[i].isSame):
			return t[i].goodVersion()
		}
	}
	return nil
}

// target returns the version that a rollback goes to, or nil.
//
// To stop a bad release is often the first step of going back. So a stopped job goes to the release before
// the one that it was running. That one starts again if there is none, or if it was itself the way back.
func (t timeline) target() *api.Job {
	live, before := t[0], t.lastGoodBefore(0)
	hasNoneBefore := before == nil && !t.isInDoubt()
	startsAgain := live.IsStopped() && (hasNoneBefore || t.liveIsRollback())
	if !startsAgain {
		return before
	}
	for _, release := range t {
		if release.IsGood() && release.isSame(live) {
			return release.goodVersion()
		}
	}
	return nil
}
