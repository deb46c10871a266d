// Package history reads a job's versions as releases, and picks the one to roll
// back to. It is pure.
//
// A release is a spec, not a version number. Scaling and our rollout marker make
// new versions of the same release.
package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Release is a row of versions that have one spec, newest first.
type Release []*api.Job

// Newest is the release's last version.
func (r Release) Newest() *api.Job { return r[0] }

// Oldest is the first of the release's versions that Nomad retains.
func (r Release) Oldest() *api.Job { return r[len(r)-1] }

// IsStopped reports whether the job was stopped at that time.
func (r Release) IsStopped() bool { return *r.Newest().Stop }

// WasHealthyBefore reports whether one of the release's versions below a number is stable.
func (r Release) WasHealthyBefore(version uint64) bool {
	return slices.ContainsFunc(r, func(v *api.Job) bool { return *v.Stable && *v.Version < version })
}

// BeforeCountEdit returns the stable version that came just before a version of the release,
// if the two differ in a count. Otherwise it returns nil.
func (r Release) BeforeCountEdit(version uint64) *api.Job {
	i := slices.IndexFunc(r, func(v *api.Job) bool { return *v.Version == version })
	if i < 0 || i+1 == len(r) || !*r[i+1].Stable || diff.SameCounts(r[i], r[i+1]) {
		return nil
	}
	return r[i+1]
}

// StableAtOtherCounts returns the release's newest stable version, if its counts are not those of the
// newest version. That is so after an edit of a count has failed. Otherwise it returns nil.
func (r Release) StableAtOtherCounts() *api.Job {
	good := r.goodVersion()
	if good == nil || diff.SameCounts(good, r.Newest()) {
		return nil
	}
	return good
}

// goodVersion returns the newest version that is known to have worked, or nil. A
// periodic or parameterized job has nothing to be healthy, so any version of it will do.
func (r Release) goodVersion() *api.Job {
	i := slices.IndexFunc(r, func(v *api.Job) bool { return *v.Stable || jobspec.IsParent(v) })
	if i < 0 || r.IsStopped() {
		return nil
	}
	return r[i]
}

func (r Release) isSame(other Release) bool { return diff.SameRelease(r.Newest(), other.Newest()) }

// History is a job's releases, newest first. The first is the live one.
type History []Release

// Of takes the versions that Nomad retains, newest first. There must be at least one.
func Of(versions []*api.Job) (h History) {
	for i, version := range versions {
		if i == 0 || !diff.SameRelease(version, versions[i-1]) {
			h = append(h, nil)
		}
		h[len(h)-1] = append(h[len(h)-1], version)
	}
	return h
}

// Live is the release that Nomad has now.
func (h History) Live() Release { return h[0] }

// FollowsAStop reports whether the job was stopped until the live release.
func (h History) FollowsAStop() bool { return len(h) > 1 && h[1].IsStopped() }

// LiveIsRollback reports whether the live release is what a rollback from the one before it has brought back.
func (h History) LiveIsRollback() bool {
	if len(h) < 2 || !h.wasTakenBack(1) || h.isReturnInDoubt() {
		return false
	}
	target := h.lastGoodBefore(1)
	return target == nil || diff.SameRelease(target, h.Live().Newest())
}

// MayFollowARollback reports whether the versions that Nomad retains cannot tell how the release before
// the live one came to end as not stable: by a rollback, or by an edit of a count or a restart that failed.
func (h History) MayFollowARollback() bool {
	return len(h) > 1 && !h[1].IsStopped() && h.mayHaveLostItsWayBack(1)
}

// isReturnInDoubt is MayFollowARollback for a live release that works, and so is not left on a guess.
func (h History) isReturnInDoubt() bool {
	return h.MayFollowARollback() && h.Live().goodVersion() != nil
}

// LiveWasLiveBefore reports whether the live release is a return to one that is older than a version.
// A second try of a release that was taken back is no such return.
func (h History) LiveWasLiveBefore(version uint64) bool {
	for i := 1; i < len(h); i++ {
		if *h[i].Newest().Version < version && h[i].isSame(h.Live()) && !h.wasTakenBack(i) {
			return true
		}
	}
	return false
}

// wasTakenBack reports whether a release ended as not stable, and gave way to an older, good
// one. Only the live version can be marked, so only a release's newest version shows a rollback.
func (h History) wasTakenBack(i int) bool {
	left, successor := h[i], h[i-1]
	if successor.IsStopped() && i > 1 && h.wasTakenBack(i-1) {
		// The rollback came after a stop, and could mark only the stopped version. It may have started the same release again.
		return !left.isSame(h[i-2])
	}
	if *left.Newest().Stable {
		return false
	}
	if h.mayHaveLostItsWayBack(i) {
		// Only a rollback takes the mark from a stopped version.
		return left.IsStopped() || successor.goodVersion() != nil
	}
	return slices.ContainsFunc(h[i+1:], func(older Release) bool { return older.goodVersion() != nil && older.isSame(successor) })
}

// mayHaveLostItsWayBack reports whether a release went from stable to not stable, while no older one is good.
// Scaling may have pushed such a one out of the few versions that Nomad retains.
func (h History) mayHaveLostItsWayBack(i int) bool {
	last, older := h[i].Newest(), h[i+1:]
	hadBeenStable := h[i].WasHealthyBefore(*last.Version)
	if h[i].IsStopped() && len(older) > 0 {
		// A stopped version is the end of the release that was running, and starts with that one's mark.
		// Nomad keeps the newest stable version longer than others, so the one before it in the list may be another.
		before := older[0].Newest()
		wasRunning := *before.Version+1 == *h[i].Oldest().Version
		hadBeenStable, older = wasRunning && *before.Stable, older[1:]
	}
	someAreGone := *h[len(h)-1].Oldest().Version > 0
	hasOlderGood := slices.ContainsFunc(older, func(r Release) bool { return r.goodVersion() != nil })
	return hadBeenStable && !*last.Stable && someAreGone && !hasOlderGood
}

// lastGoodBefore is LastGood as seen from any release. It returns nil if there is none.
func (h History) lastGoodBefore(from int) *api.Job {
	// To stop a bad release is often the first step of going back. So a stopped job goes to the release before
	// the one that it was running. That one starts again if there is none, or if it was itself the way back.
	if h[from].IsStopped() && from+1 < len(h) && !h[from+1:].LiveIsRollback() {
		if good := h.lastGoodBefore(from + 1); good != nil {
			return good
		}
	}
	for i := from + 1; i < len(h); i++ {
		good := h[i].goodVersion()
		if good != nil && !h.wasTakenBack(i) && !h[i].isSame(h[from]) {
			return good
		}
	}
	return nil
}

// LastGood returns the version to roll back to: that of the newest release which
// worked, was not itself taken back, and differs from the live one.
func (h History) LastGood() (*api.Job, error) {
	if good := h.lastGoodBefore(0); good != nil {
		return good, nil
	}
	live := h.Live().Newest()
	if *live.Version == 0 {
		return nil, result.Refusef(result.CodeInput, "job %q is new, so there is no version to go back to.", *live.ID)
	}
	if h.isReturnInDoubt() {
		return nil, result.Refusef(result.CodeInput,
			"Nomad retains too few versions of job %q to tell whether it has already been rolled back from version %d. To go there, set to-version.",
			*live.ID, *h[1].goodVersion().Version)
	}
	if good := h.Live().StableAtOtherCounts(); good != nil {
		return nil, result.Refusef(result.CodeInput,
			"job %q has no other release to go back to. To go back to the counts of version %d, set to-version.", *live.ID, *good.Version)
	}
	if len(h) == 1 {
		return nil, result.Refusef(result.CodeInput,
			"Nomad retains no other release of job %q, so there is no version to go back to. Deploy the old file instead.", *live.ID)
	}
	return nil, result.Refusef(result.CodeInput,
		"no older version of job %q is both stable and different. To pick one, use the rollback command with to-version.", *live.ID)
}

// Version returns the version of that number, if it is one to roll back to.
func (h History) Version(number uint64) (*api.Job, error) {
	id := *h.Live().Newest().ID
	var retained []string
	for _, version := range slices.Concat(h...) {
		switch {
		case *version.Version != number:
			retained = append(retained, fmt.Sprint(*version.Version))
		case *version.Stop:
			return nil, result.Refusef(result.CodeInput, "version %d of job %q is a stopped one. Pick another, or use stop.", number, id)
		default:
			return version, nil
		}
	}
	return nil, result.Refusef(result.CodeInput, "Nomad retains no version %d of job %q. It has %s.", number, id, strings.Join(retained, ", "))
}
