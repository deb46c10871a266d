package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// output is standard output. It remembers a write that failed.
type output struct {
	to      io.Writer
	failure atomic.Pointer[error]
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.to.Write(data)
	// A reader that has closed its pipe, as head does, has all that it wants.
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		o.failure.Store(&err)
	}
	return n, err
}

// unlessDataWasLost returns the exit code, unless a job, a result or the help was not written whole.
// A lost log changes nothing.
func (s *session) unlessDataWasLost(exitCode int, stdout *output) int {
	carriesData := s.reports == nil || s.reports.printsJob || s.reports.printsJSON
	failure := stdout.failure.Load()
	if failure == nil || !carriesData {
		return exitCode
	}
	fmt.Fprintf(s.stderr, "the output is incomplete: %v. Check where standard output goes, and that there is room.\n", *failure)
	return cmp.Or(exitCode, result.Unknown.ExitCode())
}
