package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// ending is how a sequence ended.
type ending struct {
	played    int
	violation *violation
	// abandoned says why the rest of the sequence could not be judged.
	abandoned error
}

func (e ending) String() string {
	switch {
	case e.violation != nil:
		return fmt.Sprintf("%d steps, and a violation of %q", e.played, e.violation.check)
	case e.abandoned != nil:
		return fmt.Sprintf("%d steps, abandoned: %v", e.played, e.abandoned)
	}
	return fmt.Sprintf("%d steps", e.played)
}

// violation is a broken promise, and the steps that led to it.
type violation struct {
	breach
	sequence sequence
	// story says what each step did, and how it ended.
	story []string
	last  observation
}

func (v violation) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\nVIOLATION of %q: %v\nSeed %d, %s:\n", v.check, v.problem, v.sequence.seed, v.sequence.shape)
	for i, line := range v.story {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, line)
	}
	fmt.Fprintf(&text, "Before the last step:%s\n", v.last.before)
	for i, r := range v.last.runs {
		fmt.Fprintf(&text, "Run %d, exit code %d:\n  | %s\n", i+1, r.exitCode, strings.ReplaceAll(strings.TrimSpace(r.log), "\n", "\n  | "))
	}
	fmt.Fprintf(&text, "After it:%s\n", v.last.after)
	fmt.Fprintf(&text, "To play the whole sequence again: make soak SEED=%d STEPS=1\n", v.sequence.seed)
	return text.String()
}

// play takes new jobs through a sequence, up to the first step that breaks a promise. The model is void after that.
func play(ctx context.Context, c *cluster, program string, seq sequence) (end ending, _ error) {
	w, err := newWorld(ctx, c, program, seq.shape)
	defer w.close()
	if err == nil {
		end, err = w.playSteps(ctx, seq)
	}
	if errors.As(err, new(stuckError)) {
		end.abandoned, err = err, nil
	}
	return end, err
}

func (w *world) playSteps(ctx context.Context, seq sequence) (end ending, _ error) {
	v := violation{sequence: sequence{seed: seq.seed, shape: seq.shape}}
	for _, s := range seq.steps {
		// A shortened sequence may have lost its first step.
		if _, isPush := s.(push); !isPush && len(w.pushes) == 0 {
			continue
		}
		a := s.resolve(w)
		if a == nil {
			continue
		}
		seen, err := w.observe(ctx, a)
		if err != nil {
			return end, fmt.Errorf("%s: %w", a, err)
		}
		end.played++
		v.sequence.steps = append(v.sequence.steps, s)
		v.story = append(v.story, a.String()+when(seen.verdict() != anyVerdict, ": "+string(seen.verdict())))
		broken := w.brokenCheck(seen)
		if broken == nil {
			w.readings, broken = fitting(w.readings, seen)
		}
		if broken != nil {
			v.breach, v.last, end.violation = *broken, seen, &v
			return end, nil
		}
		w.now, w.lastVerb = seen.after, seen.verb()
	}
	return end, nil
}

// observe performs an action, and waits for all that follows from it.
func (w *world) observe(ctx context.Context, a action) (seen observation, err error) {
	seen = observation{action: a, before: w.now}
	if seen.runs, err = a.perform(ctx, w); err != nil {
		return seen, err
	}
	seen.after, err = w.settle(ctx)
	return seen, err
}
