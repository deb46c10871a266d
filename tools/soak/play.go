package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// ending is how a sequence ended.
type ending struct {
	played int
	// violations has the first of each check that was broken.
	violations []violation
	// abandoned says why the rest of the sequence could not be judged.
	abandoned error
}

func (e ending) violationOf(check string) (violation, bool) {
	for _, v := range e.violations {
		if v.check == check {
			return v, true
		}
	}
	return violation{}, false
}

func (e ending) String() string {
	text := fmt.Sprintf("%d steps, %d violations", e.played, len(e.violations))
	if e.abandoned != nil {
		text += ", abandoned: " + e.abandoned.Error()
	}
	return text
}

// violation is a broken promise, and the steps that led to it.
type violation struct {
	check    string
	problem  error
	sequence sequence
	// The states are those around the last step, and the runs are its own.
	before, after fmt.Stringer
	runs          []run
}

func (v violation) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\nVIOLATION of %q: %v\nSeed %d, %s:\n", v.check, v.problem, v.sequence.seed, v.sequence.subject())
	for i, s := range v.sequence.lines() {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, s)
	}
	fmt.Fprintf(&text, "Before the last step: %s\n", v.before)
	for i, r := range v.runs {
		fmt.Fprintf(&text, "Run %d, exit code %d:\n  | %s\n", i+1, r.exitCode, strings.ReplaceAll(strings.TrimSpace(r.log), "\n", "\n  | "))
	}
	fmt.Fprintf(&text, "After it: %s\n", v.after)
	fmt.Fprintf(&text, "To play the whole sequence again: make soak SEED=%d STEPS=1\n", v.sequence.seed)
	return text.String()
}

// play takes a new job, or a new name, through a sequence.
func play(ctx context.Context, c *cluster, program string, seq sequence) (ending, error) {
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return ending{}, err
	}
	defer os.RemoveAll(dir)
	if isNamed(seq.seed) {
		return playNamed(ctx, c, program, dir, seq)
	}
	w := &world{cluster: c, program: program, dir: dir, jobID: c.newJobID(), shape: seq.shape, crashing: map[string]bool{}}
	err = w.prepare(ctx)
	if err != nil {
		return ending{}, err
	}
	end, err := w.playSteps(ctx, seq)
	if errors.As(err, new(stuckError)) {
		end.abandoned = err
		err = nil
	}
	_, _, stopErr := c.api.Jobs().Deregister(w.jobID, false, nil)
	return end, errors.Join(err, stopErr)
}

// prepare undoes what an earlier sequence did to the cluster.
func (w *world) prepare(ctx context.Context) error {
	err := w.thaw(ctx)
	if err != nil {
		return err
	}
	// A new server refuses variables until it has made its key.
	err = await(ctx, "the server to take variables", func() (bool, error) { return w.publishCrashing() == nil, nil })
	if err != nil {
		return err
	}
	w.now, err = w.look()
	return err
}

func (w *world) playSteps(ctx context.Context, seq sequence) (ending, error) {
	var end ending
	done := sequence{seed: seq.seed, shape: seq.shape}
	for _, s := range seq.steps {
		if !s.applies(w) {
			continue
		}
		began := time.Now()
		seen, err := w.observe(ctx, s)
		if err != nil {
			return end, fmt.Errorf("%s: %w", s, err)
		}
		end.played++
		done.steps = append(done.steps, s)
		broken := brokenChecks(seen)
		// On a busy machine a node can miss its heartbeat, and then no check's premise holds.
		lostNode, err := w.missedHeartbeatSince(began)
		if err != nil {
			return end, err
		}
		if lostNode && len(broken) > 0 {
			end.abandoned = fmt.Errorf("%s: a node missed its heartbeat", s)
			return end, nil
		}
		for _, v := range broken {
			_, isKnown := end.violationOf(v.check)
			if !isKnown {
				v.sequence = done
				end.violations = append(end.violations, v)
			}
		}
		w.history = w.history.after(seen)
		w.now = seen.after
	}
	return end, nil
}

// observe performs a step, and waits for all that follows from it.
func (w *world) observe(ctx context.Context, s step) (observation, error) {
	seen := observation{shape: w.shape, history: w.history, canRun: w.canRun, before: w.now}
	c, isCommand := s.(command)
	if isCommand {
		seen.verb = c.verb
	}
	var err error
	seen.runs, err = s.perform(ctx, w)
	if err != nil {
		return seen, err
	}
	seen.after, err = w.settle(ctx)
	return seen, err
}
