package deploy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/override"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// action is a command on jobs that Nomad already has.
type action struct {
	// backwards acts on a job before those that it needs.
	backwards bool
	// prepare looks at one job, and writes nothing. live is nil if the job does
	// not exist. It returns what is to be done, or why that is refused.
	prepare func(ctx context.Context, w *watch, live *api.Job) (step, error)
}

// step acts on one job, and leaves the result in its watch. Its context ends
// only on a signal.
type step func(ctx context.Context) error

// needless is a refusal of a job that the command has nothing to do for. Among
// several jobs, it holds only if it holds for all.
type needless struct{ error }

func (n needless) Unwrap() error { return n.error }

// act prepares every job, and only then acts on the first.
func (d *Deployer) act(ctx context.Context, units []*Unit, a action) result.Result {
	bounded, cancel := d.bounded(ctx)
	defer cancel()
	n := len(units)
	watches, live, steps, errs := make([]*watch, n), make([]*api.Job, n), make([]step, n), make([]error, n)
	d.each(n, func(i int) {
		watches[i] = d.newWatch(units[i])
		if live[i], errs[i] = d.live(bounded, units[i]); errs[i] == nil {
			steps[i], errs[i] = a.prepare(bounded, watches[i], live[i])
		}
	})
	hasWork := slices.Contains(errs, nil)
	for i, err := range errs {
		if _, ok := errors.AsType[needless](err); ok && hasWork {
			errs[i], steps[i] = nil, func(context.Context) error {
				watches[i].end(result.Done, "", "It is left as it is: %v", err)
				return nil
			}
		}
	}
	if findings := findingsOf(units, errs); findings.Refused() {
		return d.refuse(bounded, units, findings)
	}
	jobs, follows := make([]result.Job, n), forwards(units)
	if a.backwards {
		follows = backwards(units)
	}
	d.inOrder(n, follows, func(i int) {
		for earlier := range n {
			if follows(i, earlier) && !jobs[earlier].Status.OK() {
				jobs[i] = d.skipped(units[i], "It comes after %s, which did not succeed.", units[earlier].Ref.ID)
				return
			}
		}
		w, start := watches[i], time.Now()
		if err := steps[i](ctx); err != nil {
			abort(&w.job, err, w.job.Changed)
		}
		w.job.Elapsed = time.Since(start)
		if jobs[i] = w.job; w.job.Status.OK() {
			d.tidyValues(ctx, units[i], live[i])
		}
	})
	return result.Of(jobs, d.Cluster.Wrote())
}

// live reads a job, and refuses one that is not the one that the user means.
func (d *Deployer) live(ctx context.Context, u *Unit) (*api.Job, error) {
	live, err := d.Cluster.Job(ctx, u.Ref)
	switch {
	case live != nil && u.Suffix != "" && live.Meta[override.SuffixKey] != u.Suffix:
		return nil, refusef(result.CodeInput, "job %q exists, and is not a copy that was made with the id-suffix %q. Use another suffix.", u.Ref.ID, u.Suffix)
	case err != nil || u.CheckIndex == nil || *u.CheckIndex == valueOf(valueOf(live).JobModifyIndex):
		return live, err
	case live == nil:
		return nil, refusef(result.CodeCheckIndex, "job %q was at modify index %d, but has been purged since. Plan again.", u.Ref.ID, *u.CheckIndex)
	}
	return nil, refusef(result.CodeCheckIndex, "job %q has changed since modify index %d: it is at index %d now, as version %d. Look at what changed, and plan again.",
		u.Ref.ID, *u.CheckIndex, *live.JobModifyIndex, *live.Version)
}

// Stored returns the live job that a run without a file is about.
func (d *Deployer) Stored(ctx context.Context, ref cluster.Ref) (*api.Job, result.Findings) {
	live, err := d.Cluster.Job(ctx, ref)
	if err == nil && live == nil {
		err = missing(ref)
	}
	if err != nil {
		return live, result.Findings{findingOf(err, result.Place{})}
	}
	return live, nil
}

func missing(ref cluster.Ref) error {
	return refusef(result.CodeNotFound, "Nomad has no job %q in namespace %q. Check the ID and the namespace.", ref.ID, ref.Namespace)
}
