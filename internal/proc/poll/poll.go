// Package poll is the loop behind every wait: for a job, a node or a volume. It also has the loop that retries a request.
package poll

import (
	"context"
	"fmt"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const (
	// remindAfter is how long the log may stay silent during a wait.
	remindAfter = 30 * time.Second
	minRest     = 200 * time.Millisecond
)

// Step is what one look at the cluster has found.
type Step struct {
	// Done ends the wait. The other fields then mean nothing.
	Done bool
	// Awaited tells the user what is still missing.
	Awaited string
	// Explain, if set, adds to the reminder after a quiet spell: why it is still missing, and what shows that.
	Explain func() (why string, evidence []result.Evidence)
	// Block, if set, returns when something changes, or after at most limit.
	Block func(limit time.Duration) error
	// Rest is the shortest pause before the next look. It counts from the end of
	// this one, so that a slow server is not asked again at once.
	Rest time.Duration
}

// Loop waits for one subject. It logs what is awaited when that changes, and
// again after a quiet spell.
type Loop struct {
	observer result.Observer
	subject  string

	awaited              string
	began, changed, told time.Time
}

// New returns a Loop that logs under the subject's name.
func New(observer result.Observer, subject string) *Loop {
	now := time.Now()
	return &Loop{observer: observer, subject: subject, began: now, changed: now, told: now}
}

// Run calls look until that is done or fails, or ctx ends.
func (l *Loop) Run(ctx context.Context, look func() (Step, error)) error {
	for {
		step, err := look()
		if err != nil || step.Done {
			return err
		}
		looked := time.Now()
		l.Report(step)
		if step.Block != nil {
			if err := step.Block(l.blockLimit()); err != nil {
				return err
			}
		}
		if err := Pause(ctx, max(step.Rest, minRest)-time.Since(looked)); err != nil {
			return err
		}
	}
}

// Report logs what is awaited, unless the log has said so lately.
func (l *Loop) Report(step Step) {
	now := time.Now()
	event := result.Event{Job: l.subject, Text: step.Awaited, Transient: true}
	switch {
	case step.Awaited != l.awaited:
		l.awaited, l.changed = step.Awaited, now
	case now.Sub(l.told) < remindAfter:
		return
	default:
		event.Text = fmt.Sprintf("still waiting after %s: %s", now.Sub(l.began).Round(time.Second), step.Awaited)
		if step.Explain != nil {
			why, evidence := step.Explain()
			event.Text, event.Evidence = event.Text+". "+why, evidence
		}
	}
	l.told = now
	l.observer.Event(event)
}

// blockLimit is how long to wait for a change before looking anyway. A Step blocks
// on one list at a time, so this bounds how late a change in another is seen.
func (l *Loop) blockLimit() time.Duration {
	limit := 2 * time.Second
	if time.Since(l.changed) > remindAfter {
		limit = 10 * time.Second
	}
	return min(limit, remindAfter-time.Since(l.told))
}

// Pause waits for d, or returns why ctx ended.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Retry calls try until that wants no other attempt, or has had them all, and returns its last error.
// The first pause lasts for step, and each further one for a step more. If ctx ends in a pause, Retry returns why.
func Retry(ctx context.Context, attempts int, step time.Duration, try func() (again bool, _ error)) error {
	for attempt := 1; ; attempt++ {
		again, err := try()
		if !again || attempt == attempts {
			return err
		}
		if err := Pause(ctx, time.Duration(attempt)*step); err != nil {
			return err
		}
	}
}

// WithDeadline returns a context that ends with result.ErrTimeout at the deadline.
func WithDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, deadline, result.ErrTimeout)
}
