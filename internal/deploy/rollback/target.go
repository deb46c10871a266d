package rollback

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// LiveIsRollback reports whether the live release is what a rollback has brought back.
func (h History) LiveIsRollback() bool {
	return !h.Live().IsStopped() && (h.timeline().liveIsRollback() || h.wasStartedByRollback())
}

// wasStartedByRollback reports whether a rollback has started the release that was running before the job's last stop.
// Then the stop lacks its mark, and the live release is where a rollback of the stopped job goes.
func (h History) wasStartedByRollback() bool {
	if !h.FollowsAStop() {
		return false
	}
	stopped := h[1:].timeline()
	target := stopped.target()
	isRestarted := h.Live().continues(stopped[0])
	return isRestarted && !*stopped[0].Newest().Stable && target != nil && diff.SameRelease(target, h.Live().Newest())
}

// PerhapsRolledBack returns the last version of the release before the live one, if the versions that
// Nomad retains cannot tell whether a rollback has left it. Otherwise it returns nil.
func (h History) PerhapsRolledBack() *api.Job {
	t := h.timeline()
	if h.Live().IsStopped() || !t.isInDoubt() {
		return nil
	}
	return t[1].Newest()
}

// RefuseToGuess is the error for a history in which the release before the live one has perhaps been rolled back.
func (h History) RefuseToGuess() error {
	left := h.timeline()[1]
	version := cmp.Or(left.goodVersion(), left.Oldest())
	return result.Refusef(result.CodeInput,
		"Nomad retains too few versions of job %q to tell whether it has already been rolled back from version %d. To go there, set to-version.",
		*version.ID, *version.Version)
}

// LiveWasLiveBefore reports whether the live release is a return to one that is older than a version.
// A second try of a release that was taken back is no such return.
func (h History) LiveWasLiveBefore(version uint64) bool {
	if h.Live().IsStopped() {
		return false
	}
	t := h.timeline()
	for i := 1; i < len(t); i++ {
		if *t[i].Newest().Version < version && t[i].isSame(t[0]) && !t.wasTakenBack(i) {
			return true
		}
	}
	return false
}

// LastGood returns the version to roll back to: that of the newest release which
// worked, was not itself taken back, and differs from the live one.
func (h History) LastGood() (*api.Job, error) {
	t := h.timeline()
	if good := t.target(); good != nil {
		return good, nil
	}
	live := h.Live().Newest()
	if *live.Version == 0 {
		return nil, result.Refusef(result.CodeInput, "job %q is new, so there is no version to go back to.", *live.ID)
	}
	if t.isInDoubt() {
		return nil, h.RefuseToGuess()
	}
	if good := h.Live().StableAtOtherCounts(); good != nil {
		return nil, result.Refusef(result.CodeInput,
			"job %q has no other release to go back to. To go back to the counts of version %d, set to-version, and set preserve-counts to false.",
			*live.ID, *good.Version)
	}
	if len(h) == 1 {
		return nil, result.Refusef(result.CodeInput,
			"Nomad retains no other release of job %q, so there is no version to go back to. Deploy the old file instead.", *live.ID)
	}
	return nil, result.Refusef(result.CodeInput,
		"no older version of job %q is both stable and different. To pick one, use the rollback command with to-version.", *live.ID)
}
