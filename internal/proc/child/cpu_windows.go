package child

import (
	"syscall"
	"time"
)

// cpuTime returns how long this process has run on all cores together. Other work on the machine does not add to it.
func cpuTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	// Neither call can fail for the process's own handle.
	process, _ := syscall.GetCurrentProcess()
	_ = syscall.GetProcessTimes(process, &created, &exited, &kernel, &user)
	return durationOf(kernel) + durationOf(user)
}

func durationOf(t syscall.Filetime) time.Duration {
	ticks := int64(t.HighDateTime)<<32 | int64(t.LowDateTime)
	return time.Duration(ticks) * 100 * time.Nanosecond
}
