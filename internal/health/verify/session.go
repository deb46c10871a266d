package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Session makes one job's checks, round after round, until they have a verdict. It is not safe for concurrent use.
type Session struct {
	verifier *Verifier
	rules    Rules
	subject  Subject
	tracks   []*track
	began    time.Time
	// passingSince is zero until a round has passed.
	passingSince time.Time
	hasEnded     bool
	// hasLasted is true once the checks have kept passing for long enough.
	hasLasted bool
	// inconclusiveSince is zero unless the last round was inconclusive, after the checks had begun to pass.
	inconclusiveSince time.Time
}

// track is one check's part of a session.
type track struct {
	check    Check
	requests []request
	// hasAnswered is true once any of the requests has had an answer.
	hasAnswered atomic.Bool
	// latest is the most telling answer of the last round.
	latest  answer
	samples []result.Sample
}

// Begin starts a session. A check that finds no allocation to ask is inconclusive.
func (v *Verifier) Begin(rules Rules, subject Subject) *Session {
	s := &Session{verifier: v, rules: rules, subject: subject, began: time.Now()}
	for _, check := range rules.Checks {
		t := &track{check: check, requests: check.requests(subject)}
		t.hasAnswered.Store(slices.Contains(subject.Reached, check))
		s.tracks = append(s.tracks, t)
	}
	return s
}

// Reached returns the probes that get an answer from a subject now, whatever that says. A closed port is then no fault of the runner's.
func (v *Verifier) Reached(ctx context.Context, rules Rules, subject Subject) (reached []Check) {
	const asked = 3
	hasAnswered := make([]atomic.Bool, len(rules.Checks))
	parallel.Each(len(rules.Checks), len(rules.Checks), func(i int) {
		if c := rules.Checks[i]; c.Kind == Probe {
			requests := c.requests(subject)
			parallel.Each(min(len(requests), asked), asked, func(k int) {
				hasAnswered[i].CompareAndSwap(false, v.ask(ctx, requests[k], "").state != inconclusive)
			})
		}
	})
	for i, c := range rules.Checks {
		if hasAnswered[i].Load() {
			reached = append(reached, c)
		}
	}
	return reached
}

// Round makes every check once. It returns whether the session has ended, and else how long to wait for the next round.
func (s *Session) Round(ctx context.Context) (hasEnded bool, pause time.Duration) {
	answers := make([][]answer, len(s.tracks))
	parallel.Each(len(s.tracks), len(s.tracks), func(i int) { answers[i] = s.askAll(ctx, s.tracks[i]) })
	if ctx.Err() != nil {
		// What was cut short says nothing of the release.
		return true, 0
	}
	for i, t := range s.tracks {
		t.note(answers[i], time.Since(s.began))
	}
	s.hasEnded, pause = s.next(s.state(), time.Now())
	return s.hasEnded, pause
}

// next is the rule of a session: the checks get Timeout to pass together, and must then keep passing for For.
func (s *Session) next(now state, at time.Time) (hasEnded bool, pause time.Duration) {
	const retry = time.Second
	switch {
	case now == passed:
		if !s.inconclusiveSince.IsZero() {
			// The time with no evidence does not count.
			s.passingSince = s.passingSince.Add(at.Sub(s.inconclusiveSince))
		}
		s.passingSince, s.inconclusiveSince = cmp.Or(s.passingSince, at), time.Time{}
		left := s.rules.For - at.Sub(s.passingSince)
		s.hasLasted = left <= 0
		return s.hasLasted, min(left, max(retry, s.rules.For/60), 15*time.Second)
	case s.passingSince.IsZero():
		return at.Sub(s.began) >= s.rules.Timeout, retry
	case now == inconclusive:
		// A server that is away for a moment does not throw away a long check.
		s.inconclusiveSince = cmp.Or(s.inconclusiveSince, at)
		return at.Sub(s.inconclusiveSince) >= s.rules.Timeout, retry
	}
	return true, 0
}

func (s *Session) state() (worst state) {
	for _, t := range s.tracks {
		worst = max(worst, t.latest.state)
	}
	return worst
}

const oldVersionAdvice = "Either the canaries serve the wrong text, or this URL leads to the old version until they are promoted. " +
	"To check the canaries, add a check that names them, as with ${endpoint.LABEL}. To check only the whole rollout, set allow to verify."

func (s *Session) askAll(ctx context.Context, t *track) []answer {
	answers := make([]answer, len(t.requests))
	var misses atomic.Int32
	parallel.Each(len(answers), requestsAtOnce, func(i int) {
		// Each miss may take seconds, and so many of them leave no doubt.
		if misses.Load() >= requestsAtOnce && !t.hasAnswered.Load() {
			answers[i] = answer{state: inconclusive}
			return
		}
		answers[i] = s.verifier.ask(ctx, t.requests[i], s.rules.Prometheus)
		if s.subject.MayBeOld && answers[i].lacksText {
			answers[i].state, answers[i].advice = inconclusive, oldVersionAdvice
		}
		if answers[i].state == inconclusive {
			misses.Add(1)
		} else {
			t.hasAnswered.Store(true)
		}
		// A thousand bodies are not worth their memory.
		answers[i].body = strings.Clone(answers[i].body[:min(len(answers[i].body), keptBody)])
	})
	return answers
}

const (
	keptBody    = 4096
	keptSamples = 40
)

// note takes the answers of one round.
func (t *track) note(answers []answer, after time.Duration) {
	t.latest = answer{state: inconclusive, what: "no allocation to ask", advice: "Check the job's count, and the port's label."}
	where, alike := "", 0
	for i, a := range answers {
		// The runner has shown that it has a way there, so a closed port is the release's.
		if a.wasRefused && t.hasAnswered.Load() {
			a.state, a.advice = failed, ""
		}
		if i == 0 || a.state > t.latest.state {
			t.latest, where, alike = a, result.ShortID(t.requests[i].allocID), 0
		}
		if a.state == t.latest.state {
			alike++
		}
	}
	what := t.latest.what
	switch {
	case where == "":
	case t.latest.state == passed:
		what += " from " + result.Count(len(answers), "allocation")
	default:
		what += fmt.Sprintf(" from allocation %s; %d of %d did not pass", where, alike, len(answers))
	}
	if last := len(t.samples) - 1; last >= 0 && t.samples[last].What == what {
		t.samples[last].Until, t.samples[last].Times = after, t.samples[last].Times+1
		return
	}
	t.samples = append(t.samples, result.Sample{After: after, Until: after, Times: 1, What: what, Passed: t.latest.state == passed})
	if len(t.samples) > keptSamples {
		// The first few show how it began.
		t.samples = slices.Delete(t.samples, 5, 6)
	}
}
