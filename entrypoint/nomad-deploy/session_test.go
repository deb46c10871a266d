package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// brokenWriter panics at each write while it is broken.
type brokenWriter struct {
	bytes.Buffer
	panicsLeft int
}

func (w *brokenWriter) Write(data []byte) (int, error) {
	if w.panicsLeft > 0 {
		w.panicsLeft--
		panic("a bug in a report")
	}
	return w.Buffer.Write(data)
}

func (w *brokenWriter) WriteString(text string) (int, error) { return w.Write([]byte(text)) }

func TestAPanicWhileReportingIsNoVerdict(t *testing.T) {
	for panics, says := range map[int]string{1: "a bug in a report", 100: "nomad-deploy has a bug"} {
		var stderr bytes.Buffer
		stdout := &brokenWriter{panicsLeft: panics}
		s := &session{stdout: stdout, stderr: &stderr}
		exitCode := s.guard(func() int { return s.run(t.Context(), []string{"check", "../../examples/jobs/hello.nomad.hcl"}) })
		if said := stdout.String() + stderr.String(); exitCode != 3 || !strings.Contains(said, says) {
			t.Errorf("after %d panics the exit code is %d, and the output is %q", panics, exitCode, said)
		}
	}
}

func TestAPanicAfterAWriteSaysThatSomethingChanged(t *testing.T) {
	agent, err := nomadtest.Start(t.Context(), nomadtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Stop()
	var stdout bytes.Buffer
	s := &session{env: map[string]string{"NOMAD_ADDR": agent.Address}, stdout: &stdout, stderr: panicsAt("registered version")}
	exitCode := s.guard(func() int {
		return s.run(t.Context(), []string{"deploy", "--json", "../../examples/jobs/nightly.nomad.hcl"})
	})
	var res result.Result
	if err := json.Unmarshal(stdout.Bytes(), &res); err != nil {
		t.Fatal(err)
	}
	if exitCode != 3 || res.Reason != result.CodeInternal || !res.Changed {
		t.Errorf("the exit code is %d, and the result is %s", exitCode, stdout.String())
	}
}

// panicsAt is a log that panics at a line, in the goroutine that deploys the job.
type panicsAt string

func (text panicsAt) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(text)) {
		panic("a bug in a goroutine")
	}
	return len(line), nil
}
