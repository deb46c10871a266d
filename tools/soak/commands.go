package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"
)

// verb is one of the program's commands, with its inputs.
type verb interface {
	fmt.Stringer
	applies(w *world) bool
	// prepare writes the files that the command needs.
	prepare(w *world) (invocation, error)
}

// command is the step that runs the program.
type command struct {
	verb
	// kill ends the first run early.
	kill killPoint
	// again runs the verb a second time. With pause, the cluster comes to rest first.
	again, pause bool
}

func (c command) String() string {
	text := c.verb.String()
	if c.kill.request > 0 {
		text += ", " + c.kill.String()
	}
	if c.again && c.pause {
		return text + ", and again once Nomad is at rest"
	}
	if c.again {
		return text + ", and again at once"
	}
	return text
}

func (c command) perform(ctx context.Context, w *world) ([]run, error) {
	call, err := c.prepare(w)
	if err != nil {
		return nil, err
	}
	d, isDeploy := c.verb.(deploy)
	startsLate := isDeploy && d.release.quality == late && !w.history.hasBeenLive(d.release.name())
	if !startsLate {
		return c.runAll(ctx, w, call)
	}
	err = w.setCrashing(d.release.name(), true)
	if err != nil {
		return nil, err
	}
	running, finished := context.WithCancel(ctx)
	var database errgroup.Group
	database.Go(func() error { return w.mendAfterCrashes(running, d.release.name()) })
	runs, err := c.runAll(ctx, w, call)
	finished()
	return runs, errors.Join(err, database.Wait())
}

func (c command) runAll(ctx context.Context, w *world, call invocation) ([]run, error) {
	first, err := w.runProgram(ctx, call, c.kill)
	if err != nil || !c.again {
		return []run{first}, err
	}
	if c.pause {
		_, err := w.settle(ctx)
		if err != nil {
			return nil, err
		}
	}
	second, err := w.runProgram(ctx, call, killPoint{})
	return []run{first, second}, err
}

type deploy struct {
	release           release
	rollback, promote bool
}

func (d deploy) String() string {
	return strings.Join(append([]string{"deploy", d.release.name()}, d.flags()...), " ")
}

func (d deploy) flags() []string {
	var flags []string
	if d.rollback {
		flags = append(flags, "--rollback")
	}
	if d.promote {
		flags = append(flags, "--promote")
	}
	return flags
}

// applies lets a mistaken file through only where it has to be refused.
func (d deploy) applies(w *world) bool {
	switch d.release.quality {
	case misplaced:
		return w.shape.Type == api.JobTypeSystem && w.now.isHealthy()
	case retyped:
		return w.now.isLive()
	default:
		return true
	}
}

func (d deploy) prepare(w *world) (invocation, error) {
	call, err := w.sourceOf(d.release)
	call.args = slices.Concat([]string{"deploy"}, call.args, d.flags(), w.waitFlags())
	return call, err
}

type promote struct{ release release }

func (p promote) String() string      { return "promote " + p.release.name() }
func (promote) applies(w *world) bool { return w.now.job != nil }

func (p promote) prepare(w *world) (invocation, error) {
	call, err := w.sourceOf(p.release)
	call.args = append([]string{"promote"}, call.args...)
	return call, err
}

type rollback struct{}

func (rollback) String() string        { return "rollback" }
func (rollback) applies(w *world) bool { return w.now.job != nil }

func (rollback) prepare(w *world) (invocation, error) {
	return invocation{args: append([]string{"rollback", "--job-id", w.jobID}, w.waitFlags()...)}, nil
}

type stop struct{}

func (stop) String() string        { return "stop" }
func (stop) applies(w *world) bool { return w.now.job != nil }

func (stop) prepare(w *world) (invocation, error) {
	return invocation{args: []string{"stop", "--job-id", w.jobID}}, nil
}
