package main

import (
	"os"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// TestMain lets the test program stand in for the child process that evaluates files.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == jobspec.ChildCommand {
		main()
		return
	}
	m.Run()
}
