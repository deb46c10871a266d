package e2e

import (
	"fmt"
	"os"
	"testing"
)

// withMigration writes a manifest of a once job, and of a service for each name. It returns the flag that names it.
func (w named) withMigration(script string, services ...string) string {
	w.of("migrate", job{Type: "batch", Script: script})
	manifest := "version: 1\njobs:\n  migrate: {file: migrate.hcl, once: true}\n"
	for _, name := range services {
		w.of(name, job{})
		manifest += fmt.Sprintf("  %s: {file: %[1]s.hcl}\n", name)
	}
	return "--manifest=" + w.write("m.yml", manifest)
}

func TestAOnceJobThatAStopHasRemovedDoesNotHoldUpPruning(t *testing.T) {
	w := withName(t)
	w.do("deploy", w.withMigration("true", "web", "extra")).is("healthy")
	w.do("stop").is("done")
	w.do("deploy", w.withMigration("true", "web", "extra")).is("healthy").isRelease(3)
	w.do("deploy", w.withMigration("true", "web", "extra")).is("healthy").changed(false).isRelease(3)
	w.do("deploy", w.withMigration("true", "web"), "--prune").is("healthy").isRelease(4)
	equal(t, "the removed job's being stopped", *w.job("extra").Stop, true)
}

func TestARollbackPrunesAfterAFailedMigration(t *testing.T) {
	w := withName(t)
	w.do("deploy", w.withMigration("true", "web")).is("healthy")
	w.do("deploy", w.withMigration("true", "web", "extra")).is("healthy")
	w.do("deploy", w.withMigration("false", "web", "extra"), "--max-failures=0").is("failed/task-failed")
	w.do("rollback", "--to-release=1", "--prune").is("healthy").says("A batch job is not rolled back")
	equal(t, "the added job's being stopped", *w.job("extra").Stop, true)
}

func TestARollbackEndsAFailedReleaseWhoseMigrationHasRun(t *testing.T) {
	w := withName(t)
	w.env["GITHUB_SHA"] = "good"
	w.do("deploy", w.withMigration("echo 1", "web")).is("healthy")
	w.env["GITHUB_SHA"] = "bad"
	manifest := w.withMigration("echo 2", "web")
	w.of("web", job{Mock: mockCrash})
	w.do("deploy", manifest, "--rollback", "--parallel=1").is("failed/task-failed")
	for range 2 {
		w.do("rollback").is("healthy").changed(false).isRelease(3)
	}
	equal(t, "the live commit", w.do("status").is("healthy").isRelease(3).Release.Commit, "good")
}

func TestARunningOnceJobIsWaitedForAndNeverReplaced(t *testing.T) {
	w := withName(t)
	manifest := w.write("m.yml", "version: 1\njobs:\n  migrate: {file: migrate.hcl, once: true}\n")
	runs, gate := w.path("runs"), w.path("gate")
	w.of("migrate", job{Type: "batch", Script: "echo begun >> " + runs + "; until [ -e " + gate + " ]; do sleep 0.1; done; echo first >> " + runs})
	w.do("deploy", "--manifest", manifest, "--timeout=4s").is("timed-out/timeout")
	w.eventually("the first migration has begun", func() bool {
		_, err := os.Stat(runs)
		return err == nil
	})
	w.of("migrate", job{Type: "batch", Script: "echo second >> " + runs})
	w.do("deploy", "--manifest", manifest, "--timeout=4s").is("rejected/still-running").says("nomad job stop")
	w.write("gate", "")
	w.do("deploy", "--manifest", manifest).is("completed")
	equal(t, "the runs", w.read("runs"), "begun\nfirst\nsecond\n")
}
