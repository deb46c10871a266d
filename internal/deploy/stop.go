package deploy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Stop stops jobs, and waits until their tasks have ended.
func (d *Deployer) Stop(ctx context.Context, units []*Unit, purge bool) result.Result {
	return d.act(ctx, units, action{backwards: true, prepare: func(_ context.Context, w *watch, live *api.Job) (step, error) {
		purge := purge || w.unit.Suffix != ""
		// An ID that was typed may be a slip. But a purge must be safe to run again.
		if live == nil && w.unit.Spec == nil && !purge {
			return nil, missing(w.unit.Ref)
		}
		return func(ctx context.Context) error {
			ctx, cancel := d.bounded(ctx)
			defer cancel()
			return w.stop(ctx, live, purge)
		}, nil
	}})
}

func (w *watch) stop(ctx context.Context, live *api.Job, purge bool) (err error) {
	ref := w.unit.Ref
	if live == nil {
		w.Observer.Warn(result.Warnf(result.CodeNotFound, "Nomad has no job %q in namespace %q, so there was none to stop.", ref.ID, ref.Namespace))
	} else if w.job.Type = *live.Type; !*live.Stop {
		w.job.EvalID, err = w.Cluster.Stop(ctx, ref, false)
		if w.job.Changed = mayHaveLanded(err, w.Cluster); err != nil {
			return err
		}
		w.say(w.unit, "stopping version %d", *live.Version)
	}
	if live != nil && purge {
		if err := w.purge(ctx); err != nil {
			w.note("The job is stopped, but perhaps not purged. It is safe to run this again.")
			return err
		}
	}
	if live != nil && isParent(live) {
		w.note("It starts no more children. Those that have started carry on.")
	}
	if !w.unit.Options.Wait {
		w.end(result.Done, "", "The job is stopped, and its tasks were not waited for.")
		return nil
	}
	err = w.poll(ctx, ref.ID, func() (pending, error) {
		snapshot, indexes, err := w.Cluster.Snapshot(ctx, ref)
		if err != nil {
			return pending{}, err
		}
		if w.verdict = verdict.Stopped(snapshot); w.verdict.Status != "" {
			w.end(w.verdict.Status, w.verdict.Reason, "%s", w.verdict.Message)
			return pending{}, nil
		}
		return pending{state: w.verdict.Message, await: func(wait time.Duration) error {
			return w.Cluster.Await(ctx, ref, verdict.Allocations, indexes[verdict.Allocations], wait)
		}}, nil
	})
	if err != nil {
		abort(&w.job, err, true)
		w.note("When last seen: %s.", cmp.Or(w.verdict.Message, "stopping"))
	}
	return nil
}

// purge removes a stopped job once the scheduler has finished with it. A Nomad
// 1.11.3 leader panics if a job is purged while a plan for it is on its way.
func (w *watch) purge(ctx context.Context) error {
	ref := w.unit.Ref
	err := w.poll(ctx, ref.ID, func() (pending, error) {
		snapshot, indexes, err := w.Cluster.Snapshot(ctx, ref)
		// A delayed evaluation may be an hour away, and finds nothing left to plan.
		if err != nil || !slices.ContainsFunc(snapshot.Evals, func(e *api.Evaluation) bool {
			return verdict.IsDue(e) && e.Wait == 0
		}) {
			return pending{}, err
		}
		return pending{state: "waiting for the scheduler", await: func(wait time.Duration) error {
			return w.Cluster.Await(ctx, ref, verdict.Evaluations, indexes[verdict.Evaluations], wait)
		}}, nil
	})
	if err != nil {
		return err
	}
	w.job.EvalID, err = w.Cluster.Stop(ctx, ref, true)
	if w.job.Changed = w.job.Changed || mayHaveLanded(err, w.Cluster); err == nil {
		w.say(w.unit, "purged")
	}
	return err
}
