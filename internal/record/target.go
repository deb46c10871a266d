package record

import (
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Target returns the release that a rollback goes to. If to is nil, that is the last good one
// before the latest. After a rollback it stays the same, so that running one twice does no more.
func (r Record) Target(to *int) (Release, error) {
	latest := r.Latest()
	switch {
	case to != nil:
		return r.numbered(*to)
	case latest.IsGood() && latest.Restores != 0:
		return latest, nil
	case latest.IsGood() && latest.Leaves != 0:
		return r.restOfTheWayBack(), nil
	case latest.Restores != 0:
		return r.numbered(latest.Restores)
	}
	for _, release := range slices.Backward(r.Releases) {
		// To leave a good release for one with the same jobs would change nothing.
		isNoWayBack := latest.IsGood() && maps.Equal(release.specs(Job.CanBeRestored), latest.specs(Job.CanBeRestored))
		if release.IsGood() && !r.wasTakenBack(release) && !isNoWayBack {
			return release, nil
		}
	}
	return Release{}, result.Refusef(result.CodeInput,
		"the record has no earlier release that is both good and different. To pick one from its history, set to-release.")
}

// restOfTheWayBack is the target after a rollback of one job. If other jobs are still as the release that
// it has left had changed them, they go where a rollback of that release would. Otherwise nothing moves.
func (r Record) restOfTheWayBack() Release {
	latest := r.Latest()
	left := latest
	for left.Leaves != 0 {
		var err error
		left, err = r.numbered(left.Leaves)
		if err != nil {
			return latest
		}
	}
	untilLeft := slices.DeleteFunc(slices.Clone(r.Releases), func(release Release) bool { return release.Number > left.Number })
	target, err := Record{Releases: untilLeft}.Target(nil)
	if err != nil {
		return latest
	}
	now, then, before := latest.specs(Job.CanBeRestored), left.specs(Job.CanBeRestored), target.specs(Job.CanBeRestored)
	for name, spec := range before {
		if now[name] == then[name] && now[name] != spec {
			return target
		}
	}
	return latest
}

// PassedOver returns the releases between a target and the latest that were never seen to pass, though they may have run well.
func (r Record) PassedOver(target Release) []Release {
	return slices.DeleteFunc(slices.Clone(r.Releases), func(release Release) bool {
		isBetween := target.Number < release.Number && release.Number < r.Latest().Number
		return !isBetween || release.IsGood() || release.Status == result.Failed
	})
}

// wasTakenBack reports whether a rollback has gone from a release, or a later one, to an earlier one.
func (r Record) wasTakenBack(release Release) bool {
	return slices.ContainsFunc(r.Releases, func(other Release) bool {
		isBetween := other.Restores != 0 && other.Restores < release.Number && release.Number < other.Number
		return isBetween || other.Leaves == release.Number
	})
}

func (r Record) numbered(number int) (Release, error) {
	i := slices.IndexFunc(r.Releases, func(release Release) bool { return release.Number == number })
	if i < 0 {
		return Release{}, result.Refusef(result.CodeInput,
			"the record has no release %d. Its oldest is %d, and its latest %d.", number, r.Releases[0].Number, r.Latest().Number)
	}
	if slices.ContainsFunc(r.Releases[i].Jobs, func(j Job) bool { return j.InDoubt }) {
		return Release{}, result.Refusef(result.CodeInput, "release %d was interrupted, so its jobs are not known. Pick another.", number)
	}
	return r.Releases[i], nil
}
