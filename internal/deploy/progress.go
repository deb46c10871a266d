package deploy

import (
	"context"
	"fmt"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

const (
	remindAfter = 30 * time.Second
	minPace     = 200 * time.Millisecond
)

// pending is what a look at the cluster still waits for. The zero pending ends the wait.
type pending struct {
	state string
	// await, if set, blocks until something changes, or for at most wait.
	await func(wait time.Duration) error
	// pace is the least time from the end of this look to the next, so that a
	// server that answers slowly gets its rest too.
	pace time.Duration
}

// poll is the loop behind every wait. It tells of progress under subject's name.
func (d *Deployer) poll(ctx context.Context, subject string, look func() (pending, error)) error {
	progress := newProgress(d.Observer, subject)
	for {
		p, err := look()
		if err != nil || p.state == "" {
			return err
		}
		looked := time.Now()
		if wait := progress.update(p.state); p.await != nil {
			if err := p.await(wait); err != nil {
				return err
			}
		}
		if err := cluster.Pause(ctx, max(p.pace, minPace)-time.Since(looked)); err != nil {
			return err
		}
	}
}

// progress tells of a state when it changes, and again after a quiet spell.
type progress struct {
	observer             result.Observer
	job, state           string
	began, changed, told time.Time
}

func newProgress(observer result.Observer, job string) *progress {
	now := time.Now()
	return &progress{observer: observer, job: job, began: now, changed: now, told: now}
}

// update returns how long to wait for a change before looking anyway. We block
// on one list at a time, so that bounds how late a change in another is seen.
func (p *progress) update(state string) time.Duration {
	now := time.Now()
	switch {
	case state != p.state:
		p.state, p.changed, p.told = state, now, now
		p.observer.Event(result.Event{Job: p.job, Text: state, Transient: true})
	case now.Sub(p.told) >= remindAfter:
		p.told = now
		p.observer.Event(result.Event{Job: p.job, Text: fmt.Sprintf("still waiting after %s: %s", now.Sub(p.began).Round(time.Second), state), Transient: true})
	}
	wait := 2 * time.Second
	if now.Sub(p.changed) > remindAfter {
		wait = 10 * time.Second
	}
	return min(wait, remindAfter-now.Sub(p.told))
}
