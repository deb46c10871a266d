package child

import (
	"context"
	"errors"
	"runtime/metrics"
	"time"
)

// The errors of work that has passed one of its Limits.
var (
	ErrMemory  = errors.New("the limit of memory is passed")
	ErrCPUTime = errors.New("the limit of CPU time is passed")
)

// Limits are what a child allows itself for one piece of work.
type Limits struct {
	Memory  uint64
	CPUTime time.Duration
	// Interval is the time between two measurements.
	Interval time.Duration
	// IsWaiting, if set, is true while the work waits for the parent. Only the measuring uses the CPU then.
	IsWaiting func() bool
}

// Within returns what work does, or an error once a limit is passed or ctx ends.
// The work then still runs, so the child must exit.
func Within[T any](ctx context.Context, limits Limits, work func() T) (none T, _ error) {
	done := make(chan T, 1)
	go func() { done <- work() }()

	heap := NewHeapGauge()
	var busy time.Duration
	for last, tick := cpuTime(), time.Tick(limits.Interval); ; {
		select {
		case value := <-done:
			return value, nil
		case <-ctx.Done():
			return none, ctx.Err()
		case <-tick:
		}
		now := cpuTime()
		if limits.IsWaiting == nil || !limits.IsWaiting() {
			busy += now - last
		}
		last = now
		switch {
		case heap() > limits.Memory:
			return none, ErrMemory
		case busy > limits.CPUTime:
			return none, ErrCPUTime
		}
	}
}

// NewHeapGauge returns a function that gives the size of the heap in bytes, garbage included.
// The function is not safe for concurrent use.
func NewHeapGauge() func() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	return func() uint64 {
		metrics.Read(samples)
		return samples[0].Value.Uint64()
	}
}
