package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Report is how a session has ended.
type Report struct {
	// Status is result.Done, result.Failed or result.Unknown.
	Status result.Status
	Reason result.Code
	// Causes explains the checks that did not pass, the failed ones first.
	Causes []result.Cause
	Checks []result.Verification
}

// Awaited says what the session is waiting for.
func (s *Session) Awaited() string {
	for _, t := range s.tracks {
		if t.latest.state != passed && len(t.samples) > 0 {
			// A query's value changes with each round, and would fill the log.
			if t.check.Kind == Query && t.latest.state == failed {
				return fmt.Sprintf("`%s` does not hold yet", t.check.Text)
			}
			return fmt.Sprintf("`%s` gets %s", t.check.Text, t.samples[len(t.samples)-1].What)
		}
	}
	return fmt.Sprintf("the checks pass, and must do so for %s", s.rules.For)
}

// Report takes the stage that the session was for, how many lines of a body may be shown, and the reason if that is none.
func (s *Session) Report(stage result.Stage, bodyLines int, whyNoBody string) Report {
	report := Report{Status: result.Done}

	switch now := s.state(); {
	case now == failed:
		report.Status, report.Reason = result.Failed, result.CodeVerifyFailed
	case now == inconclusive, !s.hasLasted:
		report.Status, report.Reason = result.Unknown, result.CodeVerifyInconclusive
	}
	for _, t := range s.tracks {
		check := result.Verification{Check: t.check.Text, Stage: stage, Samples: t.samples}
		check.Outcome = map[state]result.CheckOutcome{passed: result.CheckPassed, inconclusive: result.CheckInconclusive, failed: result.CheckFailed}[t.latest.state]
		if len(t.samples) == 0 {
			check.Outcome = result.CheckInconclusive
		}
		report.Checks = append(report.Checks, check)
	}
	worstFirst := slices.SortedStableFunc(slices.Values(s.tracks), func(a, b *track) int { return int(b.latest.state - a.latest.state) })
	for _, t := range worstFirst {
		if t.latest.state != passed {
			report.Causes = append(report.Causes, t.cause(stage, bodyLines, whyNoBody))
		}
	}
	return report
}

func (t *track) cause(stage result.Stage, bodyLines int, whyNoBody string) result.Cause {
	verb, on := "failed", ""
	if t.latest.state == inconclusive {
		verb = "was inconclusive"
	}
	if stage == result.OnCanaries {
		on = " on the canaries"
	}
	cause := result.Cause{Summary: fmt.Sprintf("The check `%s` %s%s: it wants %s, and got %s.",
		t.check.Text, verb, on, t.check.wanted(), t.samples[len(t.samples)-1].What)}
	if len(t.samples) > 1 {
		var lines []string
		for _, sample := range t.samples {
			lines = append(lines, sample.When()+"  "+sample.What)
		}
		cause.Evidence = append(cause.Evidence, result.Evidence{Title: "over time", Lines: lines})
	}
	switch lines := strings.Split(strings.TrimSpace(t.latest.body), "\n"); {
	case lines[0] == "":
	case bodyLines == 0:
		cause.Evidence = append(cause.Evidence, result.Evidence{Title: "the answer is not shown, as " + whyNoBody})
	default:
		cause.Evidence = append(cause.Evidence, result.Evidence{Title: "the start of the answer", Lines: lines[:min(len(lines), bodyLines)]})
	}
	if t.latest.advice != "" {
		cause.Next = []result.Note{{Text: t.latest.advice}}
	}
	return cause
}
