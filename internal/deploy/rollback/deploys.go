package rollback

import (
	"cmp"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// With no name, no record says which jobs a release had. The receipts of the jobs' versions say which deploy has changed each.

// LastChanged says for each of several jobs whether a rollback of them all is about it. Those are the jobs that were edited
// from outside, if there are any, and else those that the newest deploy has changed. A job that Nomad has forgotten has nil.
func LastChanged(histories []*History) []bool {
	known := slices.DeleteFunc(slices.Clone(histories), func(h *History) bool { return h == nil })
	isEdited := func(h *History) bool { return h.Live().Kind == Edited && !jobspec.RunsToAnEnd(h.LiveJob()) }
	isChanged := make([]bool, len(histories))
	if len(known) == 0 {
		return slices.Repeat([]bool{true}, len(histories))
	}
	newest := slices.MaxFunc(known, func(a, b *History) int { return cmp.Compare(a.inQuestion().began(), b.inQuestion().began()) })
	for i, h := range histories {
		switch {
		case h == nil:
		case slices.ContainsFunc(known, isEdited):
			isChanged[i] = isEdited(h)
		case newest.inQuestion().Receipt == nil && newest.inQuestion().Kind != Edited:
			// Nothing tells which deploy has made a version with no receipt, so all such jobs count.
			isChanged[i] = h.inQuestion().Receipt == nil
		default:
			isChanged[i] = newest.SharesDeployWith(*h)
		}
	}
	return isChanged
}

// IsFirstRelease reports whether the job has had no release but the live one.
func (h History) IsFirstRelease() bool { return *h.LiveRelease().Versions[0].Job.Version == 0 }

// SharesDeployWith reports whether the deploy that last changed h's job has also made the last change to another job.
func (h History) SharesDeployWith(other History) bool {
	ours, theirs := h.inQuestion(), other.inQuestion()
	if ours == theirs || ours.Receipt == nil || theirs.Receipt == nil {
		return ours == theirs
	}
	// Files may come to say again what they once said, and the other job's release may be from that earlier time.
	if i := slices.Index(h.releases, ours); i > 0 && h.releases[i-1].began() > theirs.began() {
		return false
	}
	a, b := ours.firstReceipt(), theirs.firstReceipt()
	return a.Deploy != "" && a.Deploy == b.Deploy || a.Run.ID != 0 && a.Run == b.Run
}

// IsUnfinishedPartOf is for a job whose release has never passed. It reports whether the same deploy has made another job's live release.
// A job's first release and one that follows a stop do not count, as the same files may have run well before.
func (h History) IsUnfinishedPartOf(other History) bool {
	failed := h.inQuestion()
	isStartedAnew := failed == h.releases[0] || slices.ContainsFunc(failed.Versions, func(v receipt.Version) bool { return *v.Job.Stop })
	return !isStartedAnew && h.SharesDeployWith(other) && failed.firstReceipt().Deploy == other.inQuestion().firstReceipt().Deploy
}

// inQuestion returns the release that a rollback would leave, or that a way back has left already.
func (h History) inQuestion() *Release { return cmp.Or(h.LiveRelease().left, h.LiveRelease()) }

// began is the time of the release's first version, by the clock of Nomad's leader.
func (r *Release) began() int64 { return jobspec.Value(r.Versions[0].Job.SubmitTime) }

// firstReceipt is that of the deploy which made the release, and not of a later one that only forced or started it.
func (r *Release) firstReceipt() *receipt.Receipt {
	if first := r.Versions[0]; first.HasOwnReceipt() {
		return first.Receipt
	}
	return r.Receipt
}
