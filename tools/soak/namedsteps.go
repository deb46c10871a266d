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

// namedCommand runs the program on the name.
type namedCommand struct {
	verb  string
	flags []string
	// commit is what a deploy deploys.
	commit commit
	kill   killPoint
	again  bool
	// leavesLock makes the next run wait for a killed run's lock to run out.
	leavesLock bool
}

func (c namedCommand) has(flag string) bool   { return slices.Contains(c.flags, flag) }
func (namedCommand) applies(*namedWorld) bool { return true }

func (c namedCommand) String() string {
	text := strings.Join(append([]string{c.verb}, c.flags...), " ")
	if c.verb == "deploy" {
		text += " " + c.commit.String()
	}
	if c.kill.request > 0 {
		text += ", " + c.kill.String()
	}
	if c.leavesLock {
		text += ", leaving its lock"
	}
	if c.again {
		text += ", and again at once"
	}
	return text
}

func (c namedCommand) perform(ctx context.Context, w *namedWorld) ([]run, error) {
	call, err := w.invocationOf(c)
	if err != nil {
		return nil, err
	}
	first, err := w.execute(ctx, w.program, call, c.kill)
	if err == nil && first.killed && !c.leavesLock {
		err = w.freeLock()
	}
	if err != nil || !c.again {
		return []run{first}, err
	}
	second, err := w.execute(ctx, w.program, call, killPoint{})
	return []run{first, second}, err
}

// twoDeploys starts two good deploys at once. Its runs are in the order of its commits.
type twoDeploys [2]commit

func (t twoDeploys) String() string         { return fmt.Sprintf("deploy %s and %s at once", t[0], t[1]) }
func (twoDeploys) applies(*namedWorld) bool { return true }

func (t twoDeploys) perform(ctx context.Context, w *namedWorld) ([]run, error) {
	runs := make([]run, len(t))
	var both errgroup.Group
	for i, c := range t {
		both.Go(func() error {
			call, err := w.invocationOf(namedCommand{verb: "deploy", commit: c})
			if err == nil {
				runs[i], err = w.execute(ctx, w.program, call, killPoint{})
			}
			return err
		})
	}
	return runs, both.Wait()
}

// meddling is a change that someone makes outside the name.
type meddling string

const (
	scaleJob   meddling = "scale"
	tuneCPU    meddling = "tune the cpu of"
	tuneMemory meddling = "tune the memory of"
	editJob    meddling = "edit"
	stopJob    meddling = "stop"
)

const (
	// leastTuned is above any cpu or memory that a file says, so a value shows who has set it.
	leastTuned = 100
	// editMark is the meta key that an edit from outside sets.
	editMark = "edited"
)

type meddle struct {
	job   role
	how   meddling
	value int
}

func (m meddle) String() string             { return fmt.Sprintf("%s %s from outside (%d)", m.how, m.job, m.value) }
func (m meddle) applies(w *namedWorld) bool { return w.now.jobs[m.job].isHealthy() }

func (m meddle) perform(_ context.Context, w *namedWorld) ([]run, error) {
	jobs, id := w.api.Jobs(), w.jobs[m.job].jobID
	job, _, err := jobs.Info(id, nil)
	if err != nil {
		return nil, err
	}
	switch m.how {
	case scaleJob:
		_, _, err = jobs.Scale(id, "app", &m.value, "soak", false, nil, nil)
		return nil, err
	case stopJob:
		_, _, err = jobs.Deregister(id, false, nil)
		return nil, err
	case tuneCPU:
		resourcesOf(job).CPU = &m.value
	case tuneMemory:
		resourcesOf(job).MemoryMB = &m.value
	case editJob:
		job.Meta[editMark] = fmt.Sprint(m.value)
	default:
		return nil, errors.New("there is no such meddling")
	}
	_, _, err = jobs.Register(job, nil)
	return nil, err
}

func resourcesOf(job *api.Job) *api.Resources { return job.TaskGroups[0].Tasks[0].Resources }

type namedGarbage struct{}

func (namedGarbage) String() string           { return "collect garbage" }
func (namedGarbage) applies(*namedWorld) bool { return true }

func (namedGarbage) perform(ctx context.Context, w *namedWorld) ([]run, error) {
	return nil, w.collectGarbage(ctx)
}
