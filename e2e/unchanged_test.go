package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func TestUnchangedUnderAnotherToken(t *testing.T) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older, nomadtest.Oldest} {
		t.Run(version, func(t *testing.T) {
			w := online(t, nomadtest.Options{Version: version, ACL: true})
			deploy := func(j job) *outcome { return w.deploy(j, "--token", w.token(capabilities("submit-job", "read-job"))) }
			// The server adds defaults, identities and constraints to all of these.
			service := job{Group: w.checked(func(http.ResponseWriter, *http.Request) {}) + "\nscaling { max = 3 }", Task: template("a")}
			deploy(service).is("healthy")
			proxy := w.through(nil)
			deploy(service).is("healthy").changed(false).at(0)
			for _, r := range proxy.Requests() {
				if r.Method != http.MethodGet && !strings.HasSuffix(r.Path, "/plan") {
					t.Errorf("an unchanged job led to %s %s", r.Method, r.Path)
				}
			}
			for _, kind := range []string{"batch", "sysbatch"} {
				batch := job{ID: w.id + kind, Type: kind}
				deploy(batch).is("completed")
				deploy(batch).is("completed").changed(false)
				equal(t, "the number of runs", len(w.allocsOf(batch.ID)), 1)
			}
		})
	}
}

func TestUnchangedButFailedIsTriedAgain(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string][2]string{"service": {sleep, "healthy"}, "system": {sleep, "healthy"}, "batch": {"true", "completed"}, "sysbatch": {"true", "completed"}} {
		t.Run(kind, func(t *testing.T) {
			everyVersion(t, func(w *world) {
				j := job{Type: kind, Script: "[ -e " + w.path("fixed") + " ] || exit 1; " + c[0]}
				w.deploy(j, "--stable-for=3s").is("failed/task-failed")
				// Nomad itself may be replacing a system job's allocation, which is then waited for.
				if again := w.deploy(j, "--stable-for=3s").is("failed/task-failed"); kind != "system" {
					again.changed(true).at(1)
				}
				w.write("fixed", "")
				version := *w.deploy(j, "--stable-for=3s").is(c[1]).Jobs[0].Version
				w.deploy(j, "--stable-for=3s").is(c[1]).changed(false).at(version)
			})
		})
	}
}

func TestUnchangedButCrashedSinceIsNotGreen(t *testing.T) {
	everyVersion(t, func(w *world) {
		j := job{Script: "while [ -e " + w.path(w.write("alive", "")) + " ]; do sleep 0.2; done; exit 1"}
		w.deploy(j).is("healthy")
		check(w.T, os.Remove(w.path("alive")))
		w.eventually("the task has died", func() bool { return len(w.running()) == 0 })
		equal(w.T, "the old deployment", w.deployment().Status, "successful")
		w.recorded("tried again").deploy(j).is("failed/task-failed").at(1)
	})
}

func TestUnchangedButFailingItsCheckIsNotGreen(t *testing.T) {
	w := current(t)
	var failures atomic.Int32
	failures.Store(-1)
	j := job{Group: w.checked(func(rw http.ResponseWriter, r *http.Request) {
		if failures.Load() >= 0 {
			failures.Add(1)
			unavailable(rw, r)
		}
	})}
	w.deploy(j).is("healthy")
	w.recorded("passing check").deploy(j).is("healthy").changed(false)
	failures.Store(0)
	w.eventually("the check has failed", func() bool { return failures.Load() > 1 })
	w.recorded("failing check").deploy(j, "--timeout=10s").
		is("timed-out/timeout").says("trying it again").concludes("the database is down")
}

func TestUnchangedJoinsTheRunningDeployment(t *testing.T) {
	everyVersion(t, func(w *world) {
		j := job{Update: `min_healthy_time = "4s"`}
		w.deploy(j, "--wait=false").is("registered")
		w.recorded("joined").deploy(j).is("healthy").changed(false).at(0)
	})
}

func TestForce(t *testing.T) {
	everyVersion(t, func(w *world) {
		alloc := func(o *outcome) string { return o.is("healthy").Jobs[0].AllocationIDs[0] }
		first := alloc(w.deploy(job{}))
		forced := alloc(w.deploy(job{}, "--force").changed(true).at(1))
		equal(w.T, "force kept the allocation", forced == first, false)
		equal(w.T, "the allocation after an ordinary deploy", alloc(w.deploy(job{}).changed(false).at(1)), forced)
		equal(w.T, "the allocation after an in-place update", alloc(w.deploy(job{Job: "priority = 60"}).at(2)), forced)
	})
}

func TestStoppedJobIsStartedAgain(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{}).is("healthy")
		_, _, err := w.agent.API.Jobs().Deregister(w.id, false, nil)
		check(w.T, err)
		w.recorded("started").deploy(job{}).is("healthy").changed(true).at(2)
	})
}
