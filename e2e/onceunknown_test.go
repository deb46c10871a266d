package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// These tests are about a once job whose end no run has seen, or that had no once when it ran.

// gatedMigration writes a job that notes each start in the file runs, and ends once the file gate exists.
func (w named) gatedMigration(end string) {
	w.of("migrate", job{Type: "batch", Script: fmt.Sprintf("echo run >> %s; until [ -e %s ]; do sleep 0.1; done; %s", w.path("runs"), w.path("gate"), end)})
}

// interruptMigration sends a signal to a deploy while its migration runs, and then lets that end.
func (w named) interruptMigration(manifest string, signal syscall.Signal) {
	w.Helper()
	p := w.start("deploy", "--release", w.id, manifest)
	w.eventually("the migration has begun", func() bool { return w.read("runs") != "" })
	check(w.T, p.cmd.Process.Signal(signal))
	_ = p.cmd.Wait()
	w.freeLock()
	w.write("gate", "")
}

func TestAOnceJobWhoseEndNobodyKnowsIsRefused(t *testing.T) {
	t.Parallel()
	countAsDone := func(w named, manifest string) {
		w.do("deploy", manifest, "--allow=once-unknown").is("completed").changed(false).warns(result.CodeOnceUnknown)
	}
	runAgain := func(w named, manifest string) {
		w.do("deploy", manifest, "--job-id", w.id+"-migrate", "--force").is("completed")
	}
	for name, c := range map[string]struct {
		hadOnce bool
		signal  syscall.Signal
		decide  func(w named, manifest string)
		runs    string
	}{
		"cancelled, and counted as done":      {true, syscall.SIGTERM, countAsDone, "run\n"},
		"killed, and run again":               {true, syscall.SIGKILL, runAgain, "run\nrun\n"},
		"cancelled before it had once":        {false, syscall.SIGTERM, runAgain, "run\nrun\n"},
		"killed before it had once, and done": {false, syscall.SIGKILL, countAsDone, "run\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withName(t)
			w.gatedMigration("true")
			w.interruptMigration(w.manifest(fmt.Sprintf("  migrate: {file: migrate.hcl, once: %t}\n", c.hadOnce)), c.signal)
			w.forgetMigration("default")

			manifest := w.manifest("  migrate: {file: migrate.hcl, once: true}\n")
			for _, command := range []string{"plan", "deploy"} {
				w.do(command, manifest).is("rejected/once-unknown").changed(false).says("job-id and force", "allow set to once-unknown")
			}
			c.decide(w, manifest)
			w.do("deploy", manifest).is("completed").changed(false).skipsByOnce()
			equal(t, "the runs", w.read("runs"), c.runs)
		})
	}
}

func TestNomadTellsHowAnUnseenAttemptHasEnded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ end, runs string }{
		"completed": {"true", "run\n"},
		"failed":    {`test "$KEY" = the-new-secret`, "run\nrun\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withName(t)
			w.gatedMigration(c.end)
			manifest := w.manifest("  migrate: {file: migrate.hcl, once: true, secrets: KEY}\n")
			w.env["DEPLOY_SECRET_KEY"] = "the-old-secret"
			w.interruptMigration(manifest, syscall.SIGTERM)
			// A new secret makes a new version of the job, and is no reason to migrate again.
			w.env["DEPLOY_SECRET_KEY"] = "the-new-secret"
			w.do("deploy", manifest).is("completed")
			equal(t, "the runs", w.read("runs"), c.runs)
		})
	}
}

func TestAFailedOnceJobRunsAgainAfterNomadHasForgottenIt(t *testing.T) {
	w := withName(t)
	manifest := w.withMigration("test -e " + w.path("mended"))
	w.do("deploy", manifest).is("failed/task-failed")
	w.forgetMigration("default")
	w.write("mended", "")
	w.do("deploy", manifest).is("completed").changed(true)
}

func TestAddingOnceToACompletedJobDoesNotRunItAgain(t *testing.T) {
	w := withName(t)
	w.of("migrate", job{Type: "batch", Script: "echo $STEP >> " + w.path("runs")})
	deploy := func(once bool, step, secret string) *outcome {
		w.env["DEPLOY_SECRET_KEY"] = secret
		entry := fmt.Sprintf("  migrate: {file: migrate.hcl, once: %t, secrets: KEY, config: {STEP: %s}}\n", once, step)
		return w.do("deploy", w.manifest(entry)).is("completed")
	}
	deploy(false, "one", "the-old-secret")
	w.forgetMigration("default")
	deploy(true, "one", "the-new-secret").changed(false).isRelease(1).skipsByOnce()
	deploy(true, "one", "the-new-secret").changed(false).skipsByOnce()
	deploy(true, "two", "the-new-secret").changed(true)
	equal(t, "the runs", w.read("runs"), "one\ntwo\n")
}
