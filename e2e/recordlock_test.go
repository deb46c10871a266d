package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// These tests are about runs that meet at one name's lock.

// freeLock does at once what Nomad does 35 s after a lock was last renewed.
func (w named) freeLock() {
	w.Helper()
	lock, _, err := w.agent.API.Variables().Read("nomad-deploy/"+w.id+"/~/lock", nil)
	check(w.T, err)
	if lock.Lock != nil {
		lock.Items = nil
		must(w.agent.API.Raw().Write("/v1/var/"+lock.Path+"?lock-release", lock, nil, nil))(w.T)
	}
}

// parent writes a job that starts nothing, to a file of its own.
func (w named) parent(value string) string {
	return w.file(job{ID: w.id + "-a", Type: "batch", Job: "parameterized {}", Task: env(value)})
}

// holdLock starts a run that has the lock until the function is called.
func (w named) holdLock() (letGo func()) {
	w.gatedMigration("true")
	holder := w.start("deploy", "--release", w.id, "migrate.hcl").until("registered version 0")
	return func() {
		w.write("gate", "")
		holder.wait().is("completed")
	}
}

func (w named) queueUp(value string) *process {
	return w.start("deploy", "--release", w.id, "--timeout=2m", w.parent(value)).until("waiting for another run")
}

func TestRunsGetANamesLockInTheOrderOfTheirArrival(t *testing.T) {
	w := withName(t)
	letGo := w.holdLock()
	var waiters []*process
	for i := range 4 {
		waiters = append(waiters, w.queueUp(fmt.Sprint(i)))
	}
	letGo()
	// The lock may be free now, and this run must not jump the queue.
	waiters = append(waiters, w.start("deploy", "--release", w.id, w.parent("last")))
	for i, waiter := range waiters {
		waiter.wait().is("registered").isRelease(i + 2)
	}
	equal(t, "the job", w.valueOf("a"), "last")
	equal(t, "the number of tickets", len(w.variablesUnder("default", "~/queue/")), 0)
}

func TestAWaiterThatFallsSilentIsPassedAndNeverComesLast(t *testing.T) {
	w := withName(t)
	letGo := w.holdLock()
	killed, frozen := w.queueUp("killed"), w.queueUp("frozen")
	killed.kill()
	check(t, frozen.cmd.Process.Signal(syscall.SIGSTOP))
	last := w.queueUp("last")
	letGo()
	last.wait().is("registered")
	check(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	frozen.wait().is("superseded/older-run").changed(false).says("a run that came later has gone ahead")
	equal(t, "the job", w.valueOf("a"), "last")
}

func TestARunThatHasLostItsLockDoesNotTidy(t *testing.T) {
	w := withName(t)
	var isCutOff atomic.Bool
	returns := make(chan struct{})
	w.through(func(reply http.ResponseWriter, r *http.Request, forward http.Handler) {
		// The head is saved, and this is the list from which the run would delete.
		if r.URL.Query().Get("prefix") == "nomad-deploy/"+w.id+"/~/" {
			isCutOff.Store(true)
		}
		if isCutOff.Load() {
			select {
			case <-returns:
			case <-t.Context().Done():
				nomadtest.Drop()
			}
		}
		forward.ServeHTTP(reply, r)
	})
	first := w.start("deploy", "--release", w.id, w.parent("1"))
	w.eventually("the first run is cut off", isCutOff.Load)
	w.freeLock()

	w.env["NOMAD_ADDR"] = w.agent.Address
	w.do("deploy", w.parent("2")).is("registered").isRelease(2)
	close(returns)
	first.wait().is("registered").isRelease(1)
	w.do("deploy", w.parent("3")).is("registered").isRelease(3)
	equal(t, "the findings", fmt.Sprint(w.do("rollback").is("registered").Findings), "[]")
	equal(t, "the job", w.valueOf("a"), "2")
}
