//go:build unix

package child

import (
	"syscall"
	"time"
)

// cpuTime returns how long this process has run on all cores together. Other work on the machine does not add to it.
func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only for invalid arguments.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
