package rollback

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// History is the Timeline of one job, from the versions that Nomad retains.
type History struct {
	Timeline
	// releases has the versions of each step, in the same order.
	releases []*Release
	// abandoned has the rollbacks that have come to nothing. They are no steps, but their versions can be named.
	abandoned []*Release
	// versions has them all, newest first.
	versions []receipt.Version
}

// Release is a step of a History with its versions.
type Release struct {
	*Step
	// Versions is oldest first.
	Versions []receipt.Version
	// Receipt is that of our last register of this release. It is nil if we have made none, or Nomad has dropped it.
	Receipt *receipt.Receipt
	// HasFailed is true if the deployment of its last version has failed.
	HasFailed bool
	// left is the release that a way back has replaced, and original the one that it has returned to. Either may be nil.
	left, original *Release
}

// HistoryOf takes the versions that Nomad retains, newest first, and the job's deployments. There must be at least one version.
func HistoryOf(versions []receipt.Version, deployments []*api.Deployment) History {
	h := History{Timeline: Timeline{subject: fmt.Sprintf("job %q", *versions[0].Job.ID), unit: "version"}, versions: versions}
	h.isCutShort = *versions[len(versions)-1].Job.Version > 0
	for _, version := range slices.Backward(versions) {
		h.add(version)
	}
	for _, release := range h.releases {
		release.conclude(deployments)
		h.steps = append(h.steps, release.Step)
	}
	return h
}

// LiveRelease is the release that Nomad has now.
func (h History) LiveRelease() *Release { return h.releases[len(h.releases)-1] }

// BeforeEdits returns the live release, or the one that was edited if that is an edit from outside. It is nil if Nomad has dropped that one.
func (h History) BeforeEdits() *Release {
	release := h.LiveRelease()
	for release != nil && release.Kind == Edited {
		release = h.releaseWithStep(release.previous)
	}
	return release
}

// ReleaseAt returns the release of one of the History's steps.
func (h History) ReleaseAt(step *Step) *Release { return h.releases[slices.Index(h.steps, step)] }

// add takes the next version.
func (h *History) add(v receipt.Version) {
	if len(h.releases) == 0 {
		h.begin(v, Deployed, nil)
		return
	}
	live := h.LiveRelease()
	before := live.newest()
	switch original := h.originalOf(v); {
	case v.HasOwnReceipt() && v.Receipt.RollbackFrom != nil:
		h.goBack(v, h.releaseWith(v.Receipt.RollbackTo))
	case v.HasOwnReceipt():
		h.addDeploy(v)
	case *before.Job.Version+1 != *v.Job.Version && !live.hasCodeOf(v):
		// Nomad has kept one old version beyond a gap. What it has dropped says nothing about v.
		h.begin(v, Deployed, live.Step)
		if before.Job.VersionTag != nil {
			// It was kept for its tag, so a good release may lie in the gap.
			h.LiveRelease().previous = nil
		}
	case *v.Job.Stop:
		live.Versions = append(live.Versions, v)
	case original != nil, v.HasReceiptOfAnotherDeploy(before):
		h.goBack(v, original)
	case !live.hasCodeOf(v) && (live.Receipt != nil || live.Kind == Edited):
		h.begin(v, Edited, live.Step)
	case !live.hasCodeOf(v), live.Receipt == nil && isEditOfAFilesSizes(before, v):
		h.begin(v, Deployed, live.Step)
	default:
		// Someone has scaled, tuned or started the job.
		live.Versions = append(live.Versions, v)
	}
}

// addDeploy takes a version that one of our deploys has made.
func (h *History) addDeploy(v receipt.Version) {
	live := h.LiveRelease()
	switch edited := h.BeforeEdits(); {
	case live.isDeployedAgainBy(v):
		live.Versions = append(live.Versions, v)
		if live.Kind == Edited {
			// The file has caught up with the edit.
			live.Kind = Deployed
		}
		if live.Kind != WayBack {
			live.Receipt = v.Receipt
		}
	case edited != nil && edited.Kind == WayBack && edited.isDeployedAgainBy(v):
		// The deploy has only undone an edit of a way back, so that is what runs again.
		h.begin(v, WayBack, edited.previous)
		h.LiveRelease().left, h.LiveRelease().Receipt = edited.left, cmp.Or(edited.Receipt, v.Receipt)
	case edited != nil && edited.isDeployedAgainBy(v):
		// The deploy has only undone an edit, and leaves that behind as a way back does.
		h.begin(v, Deployed, edited.Step)
	default:
		h.begin(v, Deployed, live.Step)
	}
}

// goBack takes a version that returns to a release, which is nil if Nomad has dropped it.
func (h *History) goBack(v receipt.Version, original *Release) {
	live := h.LiveRelease()
	isByOurRollback := v.HasOwnReceipt() && !v.Receipt.IsUndo
	undoesFailedRollback := live.IsRollbackCommand() && !live.wasStable() && original != nil && original == live.left && !isByOurRollback
	if undoesFailedRollback {
		// The rollback has come to nothing, so the release that it tried to leave goes on.
		goesOnAt := slices.Index(h.releases, original) + 1
		h.abandoned, h.releases = append(h.abandoned, h.releases[goesOnAt:]...), h.releases[:goesOnAt]
		original.Versions = append(original.Versions, v)
		return
	}
	h.begin(v, WayBack, jobspec.Value(original).Step)
	back := h.LiveRelease()
	back.left, back.original = live, original
	if isSecondTry := live.IsRollbackCommand() && live.previous == back.previous; isSecondTry {
		back.left = live.left
	}
	if original != nil && !v.HasOwnReceipt() {
		back.Receipt = original.Receipt
	}
}

func (h *History) begin(v receipt.Version, kind Kind, previous *Step) {
	release := &Release{Step: &Step{Kind: kind, previous: previous}, Versions: []receipt.Version{v}}
	// Nomad gives the source of version 0 to any version that comes with none, so a copy of that one proves nothing.
	if v.HasOwnReceipt() || kind != Edited && jobspec.Value(v.Receipt).Version > 0 {
		release.Receipt = v.Receipt
	}
	if kind == Deployed && jobspec.Value(release.Receipt).RollbackFrom != nil {
		// The rollback is the oldest that is known.
		release.Kind, release.previous = WayBack, nil
	}
	spec := fmt.Sprint(*v.Job.Version)
	if i := slices.IndexFunc(h.releases, func(other *Release) bool { return other.hasSpecOf(release) }); i >= 0 {
		spec = h.releases[i].jobs[jobspec.Ref{}].spec
	}
	release.jobs = map[jobspec.Ref]job{{}: {spec: spec, runsToAnEnd: jobspec.RunsToAnEnd(v.Job)}}
	h.releases = append(h.releases, release)
}

// originalOf returns the newest earlier release to which a version from outside returns, or nil.
func (h History) originalOf(v receipt.Version) *Release {
	live := h.LiveRelease()
	before := live.newest()
	// A scaling keeps the source and the spec, and may well come to an old count.
	if reflect.DeepEqual(before.Receipt, v.Receipt) && before.Shape.SameButForCounts(v.Shape) {
		return nil
	}
	changesCode := !live.hasCodeOf(v)
	for _, release := range slices.Backward(h.releases[:len(h.releases)-1]) {
		hasItsSpec := func(old receipt.Version) bool { return old.Shape.SameButForCounts(v.Shape) }
		// Where only sizes change, anything but an exact copy of another release is tuning.
		isCopy := func(old receipt.Version) bool {
			return old.Shape == v.Shape && !release.hasSpecOf(live)
		}
		if changesCode && slices.ContainsFunc(release.Versions, hasItsSpec) || slices.ContainsFunc(release.Versions, isCopy) {
			return release
		}
	}
	return nil
}

// isEditOfAFilesSizes is for versions with no receipt. It reports whether their stored sources show that a file has changed a size.
func isEditOfAFilesSizes(before, v receipt.Version) bool {
	isAsInSource := v.InSource != nil && diff.Same(v.InSource, v.Sizes)
	return isAsInSource && before.InSource != nil && !diff.Same(before.InSource, v.InSource)
}

// releaseWith returns the release that has a version, or nil. number may be nil.
func (h History) releaseWith(number *uint64) *Release {
	for _, release := range slices.Concat(h.releases, h.abandoned) {
		if number != nil && release.Version(*number) != nil {
			return release
		}
	}
	return nil
}

func (h History) releaseWithStep(step *Step) *Release {
	i := slices.IndexFunc(h.releases, func(release *Release) bool { return release.Step == step })
	if i < 0 {
		return nil
	}
	return h.releases[i]
}

// conclude fills in the step, once the release has all its versions.
func (r *Release) conclude(deployments []*api.Deployment) {
	r.Number, r.IsStopped = int(*r.newestRunning().Job.Version), *r.newest().Job.Stop
	r.Commit, r.RestoresSecrets = jobspec.Value(r.Receipt).Commit, r.IsRollbackCommand() && r.Receipt.RestoresSecrets
	last := r.newestRunning().Job
	r.HasFailed = jobspec.Value(verdict.DeploymentOf(deployments, *last.CreateIndex, *last.Version)).Status == api.DeploymentStatusFailed
	// The newest version that has a verdict decides.
	for _, v := range slices.Backward(r.Versions) {
		if *v.Job.Stop {
			continue
		}
		// A periodic or parameterized job has nothing to be healthy, and a batch job gets no mark.
		// Neither does a deploy of no allocations, which has passed unless someone has raised its count since.
		isIdleDeploy := v.HasOwnReceipt() && jobspec.IsScaledToZero(v.Job) && v.Job == r.newestRunning().Job
		if *v.Job.Stable || !jobspec.RunsForever(v.Job) || isIdleDeploy {
			r.Number, r.IsGood, r.MayHaveFailedChecks = int(*v.Job.Version), true, r.wasRegisteredUnchecked()
			return
		}
		// Only failed checks keep the mark from a version whose deployment has succeeded.
		deployment := jobspec.Value(verdict.DeploymentOf(deployments, *v.Job.CreateIndex, *v.Job.Version))
		if deployment.Status == api.DeploymentStatusSuccessful || v.HasOwnReceipt() && v.Receipt.HasChecks {
			return
		}
	}
}
