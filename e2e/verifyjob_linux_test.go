package e2e

import (
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"syscall"
	"testing"
)

// cutOff returns a way to run the program with no network at all. It reaches Nomad through a socket in the file system.
func (w *world) cutOff() func(args ...string) *outcome {
	socket := filepath.Join(suite.dir, w.id+".sock")
	server := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(must(url.Parse(w.agent.Address))(w.T)))
	check(w.T, server.Listener.Close())
	server.Listener, server.Config.ErrorLog = must(net.Listen("unix", socket))(w.T), log.New(io.Discard, "", 0)
	server.Start()
	w.Cleanup(server.Close)
	return func(args ...string) *outcome {
		w.Helper()
		p := w.command(append(args, "--address=unix://"+socket, "--timeout=2m", "--json")...)
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		check(w.T, p.cmd.Start())
		return p.wait()
	}
}

func TestATestInTheClusterGatesCanariesThatTheRunnerCannotReach(t *testing.T) {
	needProgram(t, "curl")
	w := current(t)
	run := w.cutOff()
	shop := func(build string) string { return w.file(w.shop(build, oneCanary)) }
	wants := func(build string) string { return w.smokeTest(job{Script: fetchesBuild(build)}) }
	run("deploy", shop("1"), expects("1"), "--verify-timeout=0").is("unknown/verify-inconclusive").concludes("no connection")
	run("deploy", shop("1"), wants("1")).is("healthy").says("rollout of " + w.id + ": this is build 1")

	run("deploy", shop("wrong"), wants("2"), "--promote").is("failed/verify-failed").
		concludes("The test smoke.hcl failed on the canaries", "this is build wrong")
	equal(t, "promoted", w.deployment().TaskGroups["app"].Promoted, false)

	run("deploy", shop("2"), wants("2")).is("awaiting-promotion").says("canaries of " + w.id)
	run("promote", "--job-id", w.id, wants("2")).is("healthy").says("rollout of " + w.id + ": this is build 2")
	equal(t, "the runs of the test, each a job of its own", len(w.smokeTests()), 5)
	w.noSmokeTestRuns()
}
