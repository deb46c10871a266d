package plan

import (
	"context"
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/override"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// LiveJob reads a job, which is nil if it does not exist. It refuses one that is
// not the one that the user means.
func (pl Planner) LiveJob(ctx context.Context, job release.Job) (*api.Job, error) {
	live, err := pl.Cluster.Job(ctx, job.Ref)
	if err != nil {
		return nil, err
	}
	return ifMeant(job, live)
}

// ifMeant returns live, unless the job's suffix or guard shows that the user means another.
func ifMeant(job release.Job, live *api.Job) (*api.Job, error) {
	if live != nil && job.Suffix != "" && live.Meta[override.SuffixKey] != job.Suffix {
		return nil, result.Refusef(result.CodeInput,
			"job %q exists, and is not a copy that was made with the id-suffix %q. Use another suffix.", job.Ref.ID, job.Suffix)
	}
	switch {
	case job.CheckIndex == nil || *job.CheckIndex == jobspec.ModifyIndexOf(live):
		return live, nil
	case live == nil:
		return nil, result.Refusef(result.CodeCheckIndex,
			"job %q was at modify index %d, but has been purged since. Plan again.", job.Ref.ID, *job.CheckIndex)
	}
	return nil, result.Refusef(result.CodeCheckIndex,
		"job %q has changed since modify index %d: it is at index %d now, as version %d. Look at what changed, and plan again.",
		job.Ref.ID, *job.CheckIndex, *live.JobModifyIndex, *live.Version)
}

// ErrStale means that the live job is no longer the one that was planned against.
var ErrStale = errors.New("the job keeps being changed by someone else. Deploy again when that has stopped.")

// liveJobToDeploy is LiveJob, but lets a re-run pass the guard that its earlier attempt has passed, if nobody has changed the job since.
func (pl Planner) liveJobToDeploy(ctx context.Context, job release.Job) (*api.Job, error) {
	if job.CheckIndex == nil || pl.Run.ID == 0 {
		return pl.LiveJob(ctx, job)
	}
	live, err := pl.Cluster.Job(ctx, job.Ref)
	if err != nil {
		return nil, err
	}
	found, _ := pl.ReceiptOf(ctx, job.Ref, live)
	isThisRunsOwn := found.WasWrittenFor(live) && found.Run == pl.Run
	if isThisRunsOwn && found.CheckIndex != nil && *found.CheckIndex == *job.CheckIndex {
		job.CheckIndex = live.JobModifyIndex
	}
	return ifMeant(job, live)
}
