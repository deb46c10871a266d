package rollback

import (
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Named is the releases of a name, as its record has them.
type Named struct{ record.Record }

// Target returns the release that a rollback goes to. If to is nil, that is the last good one
// before the latest. After a rollback it stays the same, so that running one twice does no more.
func (r Named) Target(to *int) (record.Release, error) {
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
		isNoWayBack := latest.IsGood() && maps.Equal(release.Specs(record.Job.CanBeRestored), latest.Specs(record.Job.CanBeRestored))
		if release.IsGood() && !r.wasTakenBack(release) && !isNoWayBack {
			return release, nil
		}
	}
	return record.Release{}, result.Refusef(result.CodeInput,
		"the record has no earlier release that is both good and different. To pick one from its history, set to-release. "+
			"To take one job back to a version from before the name, pick it with job-id.")
}

// restOfTheWayBack is the target after a rollback of one job. That is the last good release without
// the specs that were left, if another job has yet to go back for it. Otherwise it is the latest release.
func (r Named) restOfTheWayBack() record.Release {
	latest, left := r.Latest(), r.leftByRollbacks()
	latestSpecs, leftSpecs := latest.Specs(record.Job.CanBeRestored), left.Specs(record.Job.CanBeRestored)
	for _, release := range slices.Backward(r.Releases) {
		if release.Number >= left.Number || !release.IsGood() || r.wasTakenBack(release) {
			continue
		}
		bringsBackALeftSpec, movesAnotherJob := false, false
		for name, spec := range release.Specs(record.Job.CanBeRestored) {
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
func (r Named) leftByRollbacks() record.Release {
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
	return record.Release{}
}

// ToLeave returns the number of the release that a rollback of one job goes away from.
// If the latest release is such a rollback, and is unfinished, that is still the one that it was leaving.
func (r Named) ToLeave() int {
	if latest := r.Latest(); latest.Leaves != 0 && !latest.IsGood() {
		return latest.Leaves
	}
	return r.Running().Number
}

// PassedOver returns the releases between a target and the latest that were never seen to pass, though they may have run well.
func (r Named) PassedOver(target record.Release) []record.Release {
	return slices.DeleteFunc(slices.Clone(r.Releases), func(release record.Release) bool {
		isBetween := target.Number < release.Number && release.Number < r.Latest().Number
		return !isBetween || release.IsGood() || release.Status == result.Failed
	})
}

// wasTakenBack reports whether a rollback has gone from a release, or a later one, to an earlier one.
func (r Named) wasTakenBack(release record.Release) bool {
	return slices.ContainsFunc(r.Releases, func(other record.Release) bool {
		isBetween := other.Restores != 0 && other.Restores < release.Number && release.Number < other.Number
		return isBetween || other.Leaves == release.Number
	})
}

func (r Named) numbered(number int) (record.Release, error) {
	i := slices.IndexFunc(r.Releases, func(release record.Release) bool { return release.Number == number })
	if i < 0 {
		return record.Release{}, result.Refusef(result.CodeInput,
			"the record has no release %d. Its oldest is %d, and its latest %d.", number, r.Releases[0].Number, r.Latest().Number)
	}
	if r.Releases[i].IsInDoubt() {
		return record.Release{}, result.Refusef(result.CodeInput, "release %d was interrupted, so its jobs are not known. Pick another.", number)
	}
	return r.Releases[i], nil
}
