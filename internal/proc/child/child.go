// Package child runs other people's bytes and code in child processes of this program. A library
// cannot be bounded or interrupted from inside, but a process can be killed at any point.
package child

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Program says how a child is started.
type Program struct {
	// Command is the hidden argument that makes Executable serve as this child.
	Executable, Command string
	// Env is the child's whole environment. Nil stands for the parent's.
	Env []string
	Dir string
	// StartsOthers is true for a child whose own children, such as git, must end with it.
	StartsOthers bool
}

// Process is the parent's side of a child. It writes to the child's standard input, and reads its standard output.
type Process struct {
	io.Writer
	io.Reader
	cmd    *exec.Cmd
	stderr bytes.Buffer
	// kill acts only once, and so never after Stop, when the child's ID may be another's.
	kill func()
}

// Start starts the child, unless ctx has ended. The caller must call Stop.
func (program Program) Start(ctx context.Context) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	cmd := exec.Command(program.Executable, program.Command)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p := &Process{Writer: stdin, Reader: stdout, cmd: cmd}
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = program.Env, program.Dir, &p.stderr, time.Second
	if program.StartsOthers {
		startOwnGroup(cmd)
	}
	// The child may have ended by itself, so no error here is news.
	p.kill = sync.OnceFunc(func() {
		if program.StartsOthers {
			_ = killGroup(cmd)
		}
		_ = cmd.Process.Kill()
		_ = stdout.Close()
	})
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return p, nil
}

// KillAfter kills the child when ctx ends, unless release has been called by then.
func (p *Process) KillAfter(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, p.kill)
}

// Exit explains the end of a child that has not given its last message.
type Exit struct {
	// Cause is the first line of the child's standard error, or else how it ended.
	Cause string
	// IsOutOfMemory is true if the system has refused it memory.
	IsOutOfMemory bool
}

// Stop kills the child and waits for it. broken is the error, if any, that has ended the conversation.
func (p *Process) Stop(broken error) Exit {
	p.kill()
	err := cmp.Or(p.cmd.Wait(), broken)
	stderr := p.stderr.String()
	firstLine, _, _ := strings.Cut(stderr, "\n")
	signs := []string{"out of memory", "cannot allocate memory", "stack overflow", "failed to create new OS thread", "pthread_create failed"}
	return Exit{
		Cause:         cmp.Or(firstLine, fmt.Sprint(err)),
		IsOutOfMemory: slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(stderr, sign) }),
	}
}
