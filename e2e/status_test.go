package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestStatusIsRedAfterAFailedProbe(t *testing.T) {
	bothKindsOfRun(t, func(w *world, deploy func(job, ...string) *outcome, do func(string, ...string) *outcome) {
		deploy(w.shop("1", allAtOnce), expects("2"), "--verify-timeout=1s").is("failed/verify-failed")
		do("status").is("failed/verify-failed").says("has not passed the checks", "Now: ")
		deploy(w.shop("1", allAtOnce), expects("1")).is("healthy")
		do("status").is("healthy")
	})
}

func TestStatusIsRedForAJobThatWasScaledToZero(t *testing.T) {
	w := current(t)
	w.deploy(job{}).is("healthy")
	w.scale(0)
	w.byID("status").is("failed/stopped").concludes(`scaled group "app" to 0`)
	w.deploy(job{Count: "0", Task: env("idle")}).is("healthy")
	w.byID("status").is("healthy")
}

func TestStatusIsRedIfTheLastLaunchHasFailed(t *testing.T) {
	w := current(t)
	w.deploy(job{Type: "batch", Job: `periodic { crons = ["0 0 29 2 *"] }`, Script: "test -e " + w.path("mended") + " || { " + crash + "; }"}).is("scheduled")
	w.byID("status").is("healthy")
	w.byID("dispatch").is("failed/task-failed")
	w.byID("status").is("failed/task-failed").concludes("Its last launch", "DATABASE_URL is not set")
	w.write("mended", "")
	// A child is named after the second of its launch.
	time.Sleep(time.Second)
	w.byID("dispatch").is("completed")
	w.byID("status").is("healthy")
}

func TestStatusSaysHowFarWorkHasGot(t *testing.T) {
	w := withName(t)
	manifest := w.write("m.yml", fmt.Sprintf("version: 1\nname: %s\njobs:\n  migrate: {file: %s}\n  web: {file: %s, needs: migrate}\n", w.id,
		w.of("migrate", job{Type: "batch", Script: "echo migrating; until test -e " + w.path("go") + "; do sleep 0.2; done"}),
		w.of("web", job{Update: `min_healthy_time = "1m"`})))
	p := w.start("deploy", "--manifest", manifest).until("| migrating")
	w.do("status").is("healthy").says("still under way", "has yet to deploy it")
	w.write("go", "")
	p.until("0/1 healthy, 1 running")
	w.do("status").is("healthy").says("still under way: app 0/1 healthy")
	p.kill()
}

func TestAScalingDoesNotMakeGoodWhatHasFailedItsChecks(t *testing.T) {
	w := current(t)
	w.deploy(w.shop("1", allAtOnce), expects("1")).is("healthy")
	w.deploy(w.shop("2", allAtOnce), expects("other"), "--verify-timeout=1s").is("failed/verify-failed")
	w.scale(3)
	w.byID("deploy").is("healthy")
	w.byID("status").is("unknown/verify-inconclusive").concludes("was scaled or tuned before it had passed its checks")
	w.deploy(w.shop("3", allAtOnce), expects("3")).is("healthy")
	w.byID("rollback").is("rejected/input").says("may have passed them since, or have failed them", "set to-version")
}
