package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// evacuation follows the drain of one node, and the services that leave it.
type evacuation struct {
	*Deployer
	region string
	node   *api.NodeListStub
	item   *result.Item
	opts   config.Options

	// jobs has a watch for each service that is or was to be moved.
	jobs []*watch
	// begun has those of which Nomad has moved something. The others need no look yet.
	begun map[*watch]bool
	// left names what is still on the node, and unmoved those that Nomad has not begun to move.
	left, unmoved []string
}

// run takes a context that only a signal ends, and leaves the result in item.
func (e *evacuation) run(ctx context.Context, deadline time.Duration) {
	bounded, cancel := e.bounded(ctx)
	defer cancel()
	e.item.Status = ""
	if err := e.begin(bounded, deadline); err != nil {
		abortItem(e.item, err, mayHaveLanded(err, e.Cluster))
		e.item.Notes = append(e.item.Notes, "It stays cordoned.")
		return
	}
	state := "draining"
	err := e.poll(bounded, e.subject(), func() (pending, error) {
		p, err := e.look(bounded)
		state = cmp.Or(p.state, state)
		return p, err
	})
	if err != nil {
		if abortItem(e.item, err, true); bounded.Err() != nil {
			e.item.Message = "It has no verdict yet: " + state + "."
		}
	}
	if !e.item.Status.OK() {
		e.explain(ctx)
	}
}

func (e *evacuation) subject() string { return "node " + e.node.Name }

func (e *evacuation) begin(ctx context.Context, deadline time.Duration) error {
	allocs, _, err := e.Cluster.NodeAllocs(ctx, e.region, e.node)
	if err == nil {
		err = e.survey(ctx, allocs)
	}
	if err != nil {
		return err
	}
	info, err := e.Cluster.Node(ctx, e.region, e.node)
	if err != nil {
		return err
	}
	// Asking again would start the deadline of a drain under way anew.
	if under := info.DrainStrategy; under != nil && (deadline == 0 || deadline == under.Deadline) {
		return nil
	}
	err = e.Cluster.Drain(ctx, e.region, e.node, deadline)
	e.item.Changed = e.item.Changed || len(e.left) > 0 && mayHaveLanded(err, e.Cluster)
	return err
}

// survey notes what is on the node. It also watches what an earlier drain has
// moved, so that running again cannot turn a failure green.
func (e *evacuation) survey(ctx context.Context, allocs []*api.Allocation) error {
	e.left, e.unmoved = nil, nil
	slices.SortFunc(allocs, func(a, b *api.Allocation) int { return cmp.Compare(a.Name, b.Name) })
	for _, a := range allocs {
		moving := a.DesiredTransition.ShouldMigrate()
		if mustLeave(a) {
			if e.left = append(e.left, a.Name); !moving && !a.ServerTerminalStatus() {
				e.unmoved = append(e.unmoved, a.Name)
			}
		}
		if valueOf(valueOf(a.Job).Type) != api.JobTypeService || !moving && !mustLeave(a) {
			continue
		}
		w, err := e.watchFor(ctx, cluster.Ref{ID: a.JobID, Namespace: a.Namespace, Region: e.region})
		if err != nil {
			return err
		}
		if e.begun[w] = e.begun[w] || moving; !slices.Contains(w.move.Groups, a.TaskGroup) {
			w.move.Groups = append(w.move.Groups, a.TaskGroup)
		}
	}
	return nil
}

func (e *evacuation) watchFor(ctx context.Context, ref cluster.Ref) (*watch, error) {
	if i := slices.IndexFunc(e.jobs, func(w *watch) bool { return w.unit.Ref == ref }); i >= 0 {
		return e.jobs[i], nil
	}
	w := e.newWatch(&Unit{Ref: ref, Options: e.opts})
	before, _, err := e.Cluster.Snapshot(ctx, ref)
	if w.evidence = newEvidence(); before.Job != nil {
		w.aim(before.Job, true, verdict.Baseline(before.Allocs))
	}
	w.move, e.jobs = &verdict.Move{NodeID: e.node.ID}, append(e.jobs, w)
	return w, err
}

// look reads the node before its allocations, and those before their jobs, so
// that nothing is taken for done on the strength of an older read.
func (e *evacuation) look(ctx context.Context) (pending, error) {
	info, err := e.Cluster.Node(ctx, e.region, e.node)
	if err != nil {
		return pending{}, err
	}
	allocs, index, err := e.Cluster.NodeAllocs(ctx, e.region, e.node)
	if err != nil {
		return pending{}, err
	}
	draining := info.DrainStrategy != nil
	if !draining && (info.SchedulingEligibility == api.NodeSchedulingEligible || valueOf(info.LastDrain).Status == api.DrainStatusCanceled) {
		e.end(result.Superseded, result.CodeSuperseded, "Someone else has cancelled the drain, or made the node eligible.")
		return pending{}, nil
	}
	if !draining && len(e.unmoved) > 0 && hitDeadline(info) {
		e.Observer.Warn(result.Warnf(result.CodeDrainDeadline, "the drain of %s reached its deadline, and Nomad killed %s.", e.node.Name, result.Some(e.unmoved)))
		e.item.Notes = append(e.item.Notes, "At the deadline, Nomad killed "+result.Some(e.unmoved)+".")
	}
	unmoved := e.unmoved
	if err := e.survey(ctx, allocs); err != nil {
		return pending{}, err
	}
	if !draining {
		e.unmoved = nil
	} else if due := info.DrainStrategy.ForceDeadline; !due.IsZero() && time.Now().After(due) {
		// What Nomad marks from now on, it kills.
		e.unmoved = unmoved
	}
	awaited, err := e.judge(ctx, !draining && len(e.left) == 0)
	switch {
	case err != nil || e.item.Status != "":
		return pending{}, err
	case len(e.left) > 0:
		awaited = slices.Insert(awaited, 0, "still has "+result.Some(e.left))
	case draining:
		awaited = append(awaited, "Nomad is still draining it")
	case len(awaited) == 0:
		e.end(result.Done, "", e.summary())
		return pending{}, nil
	}
	return pending{state: strings.Join(awaited, "; "), pace: time.Second, await: func(wait time.Duration) error {
		if len(e.unmoved) < len(e.left) || len(awaited) > 1 || len(e.left) == 0 {
			return nil // what matters next happens on other nodes
		}
		return e.Cluster.AwaitNodeAllocs(ctx, e.region, e.node, index, wait)
	}}, nil
}

// judge looks at the services that are on their way, and says what each awaits.
// Once the node is empty it looks at all, since one that had arrived may have failed since.
func (e *evacuation) judge(ctx context.Context, empty bool) (awaited []string, _ error) {
	due := slices.DeleteFunc(slices.Clone(e.jobs), func(w *watch) bool { return !empty && (!e.begun[w] || w.verdict.Status.OK()) })
	errs := make([]error, len(due))
	e.each(len(due), func(i int) {
		if errs[i] = due[i].look(ctx); errs[i] == nil {
			due[i].reportProblems(ctx)
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	var failed []string
	var reason result.Code
	for _, w := range due {
		switch v := w.verdict; {
		case v.Status == "":
			awaited = append(awaited, w.unit.Ref.ID+": "+v.Message)
		case !v.Status.OK():
			failed, reason = append(failed, w.unit.Ref.ID), cmp.Or(reason, v.Reason)
		}
	}
	if len(failed) > 0 {
		e.end(result.Failed, reason, "What has left it is not healthy elsewhere: "+result.Some(failed)+".")
	}
	return awaited, nil
}

func hitDeadline(n *api.Node) bool {
	for _, event := range slices.Backward(n.Events) {
		if event.Subsystem == api.NodeEventSubsystemDrain {
			return event.Details["deadline_reached"] == "true"
		}
	}
	return false
}

func (e *evacuation) end(status result.Status, reason result.Code, message string) {
	e.item.Status, e.item.Reason, e.item.Message = status, reason, message
}

func (e *evacuation) summary() string {
	var moved []string
	for _, w := range e.jobs {
		if w.verdict.Status == result.Healthy {
			moved = append(moved, w.unit.Ref.ID)
		}
	}
	if len(moved) == 0 {
		return "It is drained, and had no service to move."
	}
	return "It is drained, and what moved is healthy elsewhere: " + result.Some(moved) + "."
}

// explain adds the causes of each service that has not arrived.
func (e *evacuation) explain(ctx context.Context) {
	for _, w := range e.jobs {
		if w.verdict.Status.OK() || len(e.item.Causes) >= maxCauses {
			continue
		}
		w.job.Status = e.item.Status
		w.explain(ctx)
		for _, cause := range w.job.Causes {
			cause.Summary = w.unit.Ref.ID + ": " + cause.Summary
			e.item.Causes = append(e.item.Causes, cause)
		}
		if w.verdict.Status != "" {
			e.item.Notes = append(e.item.Notes, w.unit.Ref.ID+": "+w.verdict.Message)
		}
	}
	if len(e.left) > 0 {
		e.item.Notes = append(e.item.Notes, "Still on the node: "+result.Some(e.left)+".")
	}
	if e.item.Status != result.Superseded {
		e.item.Notes = append(e.item.Notes, "Nomad carries on. Run drain again to wait for it, or uncordon to give the node back.")
	}
}
