package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Rollback reverts jobs, and ends as a deploy does. If to is nil, each goes to its
// newest older version that is stable and differs.
func (d *Deployer) Rollback(ctx context.Context, jobs []release.Job, to *uint64) result.Result {
	return d.perform(ctx, jobs, action{order: release.NeededBy, prepare: func(ctx context.Context, r *jobRun, live *api.Job) (step, error) {
		return prepareRollback(ctx, r, live, to)
	}})
}

func prepareRollback(ctx context.Context, r *jobRun, live *api.Job, to *uint64) (step, error) {
	if live == nil {
		return nil, nothingToDo{cluster.NoSuchJob(r.job.Ref)}
	}
	if !verdict.RunsForever(live) && !jobspec.IsParent(live) {
		return nil, nothingToDo{result.Refusef(result.CodeInput,
			"job %q is a %s job, whose old version would run again. If that is meant, deploy its old file.", *live.ID, *live.Type)}
	}
	versions, err := r.deployer.Cluster.Versions(ctx, r.job.Ref)
	if err != nil {
		return nil, err
	}
	old, err := pickVersion(live, versions, to)
	if err != nil {
		return nil, nothingToDo{err}
	}
	return func(ctx context.Context) error { return rollBackTo(ctx, r, live, old) }, nil
}

// pickVersion returns the version to roll back to: the one that is wanted, or else
// the newest older one that is stable and differs. It takes versions newest first.
func pickVersion(live *api.Job, versions []*api.Job, wanted *uint64) (*api.Job, error) {
	if wanted != nil {
		return versionByNumber(live, versions, *wanted)
	}
	for _, old := range versions {
		wasGood := *old.Version < *live.Version && *old.Stable && !*old.Stop
		if wasGood && !diff.SameVersions(old, live, rolloutMarker) {
			return old, nil
		}
	}
	if len(versions) <= 1 {
		return nil, result.Refusef(result.CodeInput, "job %q is new, so there is no version to go back to.", *live.ID)
	}
	return nil, result.Refusef(result.CodeInput,
		"no older version of job %q is both stable and different. To pick one, use the rollback command with to-version.", *live.ID)
}

func versionByNumber(live *api.Job, versions []*api.Job, wanted uint64) (*api.Job, error) {
	var retained []string
	for _, version := range versions {
		switch {
		case *version.Version != wanted:
			retained = append(retained, fmt.Sprint(*version.Version))
		case *version.Stop:
			return nil, result.Refusef(result.CodeInput, "version %d of job %q is a stopped one. Pick another, or use stop.", wanted, *live.ID)
		default:
			return version, nil
		}
	}
	return nil, result.Refusef(result.CodeInput,
		"Nomad retains no version %d of job %q. It has %s.", wanted, *live.ID, strings.Join(retained, ", "))
}

func rollBackTo(ctx context.Context, r *jobRun, live, old *api.Job) error {
	bounded, cancel := r.deployer.withDeadline(ctx)
	defer cancel()
	if err := revert(bounded, r, live, old); err != nil {
		return err
	}
	if jobspec.IsParent(old) || !r.job.Options.Wait {
		r.end(result.Registered, "", "Version %d is registered.", *r.result.Version)
	} else {
		// Canaries of a version that has been live need nobody's approval.
		r.promotes = true
		r.conclude(ctx)
	}
	if r.result.Changed {
		r.result.RolledBack = r.result.Status == result.Healthy
		r.note("Version %d is a copy of version %d.", *r.result.Version, *old.Version)
	}
	return nil
}

// revert leaves the run watching a new version that copies old, or live if that is the same.
func revert(ctx context.Context, r *jobRun, live, old *api.Job) error {
	if !diff.SameVersions(old, live, "") {
		r.log("rolling back to version %d", *old.Version)
		write := versionWrite{run: r, live: live, want: old, send: func() (*api.JobRegisterResponse, error) {
			return r.deployer.Cluster.Revert(ctx, r.job.Ref, *old.Version, *live.Version)
		}}
		err := write.sendAndConfirm(ctx)
		if errors.Is(err, errStale) {
			return result.Refusef(result.CodeSuperseded, "someone else has changed the job since version %d.", *live.Version)
		}
		if err != nil {
			return err
		}
	}
	if !r.result.Changed {
		r.watchExisting(live, nil)
	}
	return nil
}
