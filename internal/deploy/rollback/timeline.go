// Package rollback decides where a rollback goes. It is pure, and docs/going-back.md has its rules.
//
// A job's versions with their receipts, or a name's record, become a Timeline. The rules are
// written once, for a Timeline, and so they are the same with a name and without.
package rollback

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Kind says how a release has come to run.
type Kind int

const (
	// Deployed is a release that a deploy has made.
	Deployed Kind = iota
	// Edited is a change from outside, of more than counts and resources.
	Edited
	// WayBack is a return to an earlier release: by a rollback, by auto_revert or by hand.
	WayBack
)

// Step is a time during which one release ran. It goes on through scaling, tuning, a stop, a start and force.
type Step struct {
	Kind Kind
	// Number is the step's version or release, as to-version or to-release would name it.
	Number int
	Commit string
	// IsGood is true if the release has passed, and has not failed its checks since.
	IsGood bool
	// MayHaveFailedChecks is true for a good release whose only mark may be one that Nomad has set after a scaling or a tuning.
	MayHaveFailedChecks bool
	IsStopped           bool
	// RestoresSecrets is true for a rollback that has set out to bring back old secrets.
	RestoresSecrets bool

	jobs map[jobspec.Ref]job
	// previous is the step before this one. For a way back it is the step that was returned to, so what lies between
	// the two is never reached again. It is nil if that is no longer known.
	previous *Step
}

// job is one job of a step.
type job struct {
	// spec is the same for two steps whose files said the same of the job.
	spec                  string
	runsToAnEnd, isOrphan bool
}

// Timeline is the steps that are still known.
type Timeline struct {
	// steps is oldest first, and never empty.
	steps []*Step
	// subject names the job or the release in a message, and unit is "version" or "release".
	subject, unit string
	// isCutShort is true if Nomad has dropped older versions.
	isCutShort bool
}

// Live is the step that runs now.
func (t Timeline) Live() *Step { return t.steps[len(t.steps)-1] }

// NoTarget is the error of a Timeline that has no good release before the live one.
type NoTarget struct{ error }

func (n NoTarget) Unwrap() error { return n.error }

// Target returns the step that a rollback goes to. prunes says whether the rollback stops the jobs that its target lacks.
func (t Timeline) Target(prunes bool) (*Step, error) {
	live := t.Live()
	if live.Kind == WayBack {
		return cmp.Or(live.previous, live), nil
	}
	target := live.lastGoodBefore()
	switch {
	case target == nil && live.IsStopped && live.IsGood:
		return live, nil
	case target == nil && t.isCutShort:
		return nil, NoTarget{result.Refusef(result.CodeInput,
			"Nomad retains only the latest versions of %s, and each scaling adds a version. None of them is a good release that differs from what runs. %s "+
				"A named release keeps a longer history.", t.subject, t.candidates())}
	case target == nil:
		return nil, NoTarget{result.Refusef(result.CodeInput,
			"%s has no earlier %s that is known to be good and differs from what runs. %s", t.subject, t.unit, t.candidates())}
	case target.MayHaveFailedChecks:
		return nil, result.Refusef(result.CodeInput,
			"version %d of %s was scaled or tuned before it had passed its checks. It may have passed them since, or have failed them: Nomad marks it stable either way. %s",
			target.Number, t.subject, t.candidates())
	case live.IsGood && !live.IsStopped && !target.movesAJobOf(live, prunes):
		return nil, result.Refusef(result.CodeInput,
			"the last deploy of %s has changed nothing that can be rolled back: a rollback never runs a batch job again, and stops a newly added job only with prune. %s",
			t.subject, t.candidates())
	}
	return target, nil
}

// lastGoodBefore returns the newest good step that s has come from, and that is another release. It returns nil if there is none.
func (s *Step) lastGoodBefore() *Step {
	for step := s.previous; step != nil; step = step.previous {
		if step.IsGood && !maps.Equal(step.jobs, s.jobs) {
			return step
		}
	}
	return nil
}

// earlierWithJobsOf returns the newest step that s has come from, and that had the jobs of another. It returns nil if there is none.
func (s *Step) earlierWithJobsOf(other *Step) *Step {
	step := s.previous
	for step != nil && !maps.Equal(step.jobs, other.jobs) {
		step = step.previous
	}
	return step
}

// movesAJobOf reports whether a rollback from live to s would start, change or stop any job.
func (s *Step) movesAJobOf(live *Step, prunes bool) bool {
	for ref, then := range s.jobs {
		now, stillRuns := live.jobs[ref]
		isWanted := !then.isOrphan || stillRuns
		if isWanted && !then.runsToAnEnd && now.spec != then.spec {
			return true
		}
	}
	for ref, now := range live.jobs {
		then, ranThen := s.jobs[ref]
		if prunes && !now.runsToAnEnd && (!ranThen || then.isOrphan) {
			return true
		}
	}
	return false
}

// candidates tells the user what else can be named.
func (t Timeline) candidates() string {
	const most = 6
	var names []string
	for _, step := range slices.Backward(t.steps[:len(t.steps)-1]) {
		name := fmt.Sprint(t.unit, " ", step.Number)
		if step.Commit != "" {
			name += " of commit " + result.ShortCommit(step.Commit)
		}
		if !step.IsGood || step.MayHaveFailedChecks {
			name += " (not known to be good)"
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return fmt.Sprintf("There is no %s to go back to, so deploy the old files instead.", t.unit)
	}
	return fmt.Sprintf("To go to one of these, set to-%s: %s.", t.unit, strings.Join(names[:min(len(names), most)], ", "))
}
