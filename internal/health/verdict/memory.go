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
	hasLooked bool
	hadRun    bool
	spec      *api.Job
	cursors   map[taskKey]cursor
	allocs    map[string]allocMemory
	slots     map[string]slotMemory
	failures  []failure

	unplacedSince time.Time
	// placed is the most allocations seen at once.
	placed int
	// claim is what the last snapshot alone could not prove.
	claim string
	stall stall
}

type taskKey struct{ allocID, task string }

// cursor is how far a task's events have been read, and what they said.
type cursor struct {
	time int64
	// stopping is true once Nomad has asked the task to end.
	stopping bool
	// blamed is true if this attempt's failure has been recorded.
	blamed bool
	// exitedCleanly is true from an exit with code 0 that is no failure, until the next start.
	exitedCleanly bool
	// restartedAfterExitZero is true once the task has been started again after such an exit.
	restartedAfterExitZero bool
	// restartDelay is how long Nomad waits before the next start. It is zero while the task runs.
	restartDelay time.Duration
}

type allocMemory struct {
	// upSince is zero while the allocation is not up.
	upSince time.Time
	// lastStart changes with every restart.
	lastStart time.Time
	// failed is true if one of its tasks has ever failed, and failedInRun if that was during this run.
	failed, failedInRun bool
	wasStable           bool
}

// slotMemory is about an allocation and its replacements.
type slotMemory struct {
	// waitingSince is when we began to wait for the slot to be up, and to stay so.
	waitingSince time.Time
	// firstWaitingSince is the same, but no replacement starts it anew.
	firstWaitingSince time.Time

	// wasReplaced is true once a failed allocation has been replaced. The first replacement starts the wait anew.
	wasReplaced bool
}

// Baseline returns a Memory in which everything that has already happened to
// allocs is past. An in-place update keeps allocations, with their old events.
func Baseline(allocs []*api.AllocationListStub) Memory {
	m := Memory{cursors: map[taskKey]cursor{}}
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
	m.hasLooked = true
	m.cursors, m.allocs, m.slots = copyOf(m.cursors), copyOf(m.allocs), copyOf(m.slots)
	m.failures = slices.Clip(m.failures)
	m.claim = ""
	return m
}

// copyOf is maps.Clone, but never returns nil.
func copyOf[K comparable, V any](original map[K]V) map[K]V {
	copied := make(map[K]V, len(original))
	maps.Copy(copied, original)
	return copied
}

// Of returns m knowing the target version's definition, which a snapshot no
// longer holds once the job has moved on.
func (m Memory) Of(version *api.Job) Memory {
	m.spec = version
	return m
}
