package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// These tests are about which release a rollback goes to, and what stays as it is.

// kindOfRun is a world of several jobs, whose runs have a name or none.
type kindOfRun struct {
	named
	hasName bool
}

func withJobsAndBothKindsOfRun(t *testing.T, test func(w kindOfRun)) {
	t.Parallel()
	for kind, hasName := range map[string]bool{"unnamed": false, "named": true} {
		t.Run(kind, func(t *testing.T) { test(kindOfRun{named{current(t)}, hasName}) })
	}
}

func (w kindOfRun) perform(command string, args ...string) *outcome {
	w.Helper()
	if w.hasName {
		return w.do(command, args...)
	}
	return w.run(append([]string{command, "--timeout=2m"}, args...)...)
}

// release deploys the job a with a value.
func (w kindOfRun) release(value string, flags ...string) *outcome {
	w.Helper()
	return w.perform("deploy", append(flags, w.of("a", job{Task: env(value)}))...)
}

// rollsBackTo runs a rollback twice. The second must change nothing.
func (w kindOfRun) rollsBackTo(value string, args ...string) {
	w.Helper()
	for _, changes := range []bool{true, false} {
		w.perform("rollback", append(args, "a.hcl")...).is("healthy").changed(changes)
		equal(w.T, "the live release", w.valueOf("a"), value)
	}
}

func TestARollbackUndoesAnEditFromOutsideAndNoMore(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		w.release("1").is("healthy")
		w.release("2").is("healthy")
		w.edit("a", func(task *api.Task) { task.Env["V"] = "a bad fix" })
		w.rollsBackTo("2")
		if w.hasName {
			w.edit("a", func(task *api.Task) { task.Env["V"] = "another" })
			w.rollsBackTo("2", "--to-release=2")
		}
	})
}

func TestTuningAStopAndAStartMakeNoRelease(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		b := w.of("b", job{})
		w.release("1", b).is("healthy")
		w.release("2", b).is("healthy")
		w.edit("a", func(task *api.Task) { task.Resources.MemoryMB = new(128) })
		w.perform("stop", "--job-id", w.id+"-b").is("done")
		w.perform("deploy", "--job-id", w.id+"-b").is("healthy")
		if w.hasName {
			w.rollsBackTo("1", b, "--prune")
		} else {
			w.rollsBackTo("1", b)
		}
		equal(w.T, "the tuned memory", *w.job("a").TaskGroups[0].Tasks[0].Resources.MemoryMB, 128)
		equal(w.T, "the other job's being stopped", *w.job("b").Stop, false)
	})
}

func TestNoRollbackReturnsToWhatSomeoneHasLeft(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		w.release("1").is("healthy")
		w.release("2").is("healthy")
		w.run("rollback", "a.hcl").is("healthy")
		w.release("3").is("healthy")
		w.rollsBackTo("1")

		w.release("4").is("healthy")
		_, _, err := w.agent.API.Jobs().Revert(w.id+"-a", *w.job("a").Version-1, nil, nil, "", "")
		check(w.T, err)
		w.perform("rollback", "a.hcl").is("healthy")
		equal(w.T, "the live release after a revert by hand", w.valueOf("a"), "1")

		w.release("5").is("healthy")
		_, _, err = w.agent.API.Jobs().Revert(w.id+"-a", *w.job("a").Version-1, nil, nil, "", "")
		check(w.T, err)
		_, _, err = w.agent.API.Jobs().Deregister(w.id+"-a", false, nil)
		check(w.T, err)
		w.perform("rollback", "a.hcl").is("healthy")
		equal(w.T, "the live release after a revert and a stop by hand", w.valueOf("a"), "1")
	})
}

func TestAReleaseThatPassedWithNobodyWatchingIsGood(t *testing.T) {
	slow := job{Task: env("2"), Update: `min_healthy_time = "6s"`}
	for how, deploySecond := range map[string]func(w kindOfRun){
		"no wait":   func(w kindOfRun) { w.release("2", "--wait=false").is("registered") },
		"a timeout": func(w kindOfRun) { w.perform("deploy", w.of("a", slow), "--timeout=5s").is("timed-out/timeout") },
		"a kill": func(w kindOfRun) {
			args := []string{"deploy", w.of("a", slow)}
			if w.hasName {
				args = append(args, "--release", w.id)
			}
			w.start(args...).until("registered version").kill()
		},
	} {
		t.Run(how, func(t *testing.T) {
			withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
				w.release("1").is("healthy")
				deploySecond(w)
				w.settle("a")
				w.release("3").is("healthy")
				w.rollsBackTo("2")
			})
		})
	}
}

func TestTheFirstReleaseOfANameGoesBackToWhatRanBeforeIt(t *testing.T) {
	w := kindOfRun{named{current(t)}, true}
	w.run("deploy", w.of("a", job{Task: env("1")})).is("healthy")
	w.release("2").is("healthy")
	w.rollsBackTo("1")
	w.do("status").is("healthy")
}

func TestOnlyWhatTheLastReleaseHasChangedGoesBack(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(a, b, migration string) {
			w.release(a, w.of("b", job{Task: env(b)}), w.of("m", job{Type: "batch", Task: env(migration)})).is("healthy")
		}
		deploy("1", "1", "1")
		deploy("2", "2", "1")
		deploy("2", "2", "2")
		w.perform("rollback", "a.hcl", "b.hcl", "m.hcl").is("rejected/input").says("batch job").changed(false)
		deploy("3", "2", "2")
		w.rollsBackTo("2", "b.hcl", "m.hcl")
		equal(w.T, "the job that the last release has not changed", w.valueOf("b"), "2")
	})
}

func TestTheStepsOfOneRunAreOneRelease(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		for run, value := range []string{"1", "2"} {
			w.inRun(run + 1)
			w.release(value).is("healthy")
			w.perform("deploy", w.of("b", job{Task: env(value)})).is("healthy")
		}
		w.inRun(3)
		w.rollsBackTo("1", "b.hcl")
		equal(w.T, "the other job", w.valueOf("b"), "1")
	})
}

func TestARollbackIsDealtWithOnceOneOfItsJobsHasBeenDeployedAnew(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(run int, a, b string) *outcome {
			w.inRun(run)
			return w.release(a, w.of("b", job{Task: env(b)}))
		}
		deploy(1, "1", "1").is("healthy")
		deploy(2, "2", "2").is("healthy")
		w.perform("rollback", "a.hcl", "b.hcl").is("healthy")
		deploy(3, "1", "mended").is("healthy")
		deploy(4, "2", "mended").is("healthy").warns(result.CodeRolledBackSpec)
	})
}

func TestAJobThatARollbackHasOnlyStartedDoesNotCountAsMended(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(run int, a string) *outcome {
			w.inRun(run)
			return w.release(a, w.of("b", job{Task: env("1")}))
		}
		deploy(1, "1").is("healthy")
		deploy(2, "2").is("healthy")
		w.perform("stop", "a.hcl", "b.hcl").is("done")
		w.perform("rollback", "a.hcl", "b.hcl")
		deploy(3, "2").is("rejected/rolled-back-spec")
	})
}

func TestAPushDoesNotBringBackWhatARollbackHasLeft(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(run int, a, b string) *outcome {
			w.inRun(run)
			return w.release(a, w.of("b", job{Task: env(b)}))
		}
		deploy(1, "1", "1").is("healthy")
		deploy(2, "2", "2").is("healthy")
		w.perform("rollback", "a.hcl", "b.hcl").is("healthy")
		w.edit("a", func(task *api.Task) { task.Resources.MemoryMB = new(128) })
		deploy(3, "2", "2").is("rejected/rolled-back-spec").changed(false).says("re-run this run")
		w.perform("plan", "a.hcl", "b.hcl").is("planned").warns(result.CodeRolledBackSpec)

		w.env["GITHUB_RUN_ATTEMPT"] = "2"
		w.perform("deploy", "a.hcl", "b.hcl").is("healthy").warns(result.CodeRolledBackSpec)
		w.perform("rollback", "a.hcl", "b.hcl").is("healthy")
		deploy(4, "2", "mended").is("healthy").warns(result.CodeRolledBackSpec).says(`rolled job "` + w.id + `-a" back, and this run brings back what`)

		// The step that a late run has for its failure must not take back what a later run has deployed.
		w.inRun(3)
		w.perform("rollback", "a.hcl", "b.hcl").is("superseded/older-run").changed(false)
	})
}

func TestALaterRunThatChangedNothingStillWinsUnderAName(t *testing.T) {
	w := kindOfRun{named{current(t)}, true}
	w.inRun(1)
	w.release("1").is("healthy")
	w.inRun(3)
	w.release("1").is("healthy").changed(false)
	w.inRun(2)
	w.release("2").is("superseded/older-run")
}

func TestARollbackKeepsTodaysSecrets(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(code, config, secret string) {
			w.of("a", job{Task: env(code), Script: `echo "$MODE $KEY" > ` + w.path("seen") + "; " + sleep})
			w.write("m.yml", "version: 1\njobs:\n  a: {file: a.hcl, config: {MODE: "+config+"}, secrets: KEY}\n")
			w.env["DEPLOY_SECRET_KEY"] = secret
			w.perform("deploy", "--manifest=m.yml").is("healthy")
		}
		rollBack := func(want string, flags ...string) (first *outcome) {
			w.Helper()
			first = w.perform("rollback", append(flags, "--manifest=m.yml")...).is("healthy").changed(true).hides("secret-one", "secret-two")
			w.perform("rollback", "--manifest=m.yml").is("healthy").changed(false)
			equal(w.T, "what the task sees", w.read("seen"), want+"\n")
			return first
		}
		deploy("1", "old", "secret-one")
		deploy("2", "new", "secret-two")
		rollBack("old secret-two").says("keep today's values: KEY", "restore-secrets")
		rollBack("old secret-one", "--restore-secrets").warns(result.CodeSecret).says("old values again: KEY")
		deploy("1", "old", "a-wrong-secret")
		rollBack("old secret-one").warns(result.CodeSecret).says("old values again: KEY")
	})
}

func TestANamedTargetThatDiffersOnlyInASecretIsRestoredAfterARollback(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		for _, release := range [][2]string{{"1", "secret-one"}, {"1", "secret-two"}, {"2", "secret-two"}} {
			w.of("a", job{Task: env(release[0]), Script: `echo "$KEY" > ` + w.path("seen") + "; " + sleep})
			w.write("m.yml", "version: 1\njobs:\n  a: {file: a.hcl, secrets: KEY}\n")
			w.env["DEPLOY_SECRET_KEY"] = release[1]
			w.perform("deploy", "--manifest=m.yml").is("healthy")
		}
		first := "--to-version=0"
		if w.hasName {
			first = "--to-release=1"
		}
		w.perform("rollback", "--manifest=m.yml").is("healthy")
		w.perform("rollback", "--manifest=m.yml", first).is("healthy").changed(true)
		equal(w.T, "what the task sees", w.read("seen"), "secret-one\n")
		w.perform("rollback", "--manifest=m.yml", first).is("healthy").changed(false)
	})
}

func TestARollbackThatFailsLeavesAutoRevertItsWayBack(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		for _, value := range []string{"1", "2"} {
			script := "test ! -e " + w.path("broken"+value) + " && " + sleep
			w.perform("deploy", w.of("a", job{Task: env(value), Script: script, Update: "min_healthy_time = \"1s\"\nauto_revert = true"})).is("healthy")
		}
		w.write("broken1", "")
		w.perform("rollback", "a.hcl").is("failed/task-failed").concludes("Version 1 is running again")
		equal(w.T, "the live release", w.valueOf("a"), "2")
		check(w.T, os.Remove(w.path("broken1")))
		w.rollsBackTo("1")
	})
}

func TestADeploySaysWhatItUndoes(t *testing.T) {
	withAndWithoutAName(t, func(w *world, deploy func(job, ...string) *outcome) {
		// A count of 0 needs no docker.
		idle := job{Job: "group \"idle\" {\ncount = 0\ntask \"web\" {\ndriver = \"docker\"\nconfig { image = \"localhost:1/api:2.6\" }\n}\n}"}
		deploy(idle, "--images=skip").is("healthy")
		args := []string{"--image=localhost:1/api:2.7", "--images=skip"}
		if strings.HasSuffix(w.Name(), "/named") {
			args = append(args, "--release", w.id)
		}
		w.byID("deploy", args...).is("healthy")
		w.scale(2)
		deploy(idle, "--images=skip").is("healthy").says("the file brings back localhost:1/api:2.6", "someone has scaled group \"app\" to 2")
	})
}

func TestARollbackStartsWhatWasScaledToZeroAndLeavesAnotherJobsStop(t *testing.T) {
	w := kindOfRun{named{current(t)}, true}
	b := w.of("b", job{})
	w.release("1", b).is("healthy")
	w.release("2", b).is("healthy")
	w.do("stop", "--job-id", w.id+"-b").is("done")
	scale := func(count int) {
		_, _, err := w.agent.API.Jobs().Scale(w.id+"-a", "app", &count, "", false, nil, nil)
		check(t, err)
	}
	scale(0)
	w.rollsBackTo("1")
	equal(t, "the count, and the other job's being stopped", fmt.Sprint(*w.job("a").TaskGroups[0].Count, *w.job("b").Stop), "1 true")
	scale(2)
	w.do("rollback", "--preserve-counts=false").is("healthy").changed(true)
	equal(t, "the count", *w.job("a").TaskGroups[0].Count, 1)
}

func TestARotatedSecretDoesNotLetTheBadCodeBackIn(t *testing.T) {
	w := kindOfRun{named{current(t)}, false}
	w.write("m.yml", "version: 1\njobs:\n  a: {file: a.hcl, secrets: KEY}\n")
	push := func(run int, code, secret string) *outcome {
		w.inRun(run)
		w.of("a", job{Task: env(code)})
		w.env["DEPLOY_SECRET_KEY"] = secret
		return w.perform("deploy", "--manifest=m.yml")
	}
	push(1, "1", "secret-one").is("healthy")
	push(2, "2", "secret-one").is("healthy")
	w.rollsBackTo("1")
	push(3, "2", "secret-two").is("rejected/rolled-back-spec")
}

func TestARollbackBringsBackTheLastTuningOfASpecThatWasDeployedTwice(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(memory int, code string) { w.perform("deploy", w.of("a", sized(memory, code))).is("healthy") }
		deploy(16, "1")
		w.edit("a", func(task *api.Task) { task.Env["EDITED"] = "by hand" })
		deploy(16, "1")
		w.edit("a", func(task *api.Task) { task.Resources.MemoryMB = new(111) })
		w.perform("deploy", "a.hcl").is("healthy").changed(false)
		deploy(32, "2")
		w.perform("rollback", "a.hcl").is("healthy")
		equal(w.T, "the memory", *w.job("a").TaskGroups[0].Tasks[0].Resources.MemoryMB, 111)
	})
}

func TestAForcedRolloutDoesNotLetAnEditOfMemoryBackIn(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		deploy := func(run, memory int) *outcome {
			w.inRun(run)
			return w.perform("deploy", w.of("a", sized(memory, "1")))
		}
		deploy(1, 16).is("healthy")
		deploy(2, 24).is("healthy")
		w.perform("deploy", "--job-id="+w.id+"-a", "--force").is("healthy")
		w.perform("rollback", "a.hcl").is("healthy").says("memory = 16")
		deploy(3, 24).is("rejected/rolled-back-spec")
	})
}

func TestTheSizesOfADeployThatWasTakenBackAreNotThoseOfWhatHasReturned(t *testing.T) {
	withJobsAndBothKindsOfRun(t, func(w kindOfRun) {
		crashing := sized(24, "2")
		crashing.Mock = mockCrash
		w.perform("deploy", w.of("a", sized(16, "1"))).is("healthy")
		w.perform("deploy", "--rollback", w.of("a", crashing)).is("failed/task-failed")
		w.perform("deploy", "--job-id="+w.id+"-a", "--force").is("healthy")
		w.perform("deploy", w.of("a", sized(24, "3"))).is("healthy")
		w.perform("rollback", "--job-id="+w.id+"-a").is("healthy")
		equal(w.T, "the memory", *w.job("a").TaskGroups[0].Tasks[0].Resources.MemoryMB, 16)
	})
}
