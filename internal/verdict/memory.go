package verdict

import (
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Memory is what earlier snapshots showed and a later one may not: a task keeps
// only its last ten events. The zero Memory has seen nothing.
type Memory struct {
	spec     *api.Job
	cursors  map[taskKey]cursor
	allocs   map[string]allocMemory
	failures []failure

	unplacedSince time.Time
	// placed is the most allocations seen at once.
	placed int
	// claim is what the last snapshot alone could not prove.
	claim string
}

type taskKey struct{ allocID, task string }

// cursor is how far a task's events have been read.
type cursor struct {
	time int64
	// stopping is true once Nomad has asked the task to end.
	stopping bool
	// blamed is true if this attempt's failure has been recorded.
	blamed bool
}

type allocMemory struct {
	firstSeen time.Time
	// upSince is zero while the allocation is not up.
	upSince time.Time
	// lastStart changes with every restart.
	lastStart time.Time
	failed    bool
}

// Baseline returns a Memory in which everything that has already happened to
// allocs is past. An in-place update keeps allocations, with their old events.
func Baseline(allocs []*api.AllocationListStub) Memory {
	m := Memory{}.next()
	for _, alloc := range allocs {
		for task, state := range alloc.TaskStates {
			if state != nil && len(state.Events) > 0 {
				m.cursors[taskKey{alloc.ID, task}] = cursor{time: state.Events[len(state.Events)-1].Time, blamed: state.Failed}
			}
		}
	}
	return m
}

// next returns a copy to write to.
func (m Memory) next() Memory {
	cursors, allocs := map[taskKey]cursor{}, map[string]allocMemory{}
	maps.Copy(cursors, m.cursors)
	maps.Copy(allocs, m.allocs)
	m.cursors, m.allocs, m.failures, m.claim = cursors, allocs, slices.Clip(m.failures), ""
	return m
}

// Of returns m knowing the target version's definition, which a snapshot no
// longer holds once the job has moved on.
func (m Memory) Of(version *api.Job) Memory {
	m.spec = version
	return m
}
