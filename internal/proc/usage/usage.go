// Package usage measures what this process has used, for the child processes that stop themselves at a limit.
package usage

import (
	"runtime/metrics"
	"slices"
	"strings"
)

// NewHeapGauge returns a function that gives the size of the heap in bytes, garbage included.
// The function is not safe for concurrent use.
func NewHeapGauge() func() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	return func() uint64 {
		metrics.Read(samples)
		return samples[0].Value.Uint64()
	}
}

// RanOutOfMemory reports whether the standard error of a Go process says that it was refused memory.
func RanOutOfMemory(stderr string) bool {
	signs := []string{"out of memory", "cannot allocate memory", "stack overflow", "failed to create new OS thread", "pthread_create failed"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(stderr, sign) })
}
