package watch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// nomadChecks reads the checks of Nomad's own service provider, with one request for
// each allocation. It keeps the results, because Nomad drops them when an allocation stops.
type nomadChecks struct {
	cluster *cluster.Client
	ref     jobspec.Ref
	results checksByAlloc
	askedAt map[string]time.Time
	// errs has the error of each allocation whose last request failed.
	errs map[string]error
	// vouchedFor has the allocations that a deployment has found healthy in this run.
	vouchedFor map[string]bool
}

func newNomadChecks(client *cluster.Client, ref jobspec.Ref) *nomadChecks {
	return &nomadChecks{
		cluster: client, ref: ref, results: checksByAlloc{},
		askedAt: map[string]time.Time{}, errs: map[string]error{}, vouchedFor: map[string]bool{},
	}
}

func (n *nomadChecks) read(ctx context.Context, target verdict.Target, snapshot verdict.Snapshot, extent extent) health {
	var running, due []string
	for _, a := range snapshot.Allocs {
		if !verdict.IsRunning(a) || a.JobVersion < target.Version || !hasNomadChecks(snapshot.Job, a.TaskGroup) {
			continue
		}
		if verdict.Marked(a, true) && !target.Existing && !n.vouchedFor[a.ID] {
			// What we read while it was starting is out of date.
			n.vouchedFor[a.ID] = true
			delete(n.results, a.ID)
		}
		running = append(running, a.ID)
		if time.Since(n.askedAt[a.ID]) > time.Second {
			due = append(due, a.ID)
		}
	}
	if extent == someAllocs {
		due = n.mostTelling(due)
	}
	n.ask(ctx, due)

	known := health{checks: n.results}
	for _, id := range running {
		known.unread = cmp.Or(known.unread, n.errs[id])
	}
	return known
}

func hasNomadChecks(job *api.Job, group string) bool {
	return job != nil && job.LookupTaskGroup(group) != nil && verdict.HasChecks(job.LookupTaskGroup(group), "nomad")
}

// mostTelling picks a few allocations: those whose checks fail, or else those that no
// deployment vouches for. Of either kind, it takes the ones that were asked about longest ago.
func (n *nomadChecks) mostTelling(ids []string) []string {
	const perLook = 2
	picked := slices.DeleteFunc(slices.Clone(ids), n.passes)
	if len(picked) == 0 {
		picked = slices.DeleteFunc(ids, func(id string) bool { return n.vouchedFor[id] })
	}
	slices.SortStableFunc(picked, func(a, b string) int { return n.askedAt[a].Compare(n.askedAt[b]) })
	return picked[:min(len(picked), perLook)]
}

func (n *nomadChecks) passes(allocID string) bool {
	return !slices.ContainsFunc(n.results[allocID], func(c api.AllocCheckStatus) bool { return c.Status != verdict.CheckSuccess })
}

// ask gives up on the rest after a few errors, since each may have taken seconds.
func (n *nomadChecks) ask(ctx context.Context, ids []string) {
	const atOnce, maxErrors = 4, 8
	var mu sync.Mutex
	var failures atomic.Int32
	parallel.Each(len(ids), atOnce, func(i int) {
		if failures.Load() >= maxErrors {
			return
		}
		checks, err := n.cluster.Checks(ctx, n.ref, ids[i])
		if err != nil {
			failures.Add(1)
		}
		mu.Lock()
		defer mu.Unlock()
		n.askedAt[ids[i]], n.errs[ids[i]] = time.Now(), err
		if len(checks) > 0 {
			n.results[ids[i]] = checks
		}
	})
}
