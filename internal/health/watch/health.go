package watch

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checksByAlloc has the results of checks, by the allocation's ID.
type checksByAlloc = map[string][]api.AllocCheckStatus

// health is what is known of the checks of a job's allocations.
type health struct {
	checks checksByAlloc
	// unread says why some that were asked for are missing, and is nil if none is.
	unread error
	// needsConsul is true if those are in a Consul that the run was told to ask.
	needsConsul bool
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
		all.unread, all.needsConsul = cmp.Or(read.unread, all.unread), all.needsConsul || read.needsConsul
		for id, checks := range read.checks {
			all.checks[id] = append(all.checks[id], checks...)
		}
	}
	return all
}

// consulPatience is how long a job that is otherwise well waits for Consul to be read.
const consulPatience = 20 * time.Second

// withUnseenChecks keeps a verdict from passing on checks that nobody has seen, where Consul was to be asked. Elsewhere it adds a warning.
func (w *Watch) withUnseenChecks(judged verdict.Verdict, known health) verdict.Verdict {
	if !judged.Status.OK() || known.unread == nil {
		w.unseenSince = time.Time{}
		return judged
	}
	why := strings.TrimSuffix(known.unread.Error(), ".")
	if !known.needsConsul || w.rules.AllowsUnseen {
		judged.Warnings = append(judged.Warnings, result.Warnf(result.CodeChecksUnseen,
			"%s: it passed, but the checks of some allocations could not be read: %s.", w.subject.Ref.ID, why))
		return judged
	}
	w.unseenSince = cmp.Or(w.unseenSince, time.Now())
	judged.Status, judged.Message, judged.Recheck, judged.LacksOnlyChecks = "", "waiting to read the checks in Consul", time.Second, true
	if time.Since(w.unseenSince) >= consulPatience {
		const format = "The tasks run, but their checks in Consul could not be read: %s. To pass without them, set allow to checks-unseen."
		judged.Status, judged.Reason, judged.Message, judged.Wording = result.Unknown, result.CodeChecksUnseen, fmt.Sprintf(format, why), format
	}
	return judged
}
