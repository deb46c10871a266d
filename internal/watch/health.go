package watch

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// checksByAlloc has the results of checks, by the allocation's ID.
type checksByAlloc = map[string][]api.AllocCheckStatus

// healthSource knows the results of one service provider's checks.
type healthSource interface {
	// read returns the latest results that it has. One that it cannot get is left out.
	read(ctx context.Context, target verdict.Target, snapshot verdict.Snapshot) checksByAlloc
}

func (w *Watch) readHealth(ctx context.Context, snapshot verdict.Snapshot) checksByAlloc {
	all := checksByAlloc{}
	for _, source := range w.health {
		for id, checks := range source.read(ctx, w.target, snapshot) {
			all[id] = append(all[id], checks...)
		}
	}
	return all
}

// nomadChecks reads the checks of Nomad's own service provider. It keeps the
// results, because Nomad drops them when an allocation stops.
type nomadChecks struct {
	cluster *cluster.Client
	ref     jobspec.Ref
	results checksByAlloc
	askedAt map[string]time.Time
}

func newNomadChecks(client *cluster.Client, ref jobspec.Ref) *nomadChecks {
	return &nomadChecks{cluster: client, ref: ref, results: checksByAlloc{}, askedAt: map[string]time.Time{}}
}

// read asks about a few running allocations that no deployment has found healthy
// in this run. Those whose checks fail come first.
func (n *nomadChecks) read(ctx context.Context, target verdict.Target, snapshot verdict.Snapshot) checksByAlloc {
	const perLook = 2
	if snapshot.Job == nil {
		return n.results
	}
	var due []string
	for _, a := range snapshot.Allocs {
		isRunning := a.ClientStatus == api.AllocClientStatusRunning && a.DesiredStatus == api.AllocDesiredStatusRun
		if !isRunning || a.JobVersion != target.Version {
			continue
		}
		group := snapshot.Job.LookupTaskGroup(a.TaskGroup)
		hasChecks := group != nil && verdict.HasChecks(group, "nomad")
		switch {
		case verdict.Marked(a, true) && !target.Existing:
			delete(n.results, a.ID)
		case hasChecks && time.Since(n.askedAt[a.ID]) > time.Second:
			due = append(due, a.ID)
		}
	}
	slices.SortStableFunc(due, func(a, b string) int { return n.askedAt[a].Compare(n.askedAt[b]) })
	failing := slices.DeleteFunc(slices.Clone(due), n.passes)
	if len(failing) > 0 {
		due = failing
	}
	for _, id := range due[:min(len(due), perLook)] {
		n.askedAt[id] = time.Now()
		checks, err := n.cluster.Checks(ctx, n.ref, id)
		if err == nil && len(checks) > 0 {
			n.results[id] = checks
		}
	}
	return n.results
}

func (n *nomadChecks) passes(allocID string) bool {
	return !slices.ContainsFunc(n.results[allocID], func(c api.AllocCheckStatus) bool { return c.Status != "success" })
}
