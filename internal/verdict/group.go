package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// defaultStableFor applies where no deployment vouches for an allocation.
const defaultStableFor = 10 * time.Second

// group is one task group of the target version.
type group struct {
	spec *api.TaskGroup
	name string
	// state is nil if no deployment covers the group.
	state *api.DeploymentState
	// current has the allocations that are wanted and have no replacement.
	current []*alloc
	// old counts live allocations of other versions.
	old int
}

type alloc struct {
	*api.AllocationListStub
	allocMemory
	// slot is the same for an allocation and its replacements.
	slot string
	// stable is true once it has been up for long enough.
	stable bool
}

func (a *alloc) isUp() bool { return !a.upSince.IsZero() }

func (a *alloc) isOver() bool { return IsOver(a.AllocationListStub) }

// IsOver reports whether an allocation's tasks have ended for good.
func IsOver(a *api.AllocationListStub) bool {
	return a.ClientStatus == api.AllocClientStatusComplete || a.ClientStatus == api.AllocClientStatusFailed || a.ClientStatus == api.AllocClientStatusLost
}

// Marked reports whether a deployment has given an allocation this health.
func Marked(a *api.AllocationListStub, healthy bool) bool {
	return a.DeploymentStatus != nil && a.DeploymentStatus.Healthy != nil && *a.DeploymentStatus.Healthy == healthy
}

func (g *group) count(matches func(*alloc) bool) (n int) {
	for _, a := range g.current {
		if matches(a) {
			n++
		}
	}
	return n
}

func (j *judge) newGroup(spec *api.TaskGroup) *group {
	g := &group{spec: spec, name: *spec.Name}
	if j.v.Deployment != nil {
		g.state = j.v.Deployment.TaskGroups[g.name]
	}
	for _, stub := range j.Allocs {
		if stub.TaskGroup != g.name {
			continue
		}
		wanted := stub.DesiredStatus == api.AllocDesiredStatusRun
		if stub.JobVersion != j.Version {
			if wanted && !IsOver(stub) {
				g.old++
			}
			continue
		}
		a := j.observe(g, stub)
		if wanted && stub.NextAllocation == "" {
			g.current = append(g.current, a)
		}
	}
	// A system job's replacement is not always linked to what it replaces.
	newest := map[string]uint64{}
	for _, a := range g.current {
		newest[a.slot] = max(newest[a.slot], a.CreateIndex)
	}
	g.current = slices.DeleteFunc(g.current, func(a *alloc) bool { return a.isOver() && a.CreateIndex < newest[a.slot] })
	slices.SortFunc(g.current, func(a, b *alloc) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.ID, b.ID)) })
	for _, a := range g.current {
		j.v.Allocs = append(j.v.Allocs, a.AllocationListStub)
	}
	return g
}

// observe brings the memory of one allocation up to date.
func (j *judge) observe(g *group, stub *api.AllocationListStub) *alloc {
	remembered, known := j.memory.allocs[stub.ID]
	a := &alloc{AllocationListStub: stub, allocMemory: remembered, slot: stub.Name}
	if RunsEverywhere(j.spec) {
		a.slot += "@" + stub.NodeID
	}
	if !known {
		a.firstSeen = j.now
	}
	var lastStart time.Time
	for _, task := range g.spec.Tasks {
		if state := stub.TaskStates[task.Name]; state != nil {
			a.failed = j.readEvents(g, a, task, state) || a.failed
			if state.StartedAt.After(lastStart) && runsThroughout(task) {
				lastStart = state.StartedAt
			}
		}
	}
	switch {
	case !j.allRunning(g, stub):
		a.upSince = time.Time{}
	case !known && j.Existing && !lastStart.IsZero() && lastStart.Before(j.now):
		a.upSince = lastStart
	case !a.isUp() || !lastStart.Equal(a.lastStart):
		a.upSince = j.now
	}
	a.lastStart = lastStart
	j.memory.allocs[stub.ID] = a.allocMemory

	if a.isUp() && RunsForever(j.spec) {
		left := j.window(g, a) - j.now.Sub(a.upSince)
		if a.stable = left <= 0; !a.stable {
			j.recheckIn(left)
		}
	}
	return a
}

// window is how long an allocation must have been up.
func (j *judge) window(g *group, a *alloc) time.Duration {
	switch {
	case j.StableFor != nil:
		return *j.StableFor
	case (g.state != nil || j.moving) && !a.failed && Marked(a.AllocationListStub, true):
		return 0
	}
	return defaultStableFor
}

// runsThroughout tells main tasks and sidecars from those that run once.
func runsThroughout(task *api.Task) bool {
	return task.Lifecycle == nil || task.Lifecycle.Hook == "" || task.Lifecycle.Sidecar
}

// allRunning does not trust a mark of healthy, which stays on a crashed allocation.
func (j *judge) allRunning(g *group, a *api.AllocationListStub) bool {
	if a.DesiredStatus != api.AllocDesiredStatusRun || a.ClientStatus != api.AllocClientStatusRunning || Marked(a, false) || len(j.unmetChecks(g, a.ID)) > 0 {
		return false
	}
	for _, task := range g.spec.Tasks {
		state := a.TaskStates[task.Name]
		switch {
		case task.Lifecycle != nil && task.Lifecycle.Hook == api.TaskLifecycleHookPoststop:
		case state == nil, state.Failed, state.State == "pending", runsThroughout(task) && state.State != "running":
			return false
		}
	}
	return true
}

// unmetChecks returns the checks that gate the allocation's health and do not pass.
func (j *judge) unmetChecks(g *group, allocID string) []api.AllocCheckStatus {
	if u := g.spec.Update; u != nil && u.HealthCheck != nil && *u.HealthCheck != "checks" && *u.HealthCheck != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.Checks[allocID]), func(c api.AllocCheckStatus) bool { return c.Status == "success" || c.Mode == "readiness" })
}
