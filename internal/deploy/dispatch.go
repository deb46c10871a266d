package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Parameters is what a dispatch hands to its job.
type Parameters struct {
	Meta    map[string]string
	Payload []byte
}

// Dispatch starts a parameterized job, or a periodic one now. The result is the child's.
func (d *Deployer) Dispatch(ctx context.Context, u *Unit, params Parameters) result.Result {
	return d.act(ctx, []*Unit{u}, action{prepare: func(_ context.Context, w *watch, live *api.Job) (step, error) {
		if live == nil {
			return nil, missing(u.Ref)
		}
		return func(ctx context.Context) error { return w.dispatch(ctx, live, params) }, params.check(live)
	}})
}

func (p Parameters) check(job *api.Job) error {
	refuse := func(format string, args ...any) error {
		return refusef(result.CodeInput, "job %q %s", *job.ID, fmt.Sprintf(format, args...))
	}
	switch {
	case !isParent(job):
		return refuse("is neither parameterized nor periodic. To run it again, deploy it with force.")
	case *job.Stop:
		return refuse("is stopped. Deploy it first.")
	case !job.IsParameterized() && len(p.Meta)+len(p.Payload) > 0:
		return refuse("is periodic, and takes neither meta nor a payload. Remove them, or add a parameterized block.")
	case !job.IsParameterized():
		return nil
	}
	takes := job.ParameterizedJob
	known := slices.Concat(takes.MetaRequired, takes.MetaOptional)
	for _, key := range slices.Sorted(maps.Keys(p.Meta)) {
		if !slices.Contains(known, key) {
			return refuse("takes no meta %q.%s", key, cmp.Or(suggest.Hint(key, known), " Remove it, or add it to meta_optional."))
		}
	}
	for _, key := range takes.MetaRequired {
		if _, ok := p.Meta[key]; !ok {
			return refuse("requires the meta %q. Give it in meta, as %[1]s=value.", key)
		}
	}
	switch {
	case takes.Payload == "required" && len(p.Payload) == 0:
		return refuse("requires a payload. Name a file in payload.")
	case takes.Payload == "forbidden" && len(p.Payload) > 0:
		return refuse("forbids a payload. Remove payload.")
	}
	return nil
}

func (w *watch) dispatch(ctx context.Context, parent *api.Job, params Parameters) (err error) {
	bounded, cancel := w.bounded(ctx)
	defer cancel()
	child := *w.unit
	if parent.IsParameterized() {
		child.Ref.ID, err = w.Cluster.Dispatch(bounded, w.unit.Ref, params.Meta, params.Payload)
	} else {
		child.Ref.ID, err = w.launch(bounded)
	}
	if w.job.Changed = w.Cluster.Wrote(); err != nil {
		if w.job.Changed {
			w.note("It may have started. Before you run this again, look at: %s", nomadCommand(w.unit.Ref, "job status", w.unit.Ref.ID))
		}
		return err
	}
	w.say(w.unit, "started %s", child.Ref.ID)
	*w = *w.newWatch(&child)
	w.job.Changed = true
	job, err := w.Cluster.Job(bounded, child.Ref)
	if err != nil || job == nil {
		return cmp.Or(err, missing(child.Ref))
	}
	w.aim(job, false, verdict.Memory{})
	switch {
	case job.IsPeriodic():
		w.end(result.Registered, "", "The child runs on the job's schedule.")
	case !child.Options.Wait:
		w.end(result.Registered, "", "The child was not waited for.")
	default:
		if w.conclude(ctx); w.job.Status.OK() {
			w.collectOutput(ctx, job)
		}
	}
	return nil
}

// launch returns the ID of the child that it starts. After a lost reply it looks
// for one, and never asks again: the first request may still arrive.
func (w *watch) launch(ctx context.Context) (string, error) {
	before, err := w.Cluster.Launches(ctx, w.unit.Ref)
	if err != nil {
		return "", err
	}
	evalID, launchErr := w.Cluster.Launch(ctx, w.unit.Ref)
	if launchErr != nil && !cluster.Is(launchErr, cluster.Unanswered, cluster.Refused) {
		return "", launchErr
	}
	for range 10 {
		after, err := w.Cluster.Launches(ctx, w.unit.Ref)
		for _, eval := range after {
			if eval.ID == evalID || evalID == "" && !slices.ContainsFunc(before, func(e *api.Evaluation) bool { return e.ID == eval.ID }) {
				return eval.JobID, nil
			}
		}
		if err != nil || cluster.Is(launchErr, cluster.Refused) {
			return "", cmp.Or(err, launchErr)
		}
		if err := cluster.Pause(ctx, 500*time.Millisecond); err != nil {
			return "", err
		}
	}
	return "", cmp.Or(launchErr, refusef(result.CodeNomadError, "Nomad accepted the launch, but shows no child for it."))
}

// collectOutput reads what the main tasks of the first few allocations wrote.
func (w *watch) collectOutput(ctx context.Context, job *api.Job) {
	allocs := w.verdict.Allocs
	for _, a := range allocs[:min(len(allocs), 3)] {
		for _, task := range job.LookupTaskGroup(a.TaskGroup).Tasks {
			if task.Lifecycle != nil {
				continue
			}
			for _, e := range w.taskLogs(ctx, a.ID, task.Name) {
				if len(e.Lines) > 0 {
					e.Title = fmt.Sprintf("%s of task %q in %s", e.Title, task.Name, result.ShortID(a.ID))
				}
				w.job.Output = append(w.job.Output, e)
			}
		}
	}
}
