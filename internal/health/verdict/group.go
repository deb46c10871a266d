package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

const (
	// defaultStableFor applies where no deployment vouches for an allocation.
	defaultStableFor = 10 * time.Second
	// defaultHealthyDeadline is Nomad's own default. It also applies to a group with no update block.
	defaultHealthyDeadline = 5 * time.Minute
)

// group is one task group of the target version.
type group struct {
	spec *api.TaskGroup
	name string
	// state is nil if no deployment covers the group.
	state *api.DeploymentState
	// current has the allocations that are wanted and have no replacement.
	current []*alloc
	// old has the live allocations of other versions.
	old []*api.AllocationListStub
	// deadOld has the failed allocations of other versions that nothing has replaced.
	deadOld []*api.AllocationListStub
	// nodesOutOfContact names those on which a system job's allocation is not counted.
	nodesOutOfContact []string
}

func (g *group) count(matches func(*alloc) bool) (n int) {
	for _, a := range g.current {
		if matches(a) {
			n++
		}
	}
	return n
}

func (g *group) has(matches func(*alloc) bool) bool { return slices.ContainsFunc(g.current, matches) }

func (g *group) healthyDeadline() time.Duration {
	if u := g.spec.Update; u != nil && u.HealthyDeadline != nil && *u.HealthyDeadline > 0 {
		return *u.HealthyDeadline
	}
	return defaultHealthyDeadline
}

// awaitsPromotion reports whether the group's deployment is at its canaries.
func (g *group) awaitsPromotion() bool {
	return g.state != nil && g.state.DesiredCanaries > 0 && !g.state.Promoted
}

// MayReschedule reports whether a canonical group's policy lets Nomad replace a failed allocation at all.
func MayReschedule(group *api.TaskGroup) bool {
	policy := group.ReschedulePolicy
	return policy != nil && (jobspec.Value(policy.Unlimited) || jobspec.Value(policy.Attempts) > 0)
}

// hasRescheduleLeft reports whether the group's policy lets Nomad replace this allocation.
func (g *group) hasRescheduleLeft(a *alloc) bool {
	if !MayReschedule(g.spec) {
		return false
	}
	policy := g.spec.ReschedulePolicy
	return jobspec.Value(policy.Unlimited) || a.RescheduleTracker == nil || len(a.RescheduleTracker.Events) < *policy.Attempts
}

func (j *judge) anyAlloc(matches func(*group, *alloc) bool) bool {
	return slices.ContainsFunc(j.groups, func(g *group) bool {
		return g.has(func(a *alloc) bool { return matches(g, a) })
	})
}

func (j *judge) anyGroup(matches func(*group) bool) bool {
	return slices.ContainsFunc(j.groups, matches)
}

// slotOf is the same for an allocation and its replacements.
func (j *judge) slotOf(stub *api.AllocationListStub) string {
	if jobspec.RunsEverywhere(j.spec) {
		return stub.Name + "@" + stub.NodeID
	}
	return stub.Name
}

// isOurs reports whether an allocation stands for the target version.
func (j *judge) isOurs(stub *api.AllocationListStub) bool {
	if stub.JobVersion == j.Version {
		return true
	}
	return IsOver(stub) && !j.scheduling() && slices.Contains(j.InPlaceGroups, stub.TaskGroup)
}

func (j *judge) newGroup(spec *api.TaskGroup) *group {
	g := &group{spec: spec, name: *spec.Name}
	if j.v.Deployment != nil {
		g.state = j.v.Deployment.TaskGroups[g.name]
	}
	var stubs []*api.AllocationListStub
	// newest and firstFailed have, for each slot, an allocation's create index.
	newest, firstFailed := map[string]uint64{}, map[string]uint64{}
	for _, stub := range j.Allocs {
		if stub.TaskGroup != g.name {
			continue
		}
		stubs = append(stubs, stub)
		slot := j.slotOf(stub)
		if isWanted(stub) {
			newest[slot] = max(newest[slot], stub.CreateIndex)
		}
		earlier, hasFailed := firstFailed[slot]
		if stub.JobVersion == j.Version && isFailed(stub) && (!hasFailed || stub.CreateIndex < earlier) {
			firstFailed[slot] = stub.CreateIndex
		}
	}
	for _, stub := range stubs {
		slot := j.slotOf(stub)
		// A system job's replacement is not always linked to what it replaces.
		isReplaced := stub.NextAllocation != "" || IsOver(stub) && stub.CreateIndex < newest[slot]
		// A system job wants nothing on a node that is gone.
		isOnLostNode := *j.spec.Type == api.JobTypeSystem && stub.ClientStatus == api.AllocClientStatusLost
		// Nor can a run that has changed nothing do anything about a node that is out of contact, while others run the job.
		isOutOfReach := *j.spec.Type == api.JobTypeSystem && j.Existing && !j.rolling() && isDisconnected(stub) && slices.ContainsFunc(stubs, IsRunning)
		isCurrent := isWanted(stub) && !isReplaced && !isOnLostNode && !isOutOfReach
		if (isOnLostNode || isOutOfReach) && j.isOurs(stub) && stub.CreateIndex >= newest[slot] {
			g.nodesOutOfContact = append(g.nodesOutOfContact, stub.NodeName)
		}
		switch {
		case j.isOurs(stub):
			a := j.observe(g, stub)
			failedAt, hasFailed := firstFailed[slot]
			a.replacesFailed = hasFailed && failedAt < stub.CreateIndex
			if isCurrent {
				g.current = append(g.current, a)
			}
		case isWanted(stub) && !IsOver(stub):
			g.old = append(g.old, stub)
		case isCurrent && isFailed(stub) && *j.spec.Type == api.JobTypeService:
			g.deadOld = append(g.deadOld, stub)
		}
	}
	if len(g.current) >= *spec.Count {
		g.deadOld = nil
	}
	slices.SortFunc(g.current, func(a, b *alloc) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.ID, b.ID)) })
	for _, a := range g.current {
		a.waited = j.timeWaitedFor(a)
		j.v.Allocs = append(j.v.Allocs, a.AllocationListStub)
	}
	return g
}

// timeWaitedFor returns how long we have waited for a current allocation's slot to be up.
func (j *judge) timeWaitedFor(a *alloc) time.Duration {
	key := a.slot
	if !jobspec.RunsForever(j.spec) {
		// A batch job gets all its retries, each with time of its own.
		key = a.ID
	}
	// A long stable-for is no time spent on becoming healthy.
	hasStayedUp := a.isUp() && j.now.Sub(a.upSince) >= defaultStableFor
	if a.stable || hasStayedUp {
		delete(j.memory.slots, key)
		return 0
	}
	slot := j.memory.slots[key]
	isFirstReplacement := a.replacesFailed && !slot.wasReplaced
	if slot.waitingSince.IsZero() || isFirstReplacement {
		slot = slotMemory{firstWaitingSince: cmp.Or(slot.firstWaitingSince, j.now), waitingSince: j.now, wasReplaced: a.replacesFailed}
	}
	j.memory.slots[key] = slot
	if a.replacesFailed && a.failedInRun {
		// A replacement has time of its own only for as long as it does better.
		return j.now.Sub(slot.firstWaitingSince)
	}
	return j.now.Sub(slot.waitingSince)
}

// IsUnderWay reports whether a deployment has begun and not ended. It may be nil.
func IsUnderWay(d *api.Deployment) bool {
	return d != nil && (d.Status == api.DeploymentStatusRunning || d.Status == api.DeploymentStatusPaused)
}
