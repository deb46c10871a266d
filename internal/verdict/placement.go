package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// unplaced returns the groups that wait for a node, with the scheduler's
// reasons. A metric is nil where the scheduler gave none.
func (j *judge) unplaced() map[string]*api.AllocationMetric {
	// Our own evaluation keeps its failures after a later one has placed the rest.
	var latest, latestFailure *api.Evaluation
	blocked := false
	for _, e := range j.Evals {
		if e.ModifyIndex < *j.spec.JobModifyIndex {
			continue
		}
		blocked = blocked || e.Status == api.EvalStatusBlocked
		if e.Status == api.EvalStatusComplete && (latest == nil || e.ModifyIndex > latest.ModifyIndex) {
			latest = e
		}
		if len(e.FailedTGAllocs) > 0 && (latestFailure == nil || e.ModifyIndex > latestFailure.ModifyIndex) {
			latestFailure = e
		}
	}
	var reasons map[string]*api.AllocationMetric
	if latestFailure != nil {
		reasons = latestFailure.FailedTGAllocs
	}
	unplaced := map[string]*api.AllocationMetric{}
	nowhere := !slices.ContainsFunc(j.Allocs, func(a *api.AllocationListStub) bool {
		return a.JobVersion == j.Version && (a.DesiredStatus == api.AllocDesiredStatusRun || !RunsForever(j.spec))
	})
	for _, g := range j.groups {
		metric := reasons[g.name]
		switch {
		case *g.spec.Count == 0:
		case !RunsEverywhere(j.spec):
			if placed := g.count(func(a *alloc) bool { return !a.isOver() || succeeded(g, a) && !RunsForever(j.spec) }); blocked && metric != nil && placed < *g.spec.Count {
				unplaced[g.name] = metric
			}
		case nowhere && !j.scheduling(), metric != nil && metric.NodesExhausted > 0 && (blocked || latest == latestFailure):
			unplaced[g.name] = metric
		}
	}
	return unplaced
}

// unplacedTooLong starts its clock anew whenever more allocations find a place.
func (j *judge) unplacedTooLong() bool {
	if len(j.unplaced()) == 0 {
		// A blocked evaluation is pending for a moment whenever it is tried again.
		if !j.scheduling() {
			j.memory.unplacedSince = time.Time{}
		}
		return false
	}
	if j.memory.unplacedSince.IsZero() || len(j.v.Allocs) > j.memory.placed {
		j.memory.unplacedSince, j.memory.placed = j.now, max(len(j.v.Allocs), j.memory.placed)
	}
	if left := j.PlacementTimeout - j.now.Sub(j.memory.unplacedSince); left > 0 {
		j.recheckIn(left)
		return false
	}
	return j.confirmed("unplaced")
}

// Unplaceable says why the scheduler found no node for a group of a canonical
// job. metric may be nil.
func Unplaceable(job *api.Job, group *api.TaskGroup, metric *api.AllocationMetric) Problem {
	metric = cmp.Or(metric, &api.AllocationMetric{})
	var reasons []string
	var advice string
	for _, dimension := range slices.Sorted(maps.Keys(metric.DimensionExhausted)) {
		reasons = append(reasons, fmt.Sprintf("%s is exhausted on %s%s", dimension, result.Count(metric.DimensionExhausted[dimension], "node"), asked(group, dimension)))
		advice = "Ask for less, free some capacity, or add a node."
	}
	for _, constraint := range slices.Sorted(maps.Keys(metric.ConstraintFiltered)) {
		nodes := result.Count(metric.ConstraintFiltered[constraint], "node")
		switch {
		case constraint == "missing drivers":
			reasons = append(reasons, fmt.Sprintf("the driver %s is missing or unhealthy on %s", drivers(group), nodes))
			advice = cmp.Or(advice, "Check the driver's name, and that it is enabled on the clients.")
		case constraint == "computed class ineligible" && len(metric.ConstraintFiltered) > 1:
		default:
			reasons = append(reasons, fmt.Sprintf("the constraint %q rules out %s", constraint, nodes))
			advice = cmp.Or(advice, "Relax the constraint, or add a node that meets it.")
		}
	}
	for _, quota := range metric.QuotaExhausted {
		reasons = append(reasons, "the quota is exhausted: "+quota)
	}
	if len(reasons) == 0 {
		datacenters := "any datacenter"
		if len(job.Datacenters) > 0 && !slices.Equal(job.Datacenters, []string{"*"}) {
			datacenters = "the datacenter " + quoted(job.Datacenters)
		}
		reasons = []string{fmt.Sprintf("no node is ready and eligible in %s, in the node pool %q", datacenters, cmp.Or(*job.NodePool, api.NodePoolDefault))}
		advice = "Compare datacenters and node_pool with `nomad node status`."
	}
	return Problem{
		Kind: NoNode, Reason: result.CodeUnplaceable, Group: *group.Name, Advice: advice, Key: "unplaced " + *group.Name,
		Summary: fmt.Sprintf("Group %q cannot be placed: %s.", *group.Name, strings.Join(reasons, "; ")),
	}
}

func asked(group *api.TaskGroup, dimension string) string {
	total, unit := 0, " MB"
	for _, task := range group.Tasks {
		switch r := task.Resources; {
		case r == nil:
		case dimension == "memory" && r.MemoryMB != nil:
			total += *r.MemoryMB
		case dimension == "cpu" && r.CPU != nil:
			total, unit = total+*r.CPU, " MHz"
		}
	}
	if dimension == "disk" && group.EphemeralDisk != nil && group.EphemeralDisk.SizeMB != nil {
		total = *group.EphemeralDisk.SizeMB
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf(" (it asks for %d%s)", total, unit)
}

func drivers(group *api.TaskGroup) string {
	var names []string
	for _, task := range group.Tasks {
		if !slices.Contains(names, task.Driver) {
			names = append(names, task.Driver)
		}
	}
	return quoted(names)
}

func quoted(names []string) string { return `"` + strings.Join(names, `" or "`) + `"` }
