package watch

import (
	"cmp"
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
)

// checksByAlloc has the results of checks, by the allocation's ID.
type checksByAlloc = map[string][]api.AllocCheckStatus

// health is what is known of the checks of a job's allocations.
type health struct {
	checks checksByAlloc
	// unread says why some that were asked for are missing, and is nil if none is.
	unread error
}

// extent says how many allocations a look asks about.
type extent int

const (
	// someAllocs keeps a look cheap. It is enough to find a cause.
	someAllocs extent = iota
	everyAlloc
)

// healthSource knows the results of one service provider's checks.
type healthSource interface {
	// read returns the latest results that it has.
	read(ctx context.Context, target verdict.Target, snapshot verdict.Snapshot, extent extent) health
}

func (w *Watch) readHealth(ctx context.Context, snapshot verdict.Snapshot, extent extent) health {
	all := health{checks: checksByAlloc{}}
	for _, source := range w.health {
		read := source.read(ctx, w.target, snapshot, extent)
		all.unread = cmp.Or(all.unread, read.unread)
		for id, checks := range read.checks {
			all.checks[id] = append(all.checks[id], checks...)
		}
	}
	return all
}
