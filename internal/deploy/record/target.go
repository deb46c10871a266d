package record

import (
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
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

// restOfTheWayBack is the target after a rollback of one job. That is the last good release without
// the specs that were left, if another job has yet to go back for it. Otherwise it is the latest release.
func (r Record) restOfTheWayBack() Release {
	latest, left := r.Latest(), r.leftByRollbacks()
	latestSpecs, leftSpecs := latest.specs(Job.CanBeRestored), left.specs(Job.CanBeRestored)
	for _, release := range slices.Backward(r.Releases) {
		if release.Number >= left.Number || !release.IsGood() || r.wasTakenBack(release) {
			continue
		}
		bringsBackALeftSpec, movesAnotherJob := false, false
		for name, spec := range release.specs(Job.CanBeRestored) {
			hasGoneBack := latestSpecs[name] != leftSpecs[name]
			bringsBackALeftSpec = bringsBackALeftSpec || hasGoneBack && spec == leftSpecs[name]
			movesAnotherJob = movesAnotherJob || !hasGoneBack && spec != latestSpecs[name]
		}
		switch {
		case bringsBackALeftSpec:
			continue
		case movesAnotherJob:
			return release
		}
		return latest
	}
	return latest
}

// leftByRollbacks returns the release that the latest row of rollbacks of single jobs began at.
// That is the zero Release if the record no longer has it.
func (r Record) leftByRollbacks() Release {
	number := r.Latest().Number
	for _, release := range slices.Backward(r.Releases) {
		switch {
		case release.Number != number:
		case release.Leaves == 0:
			return release
		default:
			number = release.Leaves
		}
	}
	return Release{}
}

// ToLeave returns the number of the release that a rollback of one job goes away from.
// If the latest release is such a rollback, and is unfinished, that is still the one that it was leaving.
func (r Record) ToLeave() int {
	if latest := r.Latest(); latest.Leaves != 0 && !latest.IsGood() {
		return latest.Leaves
	}
	return r.Running().Number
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
	if r.Releases[i].isInDoubt() {
		return Release{}, result.Refusef(result.CodeInput, "release %d was interrupted, so its jobs are not known. Pick another.", number)
	}
	return r.Releases[i], nil
}
