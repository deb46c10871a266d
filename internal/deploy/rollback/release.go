package rollback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Version returns one of the release's versions, or nil.
func (r *Release) Version(number uint64) *api.Job {
	i := slices.IndexFunc(r.Versions, func(v receipt.Version) bool { return *v.Job.Version == number })
	if i < 0 {
		return nil
	}
	return r.Versions[i].Job
}

// Job returns the version that stands for the release: the newest that has passed, or else the newest that ran.
func (r *Release) Job() *api.Job { return r.Version(uint64(r.Number)) }

// Said returns what the release's file said of counts and resources. With no receipt, its first version stands in for the file.
func (r *Release) Said() jobspec.Sizes {
	if said := jobspec.Value(r.Receipt).Said; said != nil {
		return said
	}
	if r.original != nil {
		// A way back may have begun with tuned values.
		return r.original.Said()
	}
	return r.Versions[0].Sizes
}

// IsRollbackCommand reports whether the rollback command has brought the release back. A copy of such a version does not count.
func (r *Release) IsRollbackCommand() bool {
	if r.Kind != WayBack || r.Receipt == nil || r.Receipt.RollbackFrom == nil || r.Receipt.IsUndo {
		return false
	}
	isOldestKnown := r.left == nil
	return isOldestKnown || r.Versions[0].HasOwnReceipt()
}

// Left returns the release that a way back has replaced. It is nil for any other, and if Nomad has dropped that release.
func (r *Release) Left() *Release { return r.left }

// HasLeft reports whether a rollback command has left the release that a receipt's Digest stands for.
// One release may have several, as a deploy by job-id has no file.
func (r *Release) HasLeft(digest string) bool {
	hasIt := func(v receipt.Version) bool { return v.HasOwnReceipt() && v.Receipt.Digest == digest }
	hasLeftAnother := r.left != nil && !r.hasSpecOf(r.left)
	return r.Receipt.LeftDigest == digest || hasLeftAnother && slices.ContainsFunc(r.left.Versions, hasIt)
}

func (r *Release) newest() receipt.Version { return r.Versions[len(r.Versions)-1] }

// newestRunning returns a stopped version only if the release has no other.
func (r *Release) newestRunning() receipt.Version {
	for _, v := range slices.Backward(r.Versions) {
		if !*v.Job.Stop {
			return v
		}
	}
	return r.newest()
}

func (r *Release) wasStable() bool {
	return slices.ContainsFunc(r.Versions, func(v receipt.Version) bool { return *v.Job.Stable })
}

// wasRegisteredUnchecked reports whether our last version of the release had checks to pass, and was replaced with no mark to say that it has.
// Only the live version can be marked, so a later pass cannot be written down there.
func (r *Release) wasRegisteredUnchecked() bool {
	for _, v := range slices.Backward(r.Versions) {
		if v.HasOwnReceipt() {
			return v.Receipt.HasChecks && !*v.Job.Stable && jobspec.RunsForever(v.Job) && !jobspec.IsScaledToZero(v.Job)
		}
	}
	return false
}

// HasCodeOf reports whether a job differs from the release in nothing but counts and resources, and in what a stop changes.
func (r *Release) HasCodeOf(job *api.Job) bool {
	return r.newestRunning().Shape.Code == diff.ShapeOf(job).Code
}

func (r *Release) hasCodeOf(v receipt.Version) bool {
	return r.newestRunning().Shape.Code == v.Shape.Code
}

// isDeployedAgainBy reports whether a version of ours is of a file that says what the release's said.
func (r *Release) isDeployedAgainBy(v receipt.Version) bool {
	return r.hasSpecOf(&Release{Versions: []receipt.Version{v}, Receipt: v.Receipt})
}

// hasSpecOf reports whether the files of two releases said the same.
func (r *Release) hasSpecOf(other *Release) bool {
	ours, theirs := jobspec.Value(r.Receipt), jobspec.Value(other.Receipt)
	if ours.Digest != "" && ours.Digest == theirs.Digest {
		return true
	}
	if !r.hasCodeOf(other.newestRunning()) {
		return false
	}
	// Where a file is not known, the sizes with which one release ended may be those with which the other began.
	isKnown := ours.Said != nil && theirs.Said != nil
	return diff.Same(r.Said(), other.Said()) || !isKnown && r.newestRunning().Shape == other.Versions[0].Shape
}

// Named returns the version that to-version names, with its release.
func (h History) Named(number uint64) (*api.Job, *Release, error) {
	release := h.releaseWith(&number)
	if release == nil {
		var retained []string
		for _, v := range h.versions {
			retained = append(retained, fmt.Sprint(*v.Job.Version))
		}
		return nil, nil, result.Refusef(result.CodeInput, "Nomad retains no version %d of %s. It has %s.", number, h.subject, strings.Join(retained, ", "))
	}
	if *release.Version(number).Stop {
		return nil, nil, result.Refusef(result.CodeInput, "version %d of %s is a stopped version. Pick another version, or use the command stop.", number, h.subject)
	}
	return release.Version(number), release, nil
}

// ToStartAgain returns a copy of a stopped live version, with its scaling policies as they were before the stop.
// A stop disables them, and a job that started so would get no autoscaling. versions is newest first.
func ToStartAgain(versions []*api.Job) *api.Job {
	job := jobspec.Clone(versions[0])
	i := slices.IndexFunc(versions, func(version *api.Job) bool { return !*version.Stop })
	if i < 0 {
		return job
	}
	for _, group := range job.TaskGroups {
		before := jobspec.Value(versions[i].LookupTaskGroup(*group.Name)).Scaling
		if group.Scaling != nil && before != nil {
			group.Scaling.Enabled = before.Enabled
		}
	}
	return job
}

// LiveJob is the version that Nomad has now.
func (h History) LiveJob() *api.Job { return h.versions[0].Job }

// LiveSaid returns what the file said of the live counts and resources, so that any other value is someone's tuning.
// isKnown is false if no receipt says so. The live release's first version then stands in for the file.
func (h History) LiveSaid() (_ jobspec.Sizes, isKnown bool) {
	live := h.LiveRelease()
	if live.Kind == Edited {
		return receipt.BaselineOf(h.versions, nil).Said, true
	}
	return live.Said(), jobspec.Value(live.Receipt).Said != nil
}

// MayBeBackAt reports whether what runs is a way back, unless that is known to lead to another release than that of a version. version may be nil.
func (h History) MayBeBackAt(version *uint64) bool {
	live, named := h.Live(), h.releaseWith(version)
	leadsElsewhere := named != nil && live.previous != nil && named.Step != live && named.Step != live.previous
	return live.Kind == WayBack && !leadsElsewhere
}

// LastWayBack returns the release that someone has brought back, by the rollback command or by hand, if that has succeeded
// and no other release has passed since. Otherwise it returns nil. A way back from a failed rollout was nobody's decision.
func (h History) LastWayBack() *Release {
	for step := h.Live(); step != nil; step = step.previous {
		release := h.ReleaseAt(step)
		isDecision := release.IsRollbackCommand() || step.Kind == WayBack && release.left != nil && release.left.IsGood && !jobspec.Value(release.Receipt).IsUndo
		switch {
		case isDecision && step.IsGood:
			return release
		case isDecision, step.Kind == Deployed && step.IsGood:
			return nil
		}
	}
	return nil
}

// LastRollbackCommand returns the Deploy of the last rollback command that has moved the job and has succeeded, whatever has
// been deployed since. It is empty if Nomad retains no version of one.
func (h History) LastRollbackCommand() string {
	for _, release := range slices.Backward(h.releases) {
		wasOnlyStarted := release.left != nil && release.hasSpecOf(release.left)
		if release.IsRollbackCommand() && release.IsGood && !wasOnlyStarted {
			return release.Receipt.Deploy
		}
	}
	return ""
}

// Version returns a version that Nomad retains, or nil.
func (h History) Version(number uint64) *api.Job {
	if release := h.releaseWith(&number); release != nil {
		return release.Version(number)
	}
	return nil
}

// CommitOf returns the commit that a version is of. It is empty if that is not known, as for an edit by hand.
func (h History) CommitOf(number uint64) string {
	if release := h.releaseWith(&number); release != nil {
		return release.Commit
	}
	return ""
}

// Releases returns the job's releases, oldest first.
func (h History) Releases() []*Release { return h.releases }

// HasDeployed reports whether the live release is a deploy of ours with a receipt's Digest.
func (h History) HasDeployed(digest string) bool {
	live := h.LiveRelease()
	return live.Kind == Deployed && live.Receipt != nil && live.Receipt.Digest == digest
}

// PausedGroup names a group that someone has scaled to 0, though neither its file nor its scaling block allows that. It returns "" if there is none.
func (h History) PausedGroup() string {
	said, _ := h.LiveSaid()
	for _, group := range h.LiveJob().TaskGroups {
		mayScaleToZero := group.Scaling != nil && jobspec.Value(group.Scaling.Enabled) && jobspec.Value(group.Scaling.Min) == 0
		if *group.Count == 0 && !mayScaleToZero && slices.ContainsFunc(said.Counts(*group.Name), func(count int) bool { return count > 0 }) {
			return *group.Name
		}
	}
	return ""
}
