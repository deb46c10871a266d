package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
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
	for _, g := range j.groups {
		metric := reasons[g.name]
		var lacksNode bool
		if jobspec.RunsEverywhere(j.spec) {
			lacksRoom := metric != nil && metric.NodesExhausted > 0 && (blocked || latest == latestFailure)
			lacksNode = lacksRoom || j.fitsNoNode()
		} else {
			lacksNode = blocked && metric != nil && j.hasTooFewPlaced(g)
		}
		if lacksNode && *g.spec.Count > 0 {
			unplaced[g.name] = metric
		}
	}
	return unplaced
}

func (j *judge) hasTooFewPlaced(g *group) bool {
	wanted := *g.spec.Count
	if g.awaitsPromotion() {
		wanted = g.state.DesiredCanaries
	}
	return g.count(func(a *alloc) bool { return !a.isOver() || !jobspec.RunsForever(j.spec) && succeeded(g, a) }) < wanted
}

// fitsNoNode reports whether the scheduler has finished with a system or sysbatch job, and has placed nothing.
func (j *judge) fitsNoNode() bool {
	isPlaced := len(j.v.Allocs) > 0 || !jobspec.RunsForever(j.spec) && slices.ContainsFunc(j.Allocs, j.isOurs)
	if isPlaced || j.scheduling() {
		return false
	}
	// An update goes node by node, and so far it may have met only nodes that are ruled out.
	hasNodesToTry := jobspec.RunsForever(j.spec) && j.anyGroup(func(g *group) bool { return len(g.old) > 0 })
	return !hasNodesToTry || j.isStuck()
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
// job. metric may be nil. old has the group's allocations of other versions, if they are known.
func Unplaceable(job *api.Job, group *api.TaskGroup, metric *api.AllocationMetric, old []*api.AllocationListStub) Problem {
	metric = cmp.Or(metric, &api.AllocationMetric{})
	var reasons []string
	var advice string
	for _, dimension := range slices.Sorted(maps.Keys(metric.DimensionExhausted)) {
		reasons = append(reasons, fmt.Sprintf("%s is exhausted on %s%s", dimension, result.Count(metric.DimensionExhausted[dimension], "node"), asked(group, dimension)))
		advice = "Ask for less, free some capacity, or add a node."
	}
	for _, constraint := range slices.Sorted(maps.Keys(metric.ConstraintFiltered)) {
		repeatsAnother := constraint == "computed class ineligible" && len(metric.ConstraintFiltered) > 1
		if !repeatsAnother {
			reason, fix := explainFilter(constraint, result.Count(metric.ConstraintFiltered[constraint], "node"), group, old)
			reasons = append(reasons, reason)
			advice = cmp.Or(advice, fix)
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

// explainFilter puts one of the scheduler's reasons for ruling out nodes in the job's terms.
// Many are not constraints that the user wrote.
func explainFilter(filter, nodes string, group *api.TaskGroup, old []*api.AllocationListStub) (reason, advice string) {
	isImplied := func(attribute string) bool { return strings.HasPrefix(filter, "${attr."+attribute) }
	switch {
	case filter == "missing drivers":
		return fmt.Sprintf("the driver %s is missing or unhealthy on %s", drivers(group), nodes),
			"Check the driver's name, and that it is enabled on the clients."
	case isImplied("consul."):
		return fmt.Sprintf("it needs Consul, which is missing or too old on %s (%s)", nodes, filter),
			`A service uses Consul unless it says provider = "nomad". Set that, or run Consul on the clients.`
	case isImplied("vault."):
		return fmt.Sprintf("it needs Vault, which is not set up on %s (%s)", nodes, filter),
			"Enable Vault in the clients' configuration, or remove the vault block."
	case isImplied("plugins.cni."):
		return fmt.Sprintf("its network needs a CNI plugin that is missing on %s (%s)", nodes, filter),
			"Install the CNI plugins on the clients, or use another network mode."
	case filter == "missing compatible host volumes":
		reason = fmt.Sprintf("the host volume %s is missing or in use on %s", hostVolumes(group), nodes)
	case strings.Contains(filter, "CSI "):
		reason = filter
	default:
		return fmt.Sprintf("the constraint %q rules out %s", filter, nodes), "Relax the constraint, or add or uncordon a node that meets it."
	}
	if len(old) == 0 || !hasExclusiveVolume(group) {
		return reason, "Look at the volume, and at who has claimed it, with `nomad volume status`."
	}
	return fmt.Sprintf("%s, and allocation %s of version %d holds it", reason, result.ShortID(old[0].ID), old[0].JobVersion),
		"A canary runs beside the old allocation, so it cannot share a volume that takes one writer. Remove canary, or the limit."
}

func hostVolumes(group *api.TaskGroup) string {
	var sources []string
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		if claim := group.Volumes[name]; claim.Type != "csi" {
			sources = append(sources, claim.Source)
		}
	}
	return quoted(sources)
}

func hasExclusiveVolume(group *api.TaskGroup) bool {
	for _, claim := range group.Volumes {
		if strings.Contains(claim.AccessMode, "single") && !claim.ReadOnly {
			return true
		}
	}
	return false
}

func asked(group *api.TaskGroup, dimension string) string {
	total, unit := 0, " MB"
	for _, task := range group.Tasks {
		switch r := jobspec.Value(task.Resources); dimension {
		case "memory":
			total += jobspec.Value(r.MemoryMB)
		case "cpu":
			total, unit = total+jobspec.Value(r.CPU), " MHz"
		}
	}
	if dimension == "disk" {
		total = jobspec.Value(jobspec.Value(group.EphemeralDisk).SizeMB)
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
	// The server adds the task of a Connect proxy, so a file lacks it.
	for _, service := range group.Services {
		connect := jobspec.Value(service.Connect)
		driver := cmp.Or(jobspec.Value(connect.SidecarTask).Driver, "docker")
		if hasProxy := connect.SidecarService != nil || connect.Gateway != nil; hasProxy && !slices.Contains(names, driver) {
			names = append(names, driver)
		}
	}
	return quoted(names)
}

func quoted(names []string) string { return `"` + strings.Join(names, `" or "`) + `"` }
