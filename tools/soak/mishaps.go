package main

import (
	"context"
	"fmt"

	"github.com/hashicorp/nomad/api"
)

// scale acts as an autoscaler or an operator would.
type scale struct{ count int }

func (s scale) String() string { return fmt.Sprint("scale to ", s.count) }

// applies leaves out a job with an active deployment, which Nomad refuses to scale.
func (s scale) applies(w *world) bool {
	return w.now.isLive() && !w.now.awaitsPromotion() && w.now.count() != s.count
}

func (s scale) perform(_ context.Context, w *world) ([]run, error) {
	_, _, err := w.api.Jobs().Scale(w.jobID, "app", &s.count, "soak", false, nil, nil)
	return nil, err
}

// killTask makes one task crash until its allocation has failed.
type killTask struct{}

func (killTask) String() string        { return "kill a task for good" }
func (killTask) applies(w *world) bool { return len(w.now.serving()) > 0 }

func (killTask) perform(ctx context.Context, w *world) ([]run, error) {
	return nil, w.crashUntil(ctx, w.now.serving()[0].ID, func(a *api.Allocation) bool { return a.ClientTerminalStatus() })
}

// crashOnce makes one task crash, and lets it restart.
type crashOnce struct{}

func (crashOnce) String() string        { return "crash a task, which restarts" }
func (crashOnce) applies(w *world) bool { return len(w.now.serving()) > 0 }

func (crashOnce) perform(ctx context.Context, w *world) ([]run, error) {
	victim := w.now.serving()[0]
	// The first restart is the template's, and the second follows the crash.
	restarts := victim.TaskStates["main"].Restarts + 2
	return nil, w.crashUntil(ctx, victim.ID, func(a *api.Allocation) bool {
		return a.ClientTerminalStatus() || a.TaskStates["main"].Restarts >= restarts
	})
}

type stopAllocation struct{}

func (stopAllocation) String() string        { return "stop an allocation" }
func (stopAllocation) applies(w *world) bool { return len(w.now.serving()) > 0 }

func (stopAllocation) perform(_ context.Context, w *world) ([]run, error) {
	_, err := w.api.Allocations().Stop(&api.Allocation{ID: w.now.serving()[0].ID}, nil)
	return nil, err
}

// toggleDatabase makes every task of the live release crash, through no fault of its file, or ends that.
type toggleDatabase struct{}

func (toggleDatabase) String() string {
	return "take the live release's database down, or bring it back"
}
func (toggleDatabase) applies(w *world) bool { return w.now.isHealthy() || w.crashing[w.now.release()] }

func (toggleDatabase) perform(ctx context.Context, w *world) ([]run, error) {
	goesDown := !w.crashing[w.now.release()]
	err := w.setCrashing(w.now.release(), goesDown)
	if err != nil || !goesDown {
		return nil, err
	}
	return nil, await(ctx, "the tasks to crash", func() (bool, error) {
		now, err := w.look()
		return len(now.serving()) == 0, err
	})
}

type toggleFreeze struct{}

func (toggleFreeze) String() string      { return "freeze node-2, or thaw it" }
func (toggleFreeze) applies(*world) bool { return true }

func (toggleFreeze) perform(ctx context.Context, w *world) ([]run, error) {
	if w.now.readyNodes == len(w.clients) {
		return nil, w.freeze(ctx)
	}
	return nil, w.thaw(ctx)
}

type collectGarbage struct{}

func (collectGarbage) String() string      { return "collect garbage" }
func (collectGarbage) applies(*world) bool { return true }

func (collectGarbage) perform(ctx context.Context, w *world) ([]run, error) {
	return nil, w.collectGarbage(ctx)
}
