//go:build unix

package child

import (
	"os/exec"
	"syscall"
	"time"
)

// cpuTime returns how long this process has run on all cores together. Other work on the machine does not add to it.
func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only for invalid arguments.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func startOwnGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// killGroup ends the child together with the programs that it started.
func killGroup(cmd *exec.Cmd) error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
