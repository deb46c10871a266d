package e2e

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

// These tests have jobs that were stopped or scaled at some time before a rollback.

func TestAFailedRollbackDoesNotLandOnAnOldStopOrCount(t *testing.T) {
	bothVersions(t, func(w *world) {
		release := func(name string) job {
			j := releaseOf(name)
			j.Update += "\nauto_revert = true"
			j.Script = "test -e " + w.path(w.id+name) + " && exit 3; " + sleep
			return j
		}
		failsBackToB := func(count int) {
			w.write(w.id+"a", "")
			w.byID("rollback").is("failed/task-failed").concludes("is running again")
			equal(w.T, "the live release", w.liveEnv(), "b")
			equal(w.T, "the allocations that run", len(w.running()), count)
		}
		w.deploy(release("a")).is("healthy")
		w.byID("stop").is("done")
		w.deploy(release("b")).is("healthy")
		failsBackToB(1)

		w.id += "-scaled"
		w.deploy(release("a")).is("healthy")
		w.deploy(release("b")).is("healthy")
		w.scale(3)
		w.byID("deploy").is("healthy")
		failsBackToB(3)
		w.byID("rollback").is("failed/task-failed")
		equal(w.T, "the count after a second try", w.liveCount(), 3)
	})
}

func TestRollbackDoesNotBringBackAScalingToZero(t *testing.T) {
	bothVersions(t, func(w *world) {
		w.deploy(releaseOf("a")).is("healthy")
		w.scale(0)
		w.byID("deploy").is("healthy")
		w.deploy(releaseOf("b")).is("healthy")
		for _, changes := range []bool{true, false} {
			w.byID("rollback").is("healthy").changed(changes)
			equal(w.T, "the live release", w.liveEnv(), "a")
			equal(w.T, "the allocations that run", len(w.running()), 1)
		}
	})
}

func TestRollbackRestoresACountThatWasScaledBackToTheFiles(t *testing.T) {
	w := current(t)
	w.deploy(releaseOf("a")).is("healthy")
	for _, count := range []int{2, 1} {
		w.scale(count)
		w.byID("deploy").is("healthy")
	}
	raised := releaseOf("b")
	raised.Count = "3"
	w.deploy(raised).is("healthy")
	w.byID("rollback").is("healthy")
	equal(t, "the count", w.liveCount(), 1)
}

func TestAJobThatIsStartedByItsIDScalesAgain(t *testing.T) {
	bothVersions(t, func(w *world) {
		for _, name := range []string{"a", "b"} {
			j := releaseOf(name)
			j.Group = scalingBlock
			w.deploy(j).is("healthy")
		}
		w.byID("stop").is("done")
		w.byID("deploy").is("healthy")
		policies, _, err := w.agent.API.Scaling().ListPolicies(&api.QueryOptions{Params: map[string]string{"job": w.id}})
		check(w.T, err)
		equal(w.T, "the policies", len(policies), 1)
		equal(w.T, "the policy is enabled", policies[0].Enabled, true)
		w.byID("rollback").is("healthy").changed(true)
		equal(w.T, "the live release", w.liveEnv(), "a")
	})
}

func TestANamedRollbackStartsWhatWasStoppedUnlessItHasOtherWork(t *testing.T) {
	w := withName(t)
	deploy := func(value string) {
		w.do("deploy", w.of("web", job{Task: env(value)}), w.of("worker", job{})).is("healthy")
	}
	isWorkerStopped := func() bool { return *w.liveJob(w.id + "-worker").Stop }
	deploy("1")
	_, _, err := w.agent.API.Jobs().Deregister(w.id+"-worker", false, nil)
	check(t, err)
	w.do("rollback").is("healthy")
	equal(t, "the worker's being stopped after a stop by hand", isWorkerStopped(), false)

	deploy("2")
	w.do("stop").is("done")
	w.do("rollback").is("healthy").says("rolling back to release 2")
	equal(t, "the worker's being stopped after a stop of all", isWorkerStopped(), false)

	deploy("3")
	w.do("stop", "--job-id", w.id+"-worker").is("done")
	w.do("rollback").is("healthy").says("it stays stopped")
	equal(t, "the worker's being stopped after a stop of it alone", isWorkerStopped(), true)
}
