package plan

import (
	"context"
	"errors"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan/preserve"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// maxReads is how often a job is read and planned in all, while the two disagree about its modify index.
const maxReads = 6

// indexMismatch means that Nomad has planned against another version of the job than the one that we read.
type indexMismatch struct{ read, planned uint64 }

func (indexMismatch) Error() string { return ErrStale.Error() }

// Plan returns only a draft if a check or a policy refuses the job.
func (pl Planner) Plan(ctx context.Context, job release.Job) (*Plan, error) {
	var previous indexMismatch
	for reads := 1; ; reads++ {
		p, err := pl.planOnce(ctx, job, preserve.RulesOf(job))
		mismatch, isMismatch := errors.AsType[indexMismatch](err)
		switch {
		case !isMismatch:
			return p, err
		case reads == maxReads && mismatch.read == previous.read:
			return nil, result.Refusef(result.CodeConnection,
				"every read of job %q gives modify index %d, but Nomad's plan finds it at %d, so something in front of Nomad "+
					"answers from a cache. Turn the proxy's caching off for /v1/.", job.Ref.ID, mismatch.read, mismatch.planned)
		case reads == maxReads:
			return nil, ErrStale
		}
		previous = mismatch
		if err := poll.Pause(ctx, time.Duration(reads-1)*300*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
