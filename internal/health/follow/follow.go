// Package follow prints the output of tasks as it comes. It is bounded, and it has no say in any verdict.
package follow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const (
	// maxAllocs is how many of a job's allocations are followed, and maxConnections bounds those of the whole run.
	maxAllocs      = 5
	maxConnections = 16
	// These bound what is read of one stream, and of all of a run's.
	maxStreamBytes = 1_000_000
	maxRunBytes    = 4_000_000
	// lastWords is how long the rest of an ended task's output may take to be read.
	lastWords = 3 * time.Second
)

// Follower holds what all jobs of a run share. It is safe for concurrent use.
type Follower struct {
	cluster     *cluster.Client
	observer    result.Observer
	connections chan struct{}
	bytes       atomic.Int64
}

// New contacts nothing.
func New(client *cluster.Client, observer result.Observer) *Follower {
	return &Follower{cluster: client, observer: observer, connections: make(chan struct{}, maxConnections)}
}

// Job follows the tasks of one job. Only one goroutine may call it.
type Job struct {
	*Follower
	ref jobspec.Ref
	// start begins to read a stream, and stop ends all that it has begun.
	start   func(*stream)
	stop    func()
	streams map[streamName]*stream
	// isFollowed has the allocations that have been seen.
	isFollowed map[string]bool
	isNew      func(*api.AllocationListStub) bool
	// notes has those that have been printed.
	notes sync.Map
}

// Job begins to follow the allocations that Add is given, if isNew holds for them when they are first seen. The caller must call End.
func (f *Follower) Job(ctx context.Context, ref jobspec.Ref, isNew func(*api.AllocationListStub) bool) *Job {
	ctx, cancel := context.WithCancel(ctx)
	var readers sync.WaitGroup
	return &Job{
		Follower: f, ref: ref, isNew: isNew, streams: map[streamName]*stream{}, isFollowed: map[string]bool{},
		start: func(s *stream) { readers.Go(func() { s.follow(ctx) }) },
		stop: func() {
			cancel()
			readers.Wait()
		},
	}
}

// Add takes a version's allocations, and follows each of their tasks that has started, or is about to. j and version may be nil.
func (j *Job) Add(version *api.Job, allocs []*api.AllocationListStub) {
	if j == nil || version == nil {
		return
	}
	for _, a := range allocs {
		if !j.follows(a) {
			continue
		}
		for _, task := range jobspec.Value(version.LookupTaskGroup(a.TaskGroup)).Tasks {
			state := jobspec.Value(a.TaskStates[task.Name])
			// The servers hear of a start up to a second late, so a main task is asked for its output before that.
			hasStarted, isAboutToStart := !state.StartedAt.IsZero(), task.Lifecycle == nil && a.ClientStatus == api.AllocClientStatusPending
			isWanted := hasStarted || isAboutToStart || j.streams[streamName{allocID: a.ID, task: task.Name, kind: "stdout"}] != nil
			if !isWanted || jobspec.Value(jobspec.Value(task.LogConfig).Disabled) {
				continue
			}
			for _, kind := range []string{"stdout", "stderr"} {
				name := streamName{allocID: a.ID, task: task.Name, kind: kind}
				if j.streams[name] == nil {
					j.streams[name] = &stream{job: j, streamName: name}
					j.start(j.streams[name])
				}
				j.streams[name].hasStarted.Store(hasStarted)
				j.streams[name].hasEnded.Store(state.State == "dead")
			}
		}
	}
}

func (j *Job) follows(a *api.AllocationListStub) bool {
	if _, isSeen := j.isFollowed[a.ID]; isSeen || !j.isNew(a) {
		return j.isFollowed[a.ID]
	}
	j.isFollowed[a.ID] = len(j.isFollowed) < maxAllocs
	if !j.isFollowed[a.ID] {
		j.note(fmt.Sprintf("the output of only the first %d allocations is shown", maxAllocs))
	}
	return j.isFollowed[a.ID]
}

// End stops following, and prints what is left of the output of the tasks that have ended. j may be nil.
func (j *Job) End(ctx context.Context) {
	if j == nil {
		return
	}
	j.stop()
	ended := slices.DeleteFunc(slices.Collect(maps.Values(j.streams)), func(s *stream) bool { return s.isClosed && !s.isCut || !s.hasEnded.Load() })
	ctx, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	parallel.Each(len(ended), maxConnections, func(i int) {
		if !ended[i].isCut {
			ended[i].finish(ctx)
		}
		if ended[i].isCut {
			ended[i].showEnd(ctx)
		}
	})
}

// note prints each text once.
func (j *Job) note(text string) {
	if _, isPrinted := j.notes.LoadOrStore(text, true); !isPrinted {
		j.observer.Event(result.Event{Job: j.ref.ID, Text: text})
	}
}
