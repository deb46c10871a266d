package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// world is what the steps of one sequence act on.
type world struct {
	*cluster
	program string
	dir     string
	jobID   string
	shape   shape
	// now is the state in which the last step left the cluster, once that was at rest.
	now     state
	history history
	// crashing has the allocation IDs and release names whose tasks are made to crash.
	crashing map[string]bool
}

func (w *world) writeJobFile(r release) (string, error) {
	text, err := jobFile(w.jobID, w.shape, r)
	if err != nil {
		return "", err
	}
	path := filepath.Join(w.dir, r.name()+".nomad.hcl")
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// waitFlags shortens the ten seconds for which a job with no deployment is watched.
func (w *world) waitFlags() []string {
	if w.shape.runsForever() && !w.shape.Deployments {
		return []string{"--stable-for=1s"}
	}
	return nil
}

// canRun reports whether the tasks of a release would stay up, or complete.
func (w *world) canRun(release string) bool {
	return !w.crashing[release] && !strings.HasPrefix(release, string(crashing))
}

// setCrashing makes the tasks of an allocation or a release crash, or ends that.
func (w *world) setCrashing(name string, crashes bool) error {
	if crashes {
		w.crashing[name] = true
	} else {
		delete(w.crashing, name)
	}
	return w.publishCrashing()
}

// publishCrashing writes the variable that every task's template reads.
func (w *world) publishCrashing() error {
	names := strings.Join(slices.Collect(maps.Keys(w.crashing)), " ")
	_, _, err := w.api.Variables().Create(&api.Variable{Path: "soak/" + w.jobID, Items: api.VariableItems{"crashing": names}}, nil)
	return err
}

func (w *world) crashUntil(ctx context.Context, allocID string, isEnough func(*api.Allocation) bool) error {
	err := w.setCrashing(allocID, true)
	if err != nil {
		return err
	}
	err = await(ctx, "a task to crash", func() (bool, error) {
		alloc, _, err := w.api.Allocations().Info(allocID, nil)
		return err == nil && isEnough(alloc), err
	})
	return errors.Join(err, w.setCrashing(allocID, false))
}

// mendAfterCrashes lets a release start once one of its tasks has crashed four times, or when ctx ends.
func (w *world) mendAfterCrashes(ctx context.Context, release string) error {
	err := await(ctx, "a late release to crash", func() (bool, error) {
		now, err := w.look()
		return slices.ContainsFunc(now.allocs, func(a allocation) bool { return a.release == release && a.restarts() >= 4 }), err
	})
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, w.setCrashing(release, false))
}

// settle waits until Nomad has nothing more to do, and has stayed so from one look to the next.
func (w *world) settle(ctx context.Context) (state, error) {
	var last state
	err := await(ctx, "Nomad to come to rest", func() (bool, error) {
		now, err := w.look()
		stayedAtRest := last.isAtRest() && now.isAtRest() && last.index == now.index
		last = now
		return stayedAtRest, err
	})
	return last, err
}
