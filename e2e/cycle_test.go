package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// byID runs a command on the world's job, with no file.
func (w *world) byID(command string, flags ...string) *outcome {
	w.Helper()
	return w.run(append([]string{command, "--job-id", w.id, "--timeout", "2m"}, flags...)...)
}

func (w *world) liveEnv() string { return w.live().TaskGroups[0].Tasks[0].Env["V"] }

func TestReleaseCycle(t *testing.T) {
	everyVersion(t, func(w *world) {
		version := func(v string) job {
			return job{Count: "2", Task: env(v), Mock: "run_for = \"1h\"\nkill_after = \"1s\"", Update: "canary = 1\nmax_parallel = 2\nmin_healthy_time = \"1s\""}
		}
		w.byID("promote").is("rejected/not-found")
		w.deploy(version("a")).is("healthy")
		w.byID("promote").is("rejected/input").says("no canaries")
		w.byID("rollback").is("rejected/input").says("no version to go back to")

		index := fmt.Sprint(*w.deploy(version("b")).is("awaiting-promotion").Jobs[0].ModifyIndex)
		w.byID("promote", "--check-index=1").is("rejected/check-index")
		w.byID("promote", "--check-index", index).is("healthy").changed(true).at(1)
		equal(w.T, "the number of running allocations", len(w.running()), 2)
		w.run("promote", w.file(version("b"))).is("healthy").changed(false)

		w.byID("rollback", "--to-version=9").is("rejected/input").says("It has 1, 0")
		equal(w.T, "rolled back", w.byID("rollback").is("healthy").at(2).Jobs[0].RolledBack, true)
		equal(w.T, "the live value", w.liveEnv(), "a")
		w.byID("rollback", "--to-version=0").is("healthy").changed(false).at(2)

		w.byID("stop").is("done").changed(true)
		for _, a := range w.allocs() {
			equal(w.T, "an allocation after stop", a.ClientStatus, "complete")
		}
		w.byID("stop").is("done").changed(false)
		w.byID("stop", "--purge").is("done").changed(true)
		w.byID("stop", "--purge").is("done").warns(result.CodeNotFound).wroteNothing()
		w.byID("stop").is("rejected/not-found")
	})
}

func TestPromoteIsRedOnceTheCanaryHasFailed(t *testing.T) {
	for update, want := range map[string]string{"auto_revert = true": "rejected/superseded", "": "failed/deployment-failed"} {
		t.Run(want, func(t *testing.T) {
			w := current(t)
			update = "canary = 1\nmin_healthy_time = \"1s\"\n" + update
			w.deploy(job{Update: update}).is("healthy")
			w.deploy(job{Update: update, Task: env("2")}).is("awaiting-promotion")
			_, _, err := w.agent.API.Deployments().Fail(w.deployment().ID, nil)
			check(t, err)
			w.byID("promote").is(want)
		})
	}
}

func TestRollbackTellsTheTruth(t *testing.T) {
	w := current(t)
	w.deploy(job{Script: "test -e " + w.path("broken") + " && exit 3; " + sleep}).is("healthy")
	w.deploy(job{}).is("healthy")
	w.write("broken", "")
	equal(t, "rolled back", w.byID("rollback").is("failed/task-failed").concludes("exited 3").Jobs[0].RolledBack, false)

	w.id += "-batch"
	w.deploy(job{Type: "batch"}).is("completed")
	w.deploy(job{Type: "batch", Task: env("2")}).is("completed")
	w.byID("rollback", "--to-version=0").is("rejected/input").says("never runs a batch job's old version")
}

func TestImage(t *testing.T) {
	w := current(t)
	file := w.write("job.hcl", fmt.Sprintf(`job %q {
  type = "batch"
  parameterized {}
  group "app" {
    scaling { max = 3 }
    task "web" {
      driver = "docker"
      config { image = "registry.invalid:5000/web:1" }
    }
    task "proxy" {
      driver = "docker"
      config { image = "nginx:1" }
    }
  }
}`, w.id))
	images := func() string {
		tasks := w.live().TaskGroups[0].Tasks
		return fmt.Sprint(tasks[0].Config["image"], " ", tasks[1].Config["image"])
	}
	const skip = "--images=skip"
	caddy := "caddy@sha256:" + strings.Repeat("ab", 32)
	w.byID("deploy", skip, "--image=nginx:2").is("rejected/not-found")
	w.run("deploy", file, skip, "--image=redis:7").is("rejected/input").says("matches no task", "app/proxy=nginx:1")
	w.run("deploy", file, skip, "--image=nginx:").is("rejected/input").wroteNothing()
	w.run("deploy", file, skip, "--image=nginx:1.0+build").is("rejected/image").says("not a name that Docker takes").wroteNothing()
	w.run("deploy", file, skip, "--image=registry.invalid:5000/web:2").is("registered")
	equal(t, "the images", images(), "registry.invalid:5000/web:2 nginx:1")
	w.byID("plan", skip, "--image=docker.io/library/nginx:2").is("planned").says(`image = "docker.io/library/nginx:2"`)
	w.byID("deploy", skip, "--image=app/proxy="+caddy).is("registered").at(1)
	equal(t, "the images", images(), "registry.invalid:5000/web:2 "+caddy)
	w.byID("deploy", skip, "--image="+caddy).is("registered").changed(false).at(1)
}

// loseFirst lets the first request with a suffix land, and answers it with fault.
func loseFirst(suffix string, fault nomadtest.Fault) nomadtest.Fault {
	var lost atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, suffix) && !lost.Swap(true) {
			nomadtest.Swallow(r, forward)
			fault(w, r, forward)
			return
		}
		forward.ServeHTTP(w, r)
	}
}

func TestDispatch(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{
			Type: "batch", Job: "parameterized {\npayload = \"required\"\nmeta_required = [\"code\"]\n}", Task: `dispatch_payload { file = "in" }`,
			Script: "cat local/in; echo ran >> " + w.path("runs") + "; exit $NOMAD_META_code",
		}).is("registered")
		payload := "--payload=" + w.write("payload", "::error::from the payload")
		w.byID("dispatch", payload).is("rejected/input").says(`requires the meta "code"`)
		w.byID("dispatch", payload, "--meta=cod=0").is("rejected/input").says(`Did you mean "code"?`)
		w.byID("dispatch", "--meta=code=0").is("rejected/input").says("requires a payload")
		w.byID("dispatch", payload, "--meta=code=4").is("failed/task-failed").concludes("exited 4")
		for _, fault := range []nomadtest.Fault{drop, answer(500, "proxy error")} {
			w.through(loseFirst("/dispatch", fault))
			o := w.byID("dispatch", payload, "--meta=code=0").is("completed").changed(true).says("stdout | ::error::from the payload")
			equal(w.T, "the result is the child's", strings.HasPrefix(o.Jobs[0].ID, w.id+"/dispatch-"), true)
		}
		equal(w.T, "the runs", w.read("runs"), "ran\nran\nran\n")
	})
}

func TestDispatchOfAPeriodicJob(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{Type: "batch", Job: `periodic { crons = ["0 0 29 2 *"] }`, Script: "sleep 1; echo ran | tee -a " + w.path("runs")}).is("scheduled")
		w.byID("dispatch", "--meta=a=b").is("rejected/input")
		w.byID("dispatch", "--follow-logs=false").is("completed").concludes("stdout of task")
		w.through(loseFirst("/force", drop))
		w.byID("dispatch").is("completed")
		equal(w.T, "the runs", w.read("runs"), "ran\nran\n")
	})
}

func TestDispatchSaysWhatItWillNotRun(t *testing.T) {
	w := current(t)
	j := job{Type: "batch", Job: "parameterized {}", Script: "true"}
	w.deploy(j).is("registered")
	w.run("dispatch", w.file(j)).is("completed").hides(string(result.CodeFileDiffers))
	j.Task = env("2")
	w.run("dispatch", w.file(j)).is("completed").warns(result.CodeFileDiffers)

	disabled := job{ID: w.id + "-disabled", Type: "batch", Job: "periodic {\ncrons = [\"@daily\"]\nenabled = false\n}"}
	w.deploy(disabled).is("registered")
	w.run("dispatch", w.file(disabled)).is("rejected/input").says("schedule disabled")
}

func TestPurgeWaitsForTheScheduler(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{}))
	w.pauseScheduler(true)
	w.deploy(job{}, "--wait=false").is("registered")
	w.run("stop", "--job-id", w.id, "--purge", "--timeout=2s").is("timed-out/timeout").changed(true).concludes("perhaps not purged")
	equal(t, "the job is there, and stopped", w.live() != nil && *w.live().Stop, true)

	p := w.start("stop", "--job-id", w.id, "--purge", "--wait=false").until("waiting for the scheduler")
	w.pauseScheduler(false)
	p.wait().is("done").changed(true)
	equal(t, "the job is gone", w.live() == nil, true)
}

func TestPurgeDoesNotWaitForADelayedReschedule(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{Type: "batch", Mock: mockCrash, Reschedule: "attempts = 1\ndelay = \"1h\"\ninterval = \"24h\""}, "--wait=false").is("registered")
		w.eventually("a reschedule is due", func() bool { return len(w.allocs()) > 0 && w.allocs()[0].FollowupEvalID != "" })
		w.byID("stop", "--purge").is("done")
		equal(w.T, "the job is gone", w.live() == nil, true)
	})
}
