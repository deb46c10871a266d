// Package e2e runs the built program, as users do, against real Nomad agents.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// suite is what the tests share: the program, and agents that start on first use.
var suite struct { //nolint:gochecknoglobals // TestMain has no other way to reach the tests
	dir, program     string
	agents, programs sync.Map
}

func TestMain(m *testing.M) {
	if records := os.Getenv(csiRecords); records != "" {
		panic(serveCSI(records))
	}
	// Every test here runs the program, and most need an agent.
	if flag.Parse(); !testing.Short() {
		os.Exit(runSuite(m))
	}
}

func runSuite(m *testing.M) int {
	var err error
	if suite.dir, err = os.MkdirTemp("", "e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(suite.dir)
	suite.program = filepath.Join(suite.dir, "nomad-deploy")
	if out, err := exec.Command("go", "build", "-o", suite.program, "../entrypoint/nomad-deploy").CombinedOutput(); err != nil {
		fmt.Printf("building the program: %v\n%s", err, out)
		return 1
	}
	code := m.Run()
	var wg sync.WaitGroup
	for _, start := range suite.agents.Range {
		if agent, err := start.(starter)(); err == nil {
			wg.Go(agent.Stop)
		}
	}
	wg.Wait()
	return code
}

type starter = func() (*nomadtest.Agent, error)

// sharedAgent returns the one agent with these options.
func sharedAgent(t *testing.T, opts nomadtest.Options) *nomadtest.Agent {
	t.Helper()
	start, _ := suite.agents.LoadOrStore(fmt.Sprint(opts), sync.OnceValues(func() (*nomadtest.Agent, error) {
		return nomadtest.Start(context.Background(), opts)
	}))
	return must(start.(starter)())(t)
}

// ownAgent returns an agent that the test may break.
func ownAgent(t *testing.T, opts nomadtest.Options) *nomadtest.Agent {
	t.Helper()
	agent := must(nomadtest.Start(t.Context(), opts))(t)
	t.Cleanup(agent.Stop)
	return agent
}

// needProgram skips a test whose program is missing, except in CI.
func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is not installed", name)
	}
	return must(path, err)(t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
