package nomadtest

import "syscall"

// Freeze suspends the agent, as a stalled machine would. Thaw it before Stop.
func (a *Agent) Freeze() error { return a.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen agent go on. It does nothing to one that is running.
func (a *Agent) Thaw() error { return a.cmd.Process.Signal(syscall.SIGCONT) }
