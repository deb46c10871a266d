package deploy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// watch follows one version of one job, and builds the job's result.
type watch struct {
	*Deployer
	unit *Unit
	job  result.Job
	// promote says whether to promote canaries once they are ready.
	promote    bool
	keptMemory map[[2]string]int
	// move is set for a service that a drain moves, which is judged by that alone.
	move *verdict.Move

	target   verdict.Target
	memory   verdict.Memory
	snapshot verdict.Snapshot
	indexes  cluster.Indexes
	verdict  verdict.Verdict
	evidence evidence
}

func (d *Deployer) newWatch(u *Unit) *watch {
	return &watch{Deployer: d, unit: u, job: d.newResult(u), promote: u.Options.Promote}
}

// aim starts over, on a stored version.
func (w *watch) aim(version *api.Job, existing bool, memory verdict.Memory) {
	opts := w.unit.Options
	w.target = verdict.Target{
		CreateIndex: *version.CreateIndex, Version: *version.Version, Existing: existing,
		MaxFailures: opts.MaxFailures, PlacementTimeout: opts.PlacementTimeout, StableFor: opts.StableFor,
	}
	w.memory, w.verdict, w.evidence = memory.Of(version), verdict.Verdict{}, newEvidence()
	w.job.Type, w.job.Version, w.job.ModifyIndex, w.job.DeploymentID = *version.Type, version.Version, version.JobModifyIndex, ""
}

func (w *watch) end(status result.Status, reason result.Code, format string, args ...any) {
	w.job.Status, w.job.Reason, w.job.Message = status, reason, fmt.Sprintf(format, args...)
}

func (w *watch) note(format string, args ...any) {
	w.job.Notes = append(w.job.Notes, fmt.Sprintf(format, args...))
}

// look takes a snapshot and judges it.
func (w *watch) look(ctx context.Context) error {
	snapshot, indexes, err := w.Cluster.Snapshot(ctx, w.unit.Ref)
	if err != nil {
		return err
	}
	w.snapshot, w.indexes = snapshot, indexes
	w.snapshot.Checks = w.readChecks(ctx)
	if w.move != nil {
		w.verdict, w.memory = w.move.Judge(w.target, w.memory, w.snapshot, time.Now())
	} else {
		w.verdict, w.memory = verdict.Judge(w.target, w.memory, w.snapshot, time.Now())
	}
	return nil
}

// follow returns once there is a verdict.
func (w *watch) follow(ctx context.Context) error {
	promotes := func() bool { return w.verdict.Status == result.AwaitingPromotion && w.promote }
	if w.verdict.Status != "" && !promotes() {
		return nil
	}
	promoted := ""
	return w.poll(ctx, w.unit.Ref.ID, func() (pending, error) {
		if err := w.look(ctx); err != nil {
			return pending{}, err
		}
		w.recordIDs()
		w.reportProblems(ctx)
		v := w.verdict
		if promotes() {
			if promoted != v.Deployment.ID {
				w.say(w.unit, "the canaries are healthy; promoting them")
			}
			// If Nomad refuses, the deployment has moved on, and the next look shows where.
			err := w.Cluster.Promote(ctx, w.unit.Ref, v.Deployment.ID)
			if err != nil && !cluster.Is(err, cluster.Refused) {
				return pending{}, err
			}
			promoted, w.job.Changed = v.Deployment.ID, true
			return pending{state: "promoting", pace: time.Second}, nil
		}
		if v.Status != "" {
			return pending{}, nil
		}
		return pending{state: cmp.Or(v.Message, "waiting"), pace: w.pace(), await: func(wait time.Duration) error {
			return w.Cluster.Await(ctx, w.unit.Ref, v.Watch, w.indexes[v.Watch], min(wait, cmp.Or(v.Recheck, wait)))
		}}, nil
	})
}

// pace is the least time between looks. Each is five requests, and a large job
// changes all the time.
func (w *watch) pace() time.Duration {
	total := len(w.snapshot.Allocs)
	if job := w.snapshot.Job; job != nil {
		for _, group := range job.TaskGroups {
			total = max(total, *group.Count)
		}
	}
	if total > 20 {
		return 1200 * time.Millisecond
	}
	return minPace
}

func (w *watch) recordIDs() {
	if d := w.verdict.Deployment; d != nil && w.job.DeploymentID != d.ID {
		w.job.DeploymentID = d.ID
		if w.verdict.Status == "" {
			w.say(w.unit, "deployment %s", result.ShortID(d.ID))
		}
	}
	for _, eval := range w.snapshot.Evals {
		if eval.JobModifyIndex == *w.job.ModifyIndex && w.job.Changed && (eval.TriggeredBy == "job-register" || eval.TriggeredBy == "periodic-job") {
			w.job.EvalID = cmp.Or(w.job.EvalID, eval.ID)
		}
	}
}

// conclude waits for the verdict, and then does what the verdict calls for.
func (w *watch) conclude(ctx context.Context) {
	bounded, cancel := w.bounded(ctx)
	defer cancel()
	err := w.follow(bounded)
	w.recordIDs()
	for _, a := range w.verdict.Allocs {
		w.job.AllocationIDs = append(w.job.AllocationIDs, a.ID)
		w.job.Allocations = append(w.job.Allocations, result.Allocation{ID: a.ID, Group: a.TaskGroup, Node: a.NodeName, Status: a.ClientStatus, URL: w.Cluster.AllocURL(a.ID)})
	}
	if err != nil {
		abort(&w.job, err, true)
		w.describeOpenEnd()
	} else {
		w.end(w.verdict.Status, w.verdict.Reason, "%s", w.verdict.Message)
	}
	if w.job.Status.OK() {
		w.succeed(bounded)
		return
	}
	w.explain(ctx)
	if w.job.Status == result.Failed || w.job.Status == result.TimedOut {
		w.recover(ctx)
	}
}

// describeOpenEnd says what Nomad was doing when we stopped looking.
func (w *watch) describeOpenEnd() {
	state := cmp.Or(w.verdict.Message, "registered, and not seen since")
	if w.job.Status == result.Unknown {
		w.note("When last seen: %s.", state)
	} else {
		w.job.Message = fmt.Sprintf("Version %d has no verdict yet: %s.", w.target.Version, state)
	}
	if w.job.Status != result.TimedOut || !w.unit.Options.Rollback {
		w.note("Nomad carries on without us. Follow it with: %s", nomadCommand(w.unit.Ref, "job status", w.unit.Ref.ID))
	}
}

func (w *watch) succeed(ctx context.Context) {
	for _, warning := range w.verdict.Warnings {
		w.Observer.Warn(warning.At(w.job.Place))
	}
	live := w.snapshot.Job
	// Only a deployment makes a version stable, and a rollback needs one that is.
	if w.job.Changed && w.job.Status == result.Healthy && w.verdict.Deployment == nil && len(w.verdict.Allocs) > 0 {
		if err := w.Cluster.SetStable(ctx, w.unit.Ref, w.target.Version, true); err != nil {
			w.note("Version %d was not marked as one to roll back to. %v", w.target.Version, err)
		}
	}
	if !verdict.RunsForever(live) || !hasPorts(live) {
		return
	}
	endpoints, err := w.Cluster.Endpoints(ctx, w.unit.Ref)
	if err != nil {
		w.note("The endpoints are missing. %v", err)
	}
	for _, id := range w.job.AllocationIDs {
		w.job.Endpoints = append(w.job.Endpoints, endpoints[id]...)
	}
}

func hasPorts(job *api.Job) bool {
	for _, group := range job.TaskGroups {
		networks := len(group.Networks)
		for _, task := range group.Tasks {
			networks += len(valueOf(task.Resources).Networks)
		}
		if networks > 0 {
			return true
		}
	}
	return false
}
