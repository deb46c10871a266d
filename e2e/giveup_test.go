package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// bothVersions runs a test on the newest Nomad, and on one whose system jobs have no deployment.
func bothVersions(t *testing.T, test func(w *world)) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older} {
		t.Run(version, func(t *testing.T) { test(online(t, nomadtest.Options{Version: version})) })
	}
}

// onTwoNodes is bothVersions with a cluster of the test's own.
func onTwoNodes(t *testing.T, test func(w *world, clients []*nomadtest.Agent)) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older} {
		t.Run(version, func(t *testing.T) {
			w := offline(t)
			server := ownAgent(t, nomadtest.Options{Version: version, Name: "server", Servers: 1, Config: quickHeartbeats})
			var clients []*nomadtest.Agent
			for _, name := range []string{"node-1", "node-2"} {
				clients = append(clients, ownAgent(t, nomadtest.Options{Version: version, Name: name, Client: true, Join: []*nomadtest.Agent{server}}))
			}
			test(w.on(server), clients)
		})
	}
}

const (
	twoQuickRestarts = "attempts = 2\ndelay = \"500ms\"\ninterval = \"1h\"\nmode = \"fail\""
	alwaysReplaced   = "delay = \"5s\"\ndelay_function = \"constant\"\nunlimited = true"
	// patiently is long enough that a crash at the start is seen on a busy machine.
	patiently = "min_healthy_time = \"4s\"\n"
)

// failsAtFirst is a script that crashes a number of times, and then runs.
func (w *world) failsAtFirst(times int) string {
	return fmt.Sprintf(`echo >> %[1]s; [ $(wc -l < %[1]s) -gt %d ] || exit 1; %s`, w.path("tries"), times, sleep)
}

func TestTheJobsOwnRetriesAreAwaited(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		crashes int
		restart string
	}{
		"the fifth try":         {4, "attempts = 10\ndelay = \"500ms\"\ninterval = \"1h\""},
		"the first replacement": {3, twoQuickRestarts},
	} {
		t.Run(name, func(t *testing.T) {
			bothVersions(t, func(w *world) {
				j := job{Script: w.failsAtFirst(c.crashes), Restart: c.restart, Reschedule: alwaysReplaced, Update: patiently + "auto_revert = true"}
				w.recorded(name).deploy(j).is("healthy").warns(result.CodeRecovered).at(0)
			})
		})
	}
}

func TestGivingUpByTheJobsOwnPolicy(t *testing.T) {
	t.Parallel()
	const deadline = "min_healthy_time = \"1s\"\nhealthy_deadline = \"10s\"\nprogress_deadline = \"10m\"\n"
	forever := `run_for = "1h"`
	for name, c := range map[string]struct {
		job  job
		want string
		says []string
	}{
		"the replacement fails too": {
			job{Mock: mockCrash, Restart: twoQuickRestarts, Reschedule: alwaysReplaced, Update: patiently},
			"failed/task-failed", []string{"its replacement has failed too", "marked failed", "Now: 0 of 1 running"}},
		"a bad config": {
			job{Mock: `run_fro = "1h"`, Reschedule: alwaysReplaced}, "failed/task-failed", []string{"the job itself is wrong", "run_fro"}},
		"a template that does not parse": {
			job{Task: template("{{ nosuchfunc }}"), Reschedule: alwaysReplaced}, "failed/task-failed", []string{"the job itself is wrong"}},
		"a restart that comes too late": {
			job{Mock: mockCrash, Restart: "attempts = 1\ndelay = \"20m\"\ninterval = \"1h\"", Reschedule: alwaysReplaced},
			"failed/task-failed", []string{"the next restart comes after"}},
		"a replacement that comes too late": {
			job{Mock: mockCrash, Update: patiently, Reschedule: "delay = \"30m\"\ndelay_function = \"constant\"\nunlimited = true"},
			"failed/task-failed", []string{"the replacement comes after"}},
		"a template waits": {
			job{Task: template(`{{ with nomadVar "no/such" }}{{ .x }}{{ end }}`), Update: deadline, Reschedule: alwaysReplaced},
			"failed/unhealthy", []string{"healthy_deadline", "no/such"}},
		"a prestart task hangs": {
			job{Group: mockTask("init", forever, lifecycle("prestart", false)), Update: deadline, Reschedule: alwaysReplaced},
			"failed/unhealthy", []string{`The prestart task "init" has not ended`}},
		"a poststart task fails late": {
			job{Group: mockTask("smoke", "run_for = \"6s\"\nexit_code = 1", lifecycle("poststart", false))},
			"failed/task-failed", []string{`Task "smoke" exited 1`}},
		"a poststart task never ends": {
			job{Group: mockTask("smoke", forever, lifecycle("poststart", false)), Update: deadline},
			"healthy", nil},
	} {
		t.Run(name, func(t *testing.T) {
			bothVersions(t, func(w *world) {
				o := w.recorded(name).deploy(c.job).is(c.want).concludes(c.says...)
				if c.want == "healthy" {
					o.warns(result.CodeStillRunning)
				}
			})
		})
	}
}

func TestFailingCheckIsNamedEarlyAndRedAtItsDeadline(t *testing.T) {
	w := current(t)
	j := job{Group: w.checked(unavailable), Update: `healthy_deadline = "45s"`, Reschedule: alwaysReplaced}
	p := w.recorded("check").begin(j).until("the database is down")
	equal(t, "the deployment", w.deployment().Status, "running")
	p.wait().is("failed/unhealthy").concludes(`Check "alive"`, "healthy_deadline", "Now: 0 of 1 running, and 1 up but not healthy")
}

func TestAllocationMovesOffTheOneBadNode(t *testing.T) {
	onTwoNodes(t, func(w *world, _ []*nomadtest.Agent) {
		w.setRunFor("node-1", "1h")
		w.setRunFor("node-2", "10ms")
		w.deployOn("node-2", job{Update: "min_healthy_time = \"1s\"\nauto_revert = true"})
		// Only node-2 takes the first allocation, and then node-1 is free for its replacement.
		setEligible := func(eligible bool) {
			_, err := w.agent.API.Nodes().ToggleEligibility(w.node("node-1").ID, eligible, nil)
			check(w.T, err)
		}
		setEligible(false)
		p := w.recorded("moved").begin(job{
			Mock: "run_for = \"${meta.run_for}\"\nexit_code = 1", Restart: twoQuickRestarts, Reschedule: alwaysReplaced,
			Update: patiently + "auto_revert = true",
		}).until("exited 1")
		setEligible(true)
		p.wait().is("healthy").warns(result.CodeRecovered).at(1)
	})
}

func TestWorkerThatExitsZeroByDesign(t *testing.T) {
	bothVersions(t, func(w *world) {
		j := job{Count: "4", Mock: `run_for = "5s"`, Restart: "attempts = 100\ndelay = \"3s\"\ninterval = \"1h\"", Update: `min_healthy_time = "2s"`}
		w.deploy(job{Count: "4", Update: "min_healthy_time = \"1s\"\nmax_parallel = 4"}).is("healthy")
		w.recorded("worker").deploy(j, "--max-failures=0").is("healthy")
		w.deploy(j).is("healthy").changed(false)
	})
}

func TestCrashesThatGoOnAreNeverGreenInSilence(t *testing.T) {
	w := current(t)
	j := job{Count: "4", Mock: "run_for = \"5s\"\nexit_code = 1", Restart: retries, Update: `min_healthy_time = "2s"`}
	w.deploy(job{Count: "4", Update: "min_healthy_time = \"1s\"\nmax_parallel = 4"}).is("healthy")
	w.recorded("rollout").deploy(j, "--max-failures=0").is("failed/task-failed").concludes("exited 1")

	w.id += "-steady"
	j.Count, j.Mock = "1", "run_for = \"8s\"\nexit_code = 1"
	w.deploy(j).is("healthy")
	w.eventually("it has crashed twice", func() bool { return w.allocs()[0].TaskStates["main"].Restarts >= 2 })
	w.recorded("unchanged").deploy(j, "--stable-for=1s").is("healthy").changed(false).warns(result.CodeRecovered).says("has crashed lately")
	w.deploy(j, "--max-failures=0").is("failed/task-failed").changed(false).concludes("keep crashing")
}

func TestOneOfTwoCrashesWithoutADeployment(t *testing.T) {
	bothVersions(t, func(w *world) {
		j := job{
			Count: "2", Script: `[ $NOMAD_ALLOC_INDEX = 0 ] || exit 1; ` + sleep, Reschedule: alwaysReplaced,
			Update: "max_parallel = 0\nmin_healthy_time = \"1s\"\nhealthy_deadline = \"8s\"",
		}
		w.recorded("deadline").deploy(j, "--stable-for=3s").is("failed/task-failed").concludes("exited 1", "healthy_deadline", "Now: 1 of 2 running")
	})
}

func TestTheFatalCauseGetsTheHeadline(t *testing.T) {
	w := current(t)
	side := shellTask("side", w.onlyOnce(sleep), lifecycle("prestart", true)+"\nrestart {\n"+retries+"\n}")
	o := w.recorded("sidecar").deploy(job{Group: side, Script: "sleep 4; exit 7", Update: `min_healthy_time = "1m"`}).is("failed/task-failed")
	equal(t, "the headline", o.Jobs[0].Message, `Task "main" exited 7.`)
}

func TestRedSaysWhatIsServingAndTheWayBack(t *testing.T) {
	bothVersions(t, func(w *world) {
		w.deploy(job{}).is("healthy")
		w.recorded("stopped").deploy(job{Mock: mockCrash, Update: patiently}).is("failed/task-failed").
			concludes("0 of 1 running; version 0 was stopped", "To go back to version 0: nomad-deploy rollback --job-id "+w.id)
	})
}

func TestBatchReports(t *testing.T) {
	w := current(t)
	w.recorded("every run counts").deploy(job{Type: "batch", Mock: mockCrash, Restart: twoQuickRestarts, Reschedule: rescheduled}).
		is("failed/task-failed").concludes("exited 1, 6 times")
	w.deploy(job{ID: w.id + "-slow", Type: "batch", Script: "echo halfway; " + sleep}, "--timeout=12s").
		is("timed-out/timeout").concludes("is still running", "halfway")
}

func TestWhatKeepsADeploymentOpenIsNamed(t *testing.T) {
	w := current(t)
	w.recorded("manual").deploy(job{Update: `health_check = "manual"`}, "--timeout=12s").is("timed-out/timeout").concludes(`health_check is "manual"`)

	w.id += "-consul"
	w.recorded("consul").deploy(job{Group: `service { name = "web" }`}, "--placement-timeout=1s").
		is("failed/unplaceable").concludes("it needs Consul", `provider = "nomad"`).hides("Relax the constraint")
}

func TestCanaryBeyondTheCountThatHasNoRoom(t *testing.T) {
	bothVersions(t, func(w *world) {
		// Each node takes two allocations of the job.
		const twoPerNode = "constraint {\noperator = \"distinct_property\"\nattribute = \"${node.unique.name}\"\nvalue = \"2\"\n}"
		j := job{Job: twoPerNode, Update: "canary = 2\nmin_healthy_time = \"1s\""}
		w.deploy(j).is("healthy")
		j.Task = env("2")
		w.recorded("second canary").deploy(j, "--placement-timeout=2s").is("failed/unplaceable")
	})
}

// singleWriterVolume makes a host volume, and returns a group's claim of it.
func (w *world) singleWriterVolume() string {
	capability := &api.HostVolumeCapability{AccessMode: "single-node-single-writer", AttachmentMode: "file-system"}
	volume := &api.HostVolume{Name: w.id, PluginID: "mkdir", RequestedCapabilities: []*api.HostVolumeCapability{capability}}
	_, _, err := w.agent.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: volume}, nil)
	check(w.T, err)
	return fmt.Sprintf("volume \"data\" {\ntype = \"host\"\nsource = %q\naccess_mode = %q\nattachment_mode = %q\n}",
		w.id, capability.AccessMode, capability.AttachmentMode)
}

func TestVolumeThatKeepsACanaryOutIsNamed(t *testing.T) {
	w := current(t)
	j := job{Group: w.singleWriterVolume(), Update: "canary = 1\nmin_healthy_time = \"1s\""}
	holder := w.deploy(j).is("healthy").Jobs[0].AllocationIDs[0]
	j.Task = env("2")
	w.deploy(j, "--placement-timeout=1s").is("failed/unplaceable").concludes(`the host volume "`+w.id, "allocation "+holder[:8]+" of version 0 holds it")
}

func TestSysbatchEditInPlace(t *testing.T) {
	bothVersions(t, func(w *world) {
		w.deploy(job{Type: "sysbatch"}).is("completed")
		edited := job{Type: "sysbatch", Job: "priority = 60"}
		w.deploy(edited, "--placement-timeout=1s").is("completed").at(1)
		w.deploy(edited, "--placement-timeout=1s").is("completed").changed(false)
		equal(w.T, "the number of runs", len(w.allocs()), 1)
	})
}

func TestPromotionThatAProxyRefuses(t *testing.T) {
	w := current(t)
	j := job{Update: "canary = 1\nmin_healthy_time = \"1s\""}
	w.deploy(j).is("healthy")
	w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.Contains(r.URL.Path, "/promote/") {
			http.Error(rw, "promotions are frozen", http.StatusMethodNotAllowed)
			return
		}
		forward.ServeHTTP(rw, r)
	})
	j.Task = env("2")
	w.deploy(j, "--promote").is("unknown/nomad-error").concludes("promotions are frozen")
}
