package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// runTimeout is far more than any step needs, so a run that reaches it was waiting for nothing.
const runTimeout = "90s"

// invocation is the program's command line, and what its environment has apart from Nomad's address.
type invocation struct{ args, env []string }

// run is one run of the program, as a user and the cluster saw it.
type run struct {
	killed   bool
	exitCode int
	result   result
	// log is standard error, and output is the JSON.
	log, output string
	// writes has the requests that asked Nomad to change something other than a lock.
	writes []nomadtest.Request
	// testWrites has the registers of a verify-job, which are not among writes. runningTests has those that had not ended when the run did.
	testWrites   []nomadtest.Request
	runningTests []string
	// after is the state when the program had exited, or was killed.
	after state
}

// result is the part of the program's public JSON that the checks read.
type result struct {
	Status  string                        `json:"status"`
	Reason  string                        `json:"reason"`
	Changed bool                          `json:"changed"`
	Jobs    []struct{ ID, Status string } `json:"jobs"`
}

func (r run) verdict() verdict {
	switch {
	case r.killed:
		return anyVerdict
	case r.exitCode == 0:
		return green
	case r.result.Reason == "older-run" || r.result.Reason == "rolled-back-spec":
		return verdict(r.result.Status + "/" + r.result.Reason)
	}
	return verdict(r.result.Status)
}

// writesJob reports whether the run asked for a new version of a job.
func (r run) writesJob() bool {
	return slices.ContainsFunc(r.writes, func(w nomadtest.Request) bool {
		return path.Dir(w.Path) == "/v1/job" || slices.Contains([]string{"jobs", "revert", "scale"}, path.Base(w.Path))
	})
}

// killPoint is the request at which a run is killed. The zero killPoint kills nothing.
type killPoint struct {
	// request counts from 1. With onlyWrites, reads are not counted.
	request    int
	onlyWrites bool
	// lands lets Nomad act on the request, though the program never sees the answer.
	lands bool
}

func (k killPoint) String() string {
	when, what := "before", "request"
	if k.lands {
		when = "after"
	}
	if k.onlyWrites {
		what = "write"
	}
	return fmt.Sprintf("killed %s %s %d", when, what, k.request)
}

// fault returns the proxy's part in killing a run.
func (k killPoint) fault(kill func()) nomadtest.Fault {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		counts := !k.onlyWrites || isWrite(r.Method, r.URL.Path)
		if !counts || seen.Add(1) != int64(k.request) {
			forward.ServeHTTP(w, r)
			return
		}
		// Whether a read lands makes no difference, and a blocking one would take minutes.
		if k.lands && r.Method != http.MethodGet {
			nomadtest.Swallow(r, forward)
		}
		kill()
		// The request stays open until the program is dead, so that it sends no other.
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		nomadtest.Drop()
	}
}

func isWrite(method, urlPath string) bool {
	onlyAsks := slices.Contains([]string{"plan", "parse"}, path.Base(urlPath)) || strings.HasPrefix(urlPath, "/v1/validate/")
	return method != http.MethodGet && !onlyAsks
}

// runProgram runs the program through a proxy of its own.
func (w *world) runProgram(ctx context.Context, call invocation, kill killPoint) (run, error) {
	alive, killNow := context.WithCancel(ctx)
	defer killNow()
	proxy := nomadtest.NewProxy(w.Address, kill.fault(killNow))
	defer proxy.Close()

	testsBefore, err := w.testRuns()
	if err != nil {
		return run{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(alive, w.program, slices.Concat(call.args, []string{"--json", "--timeout", runTimeout})...)
	cmd.Env = append([]string{"NOMAD_ADDR=" + proxy.URL}, call.env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, &stdout, &stderr
	err = cmd.Run()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		return run{}, cmp.Or(ctx.Err(), err)
	}

	r := run{killed: alive.Err() != nil, exitCode: cmd.ProcessState.ExitCode(), log: stderr.String(), output: stdout.String()}
	r.writes = slices.DeleteFunc(proxy.Requests(), func(r nomadtest.Request) bool {
		return !isWrite(r.Method, r.Path) || path.Base(r.Path) == "lock"
	})
	if r.killed {
		err = w.freeLock()
	} else {
		err = json.Unmarshal(stdout.Bytes(), &r.result)
	}
	if err != nil {
		return run{}, fmt.Errorf("after %s: %w\n%s", call.args, err, r.log)
	}
	r.after, err = w.look()
	return r, cmp.Or(err, w.noteTests(&r, testsBefore))
}

// hasFlag lets the soak try a build from before a flag of `rollback` existed.
func (w *world) hasFlag(flag string) bool {
	help, _ := exec.Command(w.program, "rollback", "--help").CombinedOutput()
	return bytes.Contains(help, []byte(flag))
}

// freeLock releases a killed run's lock with the lock's own ID, which saves the next run 35 s.
func (w *world) freeLock() error {
	lockPath := "nomad-deploy/" + w.name + "/~/lock"
	lock, _, err := w.API.Variables().Peek(lockPath, nil)
	if lock == nil || lock.Lock == nil {
		return err
	}
	lock.Items = nil
	_, _, err = w.API.Variables().ReleaseLock(lock, nil)
	// A request that the run had sent before its end may have released it meanwhile.
	if still, _, _ := w.API.Variables().Peek(lockPath, nil); still == nil || still.Lock == nil {
		return nil
	}
	return err
}
