// Package rollback reads a job's versions as releases, and picks the one to roll
// back to. It is pure.
//
// A release is a spec, not a version number. Scaling and our rollout marker make
// new versions of the same release.
package rollback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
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
	i := slices.IndexFunc(r, func(v *api.Job) bool { return !*v.Stop && (*v.Stable || jobspec.IsParent(v)) })
	if i < 0 {
		return nil
	}
	return r[i]
}

// IsGood reports whether one of the release's versions is known to have worked.
func (r Release) IsGood() bool { return r.goodVersion() != nil }

func (r Release) isSame(other Release) bool { return diff.SameRelease(r.Oldest(), other.Oldest()) }

// History is a job's releases, newest first. The first is the live one.
type History []Release

// HistoryOf takes the versions that Nomad retains, newest first. There must be at least one.
func HistoryOf(versions []*api.Job) (h History) {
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

// ToStartAgain returns a copy of a stopped live version, with its scaling policies as they were before the stop.
// A stop disables them, and a job that started so would get no autoscaling.
func (h History) ToStartAgain() *api.Job {
	job := jobspec.Clone(h.Live().Newest())
	if len(h) < 2 || !h.Live().continues(h[1]) {
		return job
	}
	for _, group := range job.TaskGroups {
		before := jobspec.Value(h[1].Newest().LookupTaskGroup(*group.Name)).Scaling
		if group.Scaling != nil && before != nil {
			group.Scaling.Enabled = before.Enabled
		}
	}
	return job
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
