package child

import (
	"os/exec"
	"strconv"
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

func startOwnGroup(*exec.Cmd) {}

// killGroup ends the child together with the programs that it started.
func killGroup(cmd *exec.Cmd) error {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	return cmd.Process.Kill()
}
