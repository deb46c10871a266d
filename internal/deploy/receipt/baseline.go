package receipt

import (
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Version is a version that Nomad retains, with what is stored beside it.
type Version struct {
	Job *api.Job
	// Receipt may be nil, or be a copy of another version's.
	Receipt *Receipt
	// InSource is what its stored source says of sizes. It is nil if that is not known.
	InSource jobspec.Sizes
	// Sizes and Shape are those of Job.
	Sizes jobspec.Sizes
	Shape diff.Shape
}

// NewVersion takes a version and the receipt in its source, which may be nil.
func NewVersion(job *api.Job, stored *Receipt) Version {
	return Version{Job: job, Receipt: stored, Sizes: jobspec.SizesOf(job), Shape: diff.ShapeOf(job)}
}

// Baseline is what the file said at our last deploy. A value of today's file that it lacks is an edit.
type Baseline struct {
	// Said is one receipt's sizes. Where there is no receipt, it has all that the job and its sources are known to have had.
	Said jobspec.Sizes
	// IsInDoubt is true if nothing shows what any file has said, and Nomad has dropped versions that might.
	IsInDoubt bool
}

// BaselineOf takes the retained versions, newest first. dropped is the newest receipt of a version that Nomad no longer retains, or nil.
//
// It goes from the live version to the one that this was made from, until it comes to one of ours. So it passes over
// whatever was taken back. After v0 said 16 MB, v1 said 64 MB and auto_revert made v2, the baseline is 16 MB.
func BaselineOf(versions []Version, dropped *Receipt) Baseline {
	var known jobspec.Sizes
	hasASource := false
	for i := 0; ; {
		v, older := versions[i], versions[i+1:]
		if v.HasOwnReceipt() && v.Receipt.Said != nil {
			return Baseline{Said: v.Receipt.Said}
		}
		known = slices.Concat(known, v.Sizes, v.InSource)
		hasASource = hasASource || v.InSource != nil || v.Receipt != nil && v.Receipt.Said != nil
		// Nomad gives the source of version 0 to any version that comes with none, so this only shows what a file has once said.
		if v.Receipt != nil && v.Receipt.Version == 0 {
			known = append(known, v.Receipt.Said...)
		}

		followsDirectly := len(older) > 0 && *older[0].Job.Version+1 == *v.Job.Version
		mayGoBack := followsDirectly && v.mayTakeBack(older[0])
		original := v.originalAmong(older)
		if v.HasOwnReceipt() && v.Receipt.RollbackTo != nil {
			mayGoBack, original = true, slices.IndexFunc(older, func(other Version) bool { return *other.Job.Version == *v.Receipt.RollbackTo })
		}
		switch {
		case mayGoBack && original >= 0:
			// v is a way back, so what lies between it and its original does not count.
			i += 1 + original
		case (mayGoBack || !followsDirectly) && v.hasCopyOfDroppedReceipt(older):
			// Its original is gone, but the receipt has come along.
			return Baseline{Said: v.Receipt.Said}
		case v.HasOwnReceipt() && v.Receipt.RollbackFrom != nil:
			// The file of the release that the rollback has left says nothing of this one.
			return Baseline{Said: known, IsInDoubt: !hasASource}
		case mayGoBack && v.isStaleCheckout(older):
			// Its sizes are a file's, and no tuning.
			return Baseline{Said: v.Sizes}
		case followsDirectly:
			// v is a scaling, a stop or an edit of the version before it.
			i++
		case dropped != nil && dropped.Said != nil:
			return Baseline{Said: dropped.Said}
		default:
			return Baseline{Said: known, IsInDoubt: !hasASource && *v.Job.Version > 0}
		}
	}
}

// HasOwnReceipt reports whether we have registered this very version.
func (v Version) HasOwnReceipt() bool { return v.Receipt.WasWrittenFor(v.Job) }

// HasReceiptOfAnotherDeploy reports whether Nomad has copied v's source from another version than the one before it, as only a revert does.
// The source of version 0 proves nothing, as Nomad gives that to any version that comes with none.
func (v Version) HasReceiptOfAnotherDeploy(before Version) bool {
	return jobspec.Value(v.Receipt).Version > 0 && before.Receipt != nil && before.Receipt.Version > v.Receipt.Version
}

// mayTakeBack reports whether v could be a way back from the version before it. A scaling and a stop
// are none. Nor is a change of resources alone to a version that was healthy, which is tuning.
func (v Version) mayTakeBack(before Version) bool {
	hasSameSource := reflect.DeepEqual(before.Receipt, v.Receipt)
	if *v.Job.Stop {
		// A stop copies the source. One that has another is a revert to a stopped version.
		return !hasSameSource
	}
	if diff.HasDrifted(before.Job, v.Job, true) {
		return true
	}
	isScaling := diff.SameRelease(before.Job, v.Job) && hasSameSource
	wasHealthy := *before.Job.Stable || !jobspec.RunsForever(before.Job)
	return !isScaling && !wasHealthy
}

// originalAmong returns the index of the newest version of which v may be a copy, or -1. The one just before v does not count.
// A rollback may keep the live counts, so other counts do where no version has the same.
func (v Version) originalAmong(older []Version) int {
	original := -1
	for i := 1; i < len(older); i++ {
		switch other := older[i].Job; {
		case !diff.SameRelease(other, v.Job):
		case diff.SameCounts(other, v.Job):
			return i
		case original < 0 && !diff.SameRelease(older[0].Job, v.Job):
			original = i
		}
	}
	return original
}

// hasCopyOfDroppedReceipt reports whether v was made from a version of ours that Nomad no longer retains. Nomad also gives
// the source of version 0 to any version that comes with none. So that one counts only if v has its resources.
func (v Version) hasCopyOfDroppedReceipt(older []Version) bool {
	if v.Receipt == nil || v.Receipt.Said == nil {
		return false
	}
	isRetained := slices.ContainsFunc(older, func(other Version) bool { return *other.Job.Version == v.Receipt.Version })
	return !isRetained && (v.Receipt.Version > 0 || haveSameResources(v.Receipt.Said, v.Sizes))
}

// isStaleCheckout reports whether v has changed the code, and has brought back resources that an earlier file of ours had.
func (v Version) isStaleCheckout(older []Version) bool {
	sizes := v.Sizes
	hadThem := func(other Version) bool { return other.Receipt != nil && haveSameResources(other.Receipt.Said, sizes) }
	changesBoth := diff.HasDrifted(older[0].Job, v.Job, true) && !haveSameResources(older[0].Sizes, sizes)
	return changesBoth && slices.ContainsFunc(older, hadThem)
}

func haveSameResources(a, b jobspec.Sizes) bool {
	return slices.EqualFunc(a, b, func(a, b jobspec.GroupSize) bool { return a.Name == b.Name && diff.Same(a.Tasks, b.Tasks) })
}
