package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Rollback reverts jobs, and ends as a deploy does. Without to, each goes to its
// newest older version that is stable and differs.
func (d *Deployer) Rollback(ctx context.Context, units []*Unit, to *uint64) result.Result {
	return d.act(ctx, units, action{backwards: true, prepare: func(ctx context.Context, w *watch, live *api.Job) (step, error) {
		if live == nil {
			return nil, needless{missing(w.unit.Ref)}
		}
		if !verdict.RunsForever(live) && !isParent(live) {
			return nil, needless{refusef(result.CodeInput, "job %q is a %s job, whose old version would run again. If that is meant, deploy its old file.", *live.ID, *live.Type)}
		}
		versions, err := d.Cluster.Versions(ctx, w.unit.Ref)
		if err != nil {
			return nil, err
		}
		old, err := pickVersion(live, versions, to)
		if err != nil {
			return nil, needless{err}
		}
		return func(ctx context.Context) error { return w.rollBackTo(ctx, live, old) }, nil
	}})
}

func (w *watch) rollBackTo(ctx context.Context, live, old *api.Job) error {
	bounded, cancel := w.bounded(ctx)
	defer cancel()
	if err := w.revert(bounded, live, old); err != nil {
		return err
	}
	switch {
	case isParent(old) || !w.unit.Options.Wait:
		w.end(result.Registered, "", "Version %d is registered.", w.target.Version)
	default:
		// Canaries of a version that has been live need nobody's approval.
		w.promote = true
		w.conclude(ctx)
	}
	if w.job.RolledBack = w.job.Changed && w.job.Status == result.Healthy; w.job.Changed {
		w.note("Version %d is a copy of version %d.", w.target.Version, *old.Version)
	}
	return nil
}

// revert aims w at a new version that copies old, or at live if that is the same.
func (w *watch) revert(ctx context.Context, live, old *api.Job) (err error) {
	if !diff.SameVersions(old, live, "") {
		w.say(w.unit, "rolling back to version %d", *old.Version)
		err = w.newVersion(ctx, live, old, func() (*api.JobRegisterResponse, error) {
			return w.Cluster.Revert(ctx, w.unit.Ref, *old.Version, *live.Version)
		})
	}
	if errors.Is(err, errStale) {
		return refusef(result.CodeSuperseded, "someone else has changed the job since version %d.", *live.Version)
	}
	if err == nil && !w.job.Changed {
		w.aim(live, true, verdict.Memory{})
	}
	return err
}

// pickVersion takes versions newest first.
func pickVersion(live *api.Job, versions []*api.Job, wanted *uint64) (*api.Job, error) {
	var retained []string
	for _, old := range versions {
		retained = append(retained, fmt.Sprint(*old.Version))
		switch {
		case wanted != nil && *old.Version == *wanted && *old.Stop:
			return nil, refusef(result.CodeInput, "version %d of job %q is a stopped one. Pick another, or use stop.", *wanted, *live.ID)
		case wanted != nil && *old.Version == *wanted,
			wanted == nil && *old.Version < *live.Version && *old.Stable && !*old.Stop && !diff.SameVersions(old, live, rolloutMarker):
			return old, nil
		}
	}
	switch {
	case wanted != nil:
		return nil, refusef(result.CodeInput, "Nomad retains no version %d of job %q. It has %s.", *wanted, *live.ID, strings.Join(retained, ", "))
	case len(versions) <= 1:
		return nil, refusef(result.CodeInput, "job %q is new, so there is no version to go back to.", *live.ID)
	}
	return nil, refusef(result.CodeInput, "no older version of job %q is both stable and different. To pick one, use the rollback command with to-version.", *live.ID)
}
