package main

import (
	"fmt"
	"slices"
	"strings"
)

// This file compares what has happened with what the user meant.

// fitting returns the readings that the step has borne out. If there are none, it returns how the nearest one differs.
func fitting(readings []model, o observation) (fit []model, nearest *breach) {
	var allowed []string
	for _, before := range readings {
		for _, want := range o.action.outcomes(before, o.runs) {
			allowed = append(allowed, string(want.verdict))
			if want.verdict != anyVerdict && want.verdict != o.verdict() {
				continue
			}
			if difference := want.differenceFrom(o); difference == nil {
				fit = addOnce(fit, want.afterStep(before, o.after))
			} else if nearest == nil {
				nearest = difference
			}
		}
	}
	if len(fit) > 0 {
		return fit, nil
	}
	if nearest == nil {
		slices.Sort(allowed)
		nearest = &breach{"the verdict is right", fmt.Errorf("it has ended %s, and should end %s", o.verdict(), strings.Join(slices.Compact(allowed), " or "))}
	}
	nearest.check = o.kind() + ": " + nearest.check
	return nil, nearest
}

// verdict is that of the last run, which must end where one whole run would have.
func (o observation) verdict() verdict {
	if len(o.runs) == 0 {
		return anyVerdict
	}
	return o.runs[len(o.runs)-1].verdict()
}

// kind is the step's verb, and whether it took a second run.
func (o observation) kind() string {
	if o.verb() == nil {
		return "by hand"
	}
	return strings.Fields(o.verb().String())[0] + when(len(o.runs) > 1, ", run again")
}

func (m model) differenceFrom(o observation) *breach {
	for _, r := range allButBatch() {
		want, now, was := m.jobs[r], o.after[r], o.before[r]
		differs := func(check string) *breach {
			return &breach{check, fmt.Errorf("%s should be %s as %s", r, want.condition, want.runs)}
		}
		switch {
		case now.spec.build != want.runs.build:
			return differs("the right code runs")
		case now.spec.count != want.runs.count || now.spec.memory != want.runs.memory:
			return differs("edits apply and tuning stays")
		case now.spec != want.runs:
			return differs("tasks read the right config and secret")
		case !now.isIn(want.condition, r):
			return differs("what should serve does")
		case !m.touched.has(r) && (now.number != was.number || want.condition == healthy && !now.keepsAllocationsOf(was)):
			return &breach{"healthy work is left alone", fmt.Errorf("%s has a new version or new allocations, though nothing of it was to change", r)}
		}
	}
	return m.migrationDiffersFrom(o)
}

func (s jobState) isIn(c condition, r role) bool {
	switch {
	case c == stopped || s.isStopped:
		return c == stopped && s.isStopped && len(s.serving()) == 0
	case c == awaiting:
		return s.awaitsPromotion()
	}
	return c == failing || !r.isService() || s.isHealthy()
}

func (s jobState) keepsAllocationsOf(was jobState) bool {
	return len(was.where(func(old allocation) bool { return old.isServing() && !slices.Contains(s.allocs, old) })) == 0
}

func (m model) migrationDiffersFrom(o observation) *breach {
	was, now := o.before[migrate], o.after[migrate]
	started := now.where(func(a allocation) bool {
		return !slices.ContainsFunc(was.allocs, func(old allocation) bool { return old.id == a.id })
	})
	isDue := m.touched.has(migrate) && o.verb() != nil
	switch {
	case len(started) > 1 || len(started) == 1 && !isDue:
		return &breach{"a batch job does not run again", fmt.Errorf("%s has run", started[0].spec.build)}
	case isDue && (now.spec != m.jobs[migrate].runs || !now.hasCompleted()):
		return &breach{"the right code runs", fmt.Errorf("migrate should have completed as %s", m.jobs[migrate].runs)}
	}
	return nil
}
