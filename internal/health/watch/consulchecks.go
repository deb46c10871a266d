package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster/consul"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// registering is how long after a task's start its checks may take to show in Consul.
// If they take longer, the token hides them, or they are in another Consul.
const registering = 15 * time.Second

var (
	errNoConsul    = errors.New("they are Consul's, and no deployment has waited for them in this run. Set consul-address")
	errNotInConsul = errors.New("the Consul at consul-address does not show them. Check that it is of the clients' datacenter, " +
		"and that consul-token may read the services and their nodes")
)

// consulChecks reads the checks of Consul services, for all allocations at once.
// It keeps the results, because Nomad removes the checks when an allocation stops.
type consulChecks struct {
	// client is nil if Consul is not to be asked.
	client  *consul.Client
	results checksByAlloc
	starts  map[string]start
	// hasSeenRollout is true once a deployment has been under way in this run.
	hasSeenRollout bool
}

// start is the latest start of one of an allocation's tasks.
type start struct {
	// at is by the node's clock, and seenAt by ours.
	at, seenAt time.Time
}

func newConsulChecks(client *consul.Client) *consulChecks {
	return &consulChecks{client: client, results: checksByAlloc{}, starts: map[string]start{}}
}

func (c *consulChecks) read(ctx context.Context, target verdict.Target, snapshot verdict.Snapshot, _ extent) health {
	groups := groupsInConsul(snapshot.Job)
	known := health{checks: c.results}
	if len(groups) == 0 {
		return known
	}
	running := slices.DeleteFunc(slices.Clone(snapshot.Allocs), func(a *api.AllocationListStub) bool {
		_, isInConsul := groups[a.TaskGroup]
		return !isInConsul || !verdict.IsRunning(a) || a.JobVersion < target.Version
	})
	deployment := c.deploymentOfRun(target, snapshot)
	found, err := c.ask(ctx, groups, running)
	for _, a := range running {
		reading := consulReading{
			group: groups[a.TaskGroup], found: found[a.ID], err: err, before: c.results[a.ID],
			hasJustStarted: c.hasJustStarted(target, a),
			isVouchedFor:   deployment != nil && deployment.TaskGroups[a.TaskGroup] != nil && verdict.Marked(a, true),
		}
		results, unread := reading.results()
		c.results[a.ID], known.unread = results, cmp.Or(unread, known.unread)
	}
	known.needsConsul = known.unread != nil && c.client != nil
	return known
}

// consulReading is what one look has shown of one allocation.
type consulReading struct {
	group consul.Group
	found []consul.Check
	err   error
	// before has the results of the look before.
	before         []api.AllocCheckStatus
	hasJustStarted bool
	// isVouchedFor is true if a deployment of this run has seen the checks pass.
	isVouchedFor bool
}

// results returns what the verdict goes by, and why any are missing.
func (r consulReading) results() (_ []api.AllocCheckStatus, unread error) {
	results := r.group.Results(r.found)
	hasAll := r.err == nil && r.group.IsComplete(r.found)
	switch {
	case hasAll, r.isVouchedFor:
		return results, nil
	case r.err != nil:
		// To lose Consul does not mend a check that we have seen failing.
		return failingOf(r.before), r.err
	case r.hasJustStarted:
		// The rest are on their way to Consul, and the verdict waits for them.
		return append(results, api.AllocCheckStatus{Status: verdict.CheckPending}), nil
	case len(results) == 0:
		return failingOf(r.before), errNotInConsul
	}
	return results, errNotInConsul
}

// groupsInConsul returns the groups whose health depends on checks in Consul.
func groupsInConsul(job *api.Job) map[string]consul.Group {
	groups := map[string]consul.Group{}
	if job == nil || !jobspec.RunsForever(job) {
		return groups
	}
	for _, group := range job.TaskGroups {
		if verdict.HasChecks(group, api.ServiceProviderConsul) && verdict.GoesByChecks(group) {
			groups[*group.Name] = consul.GroupOf(group)
		}
	}
	return groups
}

// deploymentOfRun returns nil for a deployment that was over before this run, as its word on the checks is old.
func (c *consulChecks) deploymentOfRun(target verdict.Target, snapshot verdict.Snapshot) *api.Deployment {
	d := cmp.Or(
		verdict.DeploymentOf(snapshot.Deployments, target.CreateIndex, *snapshot.Job.Version),
		verdict.DeploymentOf(snapshot.Deployments, target.CreateIndex, target.Version),
	)
	c.hasSeenRollout = c.hasSeenRollout || d != nil && d.Status != api.DeploymentStatusSuccessful
	if target.Existing && !c.hasSeenRollout {
		return nil
	}
	return d
}

func (c *consulChecks) ask(ctx context.Context, groups map[string]consul.Group, allocs []*api.AllocationListStub) (map[string][]consul.Check, error) {
	if c.client == nil {
		return nil, errNoConsul
	}
	var namespaces, ids []string
	for _, group := range groups {
		namespaces = append(namespaces, group.Namespaces...)
	}
	slices.Sort(namespaces)
	for _, a := range allocs {
		ids = append(ids, a.ID)
	}
	return c.client.Checks(ctx, slices.Compact(namespaces), ids)
}

// hasJustStarted notes an allocation's latest start, and reports whether its checks may still be on their way to Consul.
func (c *consulChecks) hasJustStarted(target verdict.Target, a *api.AllocationListStub) bool {
	var latest time.Time
	for _, state := range a.TaskStates {
		if state != nil && state.StartedAt.After(latest) {
			latest = state.StartedAt
		}
	}
	known, isKnown := c.starts[a.ID]
	switch {
	case !isKnown && target.Existing && latest.Before(time.Now()):
		known = start{at: latest, seenAt: latest}
	case !isKnown || !known.at.Equal(latest):
		known = start{at: latest, seenAt: time.Now()}
	}
	c.starts[a.ID] = known
	return time.Since(known.seenAt) < registering
}

func failingOf(results []api.AllocCheckStatus) []api.AllocCheckStatus {
	return slices.DeleteFunc(slices.Clone(results), func(r api.AllocCheckStatus) bool {
		return r.Status != verdict.CheckFailure || r.Mode == verdict.ForReadiness
	})
}
