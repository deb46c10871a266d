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

const (
	noDeployment = "max_parallel = 0"
	mockCrash    = "run_for = \"10ms\"\nexit_code = 1"
	onPlan9      = "constraint {\nattribute = \"${attr.kernel.name}\"\nvalue = \"plan9\"\n}"
	rescheduled  = "attempts = 1\ninterval = \"1h\"\ndelay = \"5s\"\ndelay_function = \"constant\"\nunlimited = false"
)

func lifecycle(hook string, sidecar bool) string {
	return fmt.Sprintf("lifecycle {\nhook = %q\nsidecar = %t\n}", hook, sidecar)
}

func template(data string) string {
	return fmt.Sprintf("template {\ndestination = \"local/t\"\ndata = %q\n}", data)
}

// TestFirstDeploys has the situations that need only one deploy.
func TestFirstDeploys(t *testing.T) {
	t.Parallel()
	soon, forever := []string{"--placement-timeout", "1s"}, `run_for = "1h"`
	twice := []string{"--max-failures=2"}
	for name, c := range map[string]struct {
		job   job
		flags []string
		want  string
		says  []string
	}{
		"batch succeeds":    {job{Type: "batch", Count: "3"}, nil, "completed", []string{"3 allocations"}},
		"batch fails":       {job{Type: "batch", Script: crash}, nil, "failed/task-failed", []string{`Task "main" exited 1`, "stderr:", "panic: DATABASE_URL is not set", "alloc logs -stderr"}},
		"batch fails twice": {job{Type: "batch", Mock: mockCrash, Reschedule: rescheduled}, []string{"--max-failures=0"}, "failed/task-failed", []string{"1 more allocation", "No retries are left"}},
		"batch with sidecar": {
			job{Type: "batch", Script: "sleep 1", Group: shellTask("side", sleep, lifecycle("prestart", true))}, nil, "completed", nil},
		"batch poststop fails": {
			job{Type: "batch", Group: mockTask("after", mockCrash, lifecycle("poststop", false))}, nil, "failed/task-failed", []string{`Task "after" exited 1`}},
		"batch with leader":     {job{Type: "batch", Task: "leader = true", Mock: `run_for = "2s"`, Group: shellTask("follower", sleep, "")}, nil, "completed", nil},
		"sysbatch succeeds":     {job{Type: "sysbatch"}, nil, "completed", nil},
		"sysbatch fails":        {job{Type: "sysbatch", Mock: mockCrash}, nil, "failed/task-failed", []string{"exited 1"}},
		"sysbatch fits no node": {job{Type: "sysbatch", Job: onPlan9}, soon, "failed/unplaceable", []string{"plan9"}},

		"system runs":          {job{Type: "system"}, []string{"--stable-for=2s"}, "healthy", []string{"1 allocation"}},
		"system crashes":       {job{Type: "system", Mock: mockCrash}, nil, "failed/task-failed", []string{"exited 1"}},
		"system constraint":    {job{Type: "system", Job: onPlan9}, soon, "failed/unplaceable", []string{"${attr.kernel.name} = plan9"}},
		"system memory":        {job{Type: "system", Resources: "memory = 999999"}, soon, "failed/unplaceable", []string{"memory is exhausted"}},
		"system datacenter":    {job{Type: "system", Job: `datacenters = ["mars"]`}, soon, "failed/unplaceable", []string{`datacenter "mars"`}},
		"service constraint":   {job{Job: onPlan9}, soon, "failed/unplaceable", []string{"plan9", "Relax the constraint"}},
		"service memory":       {job{Resources: "memory = 999999"}, soon, "failed/unplaceable", []string{"memory is exhausted on 1 node (it asks for 999999 MB)"}},
		"service datacenter":   {job{Job: `datacenters = ["mars"]`}, soon, "failed/unplaceable", []string{`datacenter "mars"`}},
		"service driver":       {job{Group: `task "t" { driver = "nosuch" }`}, soon, "failed/unplaceable", []string{`"nosuch"`, "driver"}},
		"service half placed":  {job{Count: "2", Job: "constraint { distinct_hosts = true }"}, soon, "failed/unplaceable", []string{"distinct_hosts"}},
		"plan does not fit":    {job{Job: onPlan9}, []string{"--placement-timeout=0"}, "rejected/unplaceable", []string{"plan9"}},
		"system plan is empty": {job{Type: "system", Job: `datacenters = ["mars"]`}, []string{"--placement-timeout=0"}, "rejected/unplaceable", []string{"mars"}},

		"count 0":          {job{Count: "0"}, nil, "healthy", []string{"count of 0"}},
		"service exits 0":  {job{Mock: `run_for = "10ms"`}, nil, "failed/task-failed", []string{"exited 0, though it should keep running", "foreground"}},
		"killed by signal": {job{Script: "kill -SEGV $$"}, nil, "failed/task-failed", []string{"signal 11 (SIGSEGV)"}},
		"crash loop":       {job{Script: crash, Restart: retries}, twice, "failed/task-failed", []string{"exited 1, ", "times", "DATABASE_URL", "max-failures is 2", "marked failed"}},
		"never give up": {
			job{Mock: mockCrash, Restart: retries, Update: quickly}, []string{"--max-failures=never"}, "failed/task-failed", []string{"Nomad failed the deployment"}},
		"dies after its deployment": {job{Mock: "run_for = \"5s\"\nexit_code = 1"}, []string{"--stable-for=20s"}, "failed/task-failed", []string{"exited 1"}},
		"no deployment, runs":       {job{Update: noDeployment}, nil, "healthy", nil},
		"no deployment, dies late":  {job{Update: noDeployment, Mock: "run_for = \"3s\"\nexit_code = 1"}, nil, "failed/task-failed", []string{"will not replace"}},
		"no deployment, loops":      {job{Update: noDeployment, Mock: "run_for = \"1s\"\nexit_code = 1", Restart: retries}, twice, "failed/task-failed", []string{"No deployment is under way"}},
		"lifecycle tasks": {job{Group: mockTask("before", `run_for = "10ms"`, lifecycle("prestart", false)) + mockTask("side", forever, lifecycle("prestart", true)) +
			mockTask("then", `run_for = "10ms"`, lifecycle("poststart", false)) + mockTask("after", `run_for = "10ms"`, lifecycle("poststop", false))}, nil, "healthy", nil},
		"prestart fails": {job{Group: mockTask("before", mockCrash, lifecycle("prestart", false))}, nil, "failed/task-failed", []string{`Task "before" exited 1.`}},
		"sidecar fails":  {job{Group: mockTask("side", mockCrash, lifecycle("poststart", true))}, nil, "failed/task-failed", []string{`Task "side" exited 1`}},
		"second group fails": {
			job{Job: "group \"other\" {\n" + mockTask("t", mockCrash, "restart {\n"+retries+"\n}") + "}"}, twice, "failed/task-failed", []string{`group "other"`}},

		"template is broken": {job{Task: template("{{ nosuchfunc }}")}, nil, "failed/task-failed", []string{"could not render a template", "nosuchfunc"}},
		"template waits":     {job{Task: template(`{{ with nomadVar "no/such" }}{{ .x }}{{ end }}`), Update: quickly}, nil, "failed/unhealthy", []string{"waits for", "no/such"}},
		"binary is missing": {
			job{Group: "task \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"/no/such/bin\" }\n}"}, nil, "failed/task-failed", []string{"could not start", "/no/such/bin"}},
		"config has a typo": {job{Mock: `run_fro = "1h"`}, nil, "failed/task-failed", []string{"its driver refuses", "run_fro"}},
		"logs are off":      {job{Type: "batch", Script: crash}, []string{"--log-lines=0"}, "failed/task-failed", []string{"log-lines is 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			everyVersion(t, func(w *world) {
				// A rejected job is never judged, so it has nothing to record.
				if !strings.HasPrefix(c.want, "rejected") {
					w = w.recorded(name)
				}
				w.deploy(c.job, c.flags...).is(c.want).concludes(c.says...)
			})
		})
	}
}

func TestFirstFailureIsPrintedWhenItHappens(t *testing.T) {
	w := current(t)
	p := w.begin(job{Script: crash, Restart: "attempts = 5\ndelay = \"1m\"\ninterval = \"1h\""}).until("DATABASE_URL")
	equal(t, "the deployment", w.deployment().Status, "running")
	_, _, err := w.agent.API.Jobs().Deregister(w.id, false, nil)
	check(t, err)
	p.wait().is("superseded/stopped")
}

func TestIdenticalFailuresAreOneParagraph(t *testing.T) {
	o := current(t).deploy(job{Type: "batch", Count: "25", Mock: mockCrash}).is("failed/task-failed").concludes("and 24 more allocations")
	equal(t, "the number of paragraphs", strings.Count(o.log, "events:"), 1)
}

func TestArtifactFailsOnTheClient(t *testing.T) {
	everyVersion(t, func(w *world) {
		source := strings.Replace(w.files().URL, "://", "://user:passw0rd@", 1) + "/gone.tar.gz?signature=s3cr3tvalue"
		w.deploy(job{Task: artifact(source)}, "--artifacts=skip").is("failed/task-failed").
			concludes("could not get its artifact", "gone.tar.gz", "404").hides("passw0rd", "s3cr3tvalue")
	})
}

// checked returns a group's service whose check is answered by handler.
func (w *world) checked(handler http.HandlerFunc) string {
	address := w.files().Handle("health", handler)
	port := strings.TrimSuffix(address[strings.LastIndex(address, ":")+1:], "/health")
	return fmt.Sprintf(`network {
  port "http" { static = %s }
}
service {
  name = %q
  provider = "nomad"
  port = "http"
  check {
    name = "alive"
    type = "http"
    path = "/health"
    interval = "1s"
    timeout = "1s"
  }
}`, port, w.id)
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "the database is down", http.StatusServiceUnavailable)
}

func TestFailingCheck(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{}).is("healthy")
		// The revert stops the allocation, and its checks go with it.
		w.recorded("reverted").deploy(job{Group: w.checked(unavailable), Update: quickly + "auto_revert = true"}).
			is("failed/unhealthy").concludes(`Check "alive"`, "status 503", "the database is down", "Version 0 is running again")
	})
}

func TestFailingCheckWithoutDeployment(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.recorded("timeout").
			deploy(job{Group: w.checked(unavailable), Update: noDeployment}, "--stable-for=3s", "--timeout=12s").
			is("timed-out/timeout").concludes("the database is down")
	})
}

// onlyOnce is a script that fails the first time that it runs.
func (w *world) onlyOnce(then string) string {
	return fmt.Sprintf("[ -e %[1]s ] || { touch %[1]s; exit 1; }; %s", w.path("ran"), then)
}

func TestReplacementThatWorksIsAPass(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string][2]string{"service": {sleep, "healthy"}, "batch": {"true", "completed"}} {
		t.Run(kind, func(t *testing.T) {
			everyVersion(t, func(w *world) {
				o := w.recorded(kind).deploy(job{Type: kind, Script: w.onlyOnce(c[0]), Reschedule: rescheduled}).
					is(c[1]).warns(result.CodeRecovered)
				equal(w.T, "the number of allocations", len(o.Jobs[0].AllocationIDs), 1)
			})
		})
	}
}

func TestReplacementIsAwaitedWithoutDeployment(t *testing.T) {
	w := current(t)
	j := job{Update: noDeployment, Script: w.onlyOnce(sleep), Reschedule: rescheduled}
	w.recorded("replaced").deploy(j, "--stable-for=3s").is("healthy").warns(result.CodeRecovered)
	w.recorded("unchanged").deploy(j, "--stable-for=3s").is("healthy").changed(false)
}

func TestHealthyDeadlineHoldsWithoutDeployment(t *testing.T) {
	waits := template(`{{ with nomadVar "no/such" }}{{ .x }}{{ end }}`)
	current(t).recorded("template waits").deploy(job{Task: waits, Update: quickly + noDeployment}).
		is("failed/unhealthy").concludes("Gave up at the group's healthy_deadline", "no/such")
}

func TestRequestedRestartIsNoFailure(t *testing.T) {
	w := current(t)
	j := job{Script: sleep, Update: noDeployment}
	p := w.recorded("restarted").begin(j, "--max-failures=0").until("1 running")
	check(t, w.agent.API.Allocations().Restart(&api.Allocation{ID: w.running()[0].ID}, "main", nil))
	equal(t, "the number of findings", len(p.wait().is("healthy").Findings), 0)
}

func TestOldDeploymentDoesNotVouch(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{}).is("healthy")
		w.recorded("crash").deploy(job{Update: noDeployment, Mock: mockCrash}).is("failed/task-failed").at(1)
	})
}

func TestUpdateThatCannotBePlaced(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.deploy(job{}).is("healthy")
		w.recorded("memory").
			deploy(job{Resources: "memory = 999999"}, "--preserve-resources=false", "--placement-timeout=1s").
			is("failed/unplaceable")
		equal(w.T, "the deployment", w.deployment().Status, "failed")
	})
}

func TestInPlaceUpdateAndScalingDown(t *testing.T) {
	everyVersion(t, func(w *world) {
		j := job{Script: w.onlyOnce(sleep), Restart: retries}
		before := w.recorded("restarted once").deploy(j, "--stable-for=1s").is("healthy").Jobs[0].AllocationIDs[0]
		// The allocation's earlier failure is not this version's.
		j.Job = "priority = 60"
		o := w.recorded("in place").deploy(j, "--max-failures=0").is("healthy").at(1)
		equal(w.T, "the allocation", o.Jobs[0].AllocationIDs[0], before)
		equal(w.T, "the number of findings", len(o.Findings), 0)
		j.Count = "0"
		w.recorded("down to 0").deploy(j).is("healthy").at(2)
		equal(w.T, "the number of running allocations", len(w.running()), 0)
	})
}

func TestUnplaceableBatchIsStopped(t *testing.T) {
	everyVersion(t, func(w *world) {
		w.recorded("constraint").deploy(job{Type: "batch", Job: onPlan9}, "--placement-timeout=1s").
			is("failed/unplaceable").concludes("has been stopped")
		equal(w.T, "stop", *w.live().Stop, true)
	})
}

func TestCapacityThatFreesInTime(t *testing.T) {
	everyVersion(t, func(w *world) {
		const mostOfTheNode = "memory = 150000"
		w.deploy(job{ID: w.id + "-holder", Resources: mostOfTheNode}).is("healthy")
		p := w.recorded("memory").begin(job{Resources: mostOfTheNode}).until("waiting for a node")
		_, _, err := w.agent.API.Jobs().Deregister(w.id+"-holder", false, nil)
		check(w.T, err)
		p.wait().is("healthy").says("memory is exhausted")
	})
}

func TestSomeoneElseInterferes(t *testing.T) {
	t.Parallel()
	slow := job{Update: `min_healthy_time = "4m"`}
	stop := func(purge bool) func(w *world) {
		return func(w *world) {
			_, _, err := w.agent.API.Jobs().Deregister(w.id, purge, nil)
			check(w.T, err)
		}
	}
	for name, c := range map[string]struct {
		job  job
		act  func(w *world)
		want string
	}{
		"new version":   {slow, func(w *world) { w.deploy(job{Task: env("2")}).is("healthy") }, "superseded/superseded"},
		"stop":          {slow, stop(false), "superseded/stopped"},
		"purge and run": {slow, func(w *world) { stop(true)(w); w.deploy(job{}, "--wait=false").is("registered") }, "superseded/stopped"},
		"batch stop":    {job{Type: "batch", Mock: `run_for = "1h"`}, stop(false), "superseded/stopped"},
		"fail deployment": {slow, func(w *world) {
			_, _, err := w.agent.API.Deployments().Fail(w.deployment().ID, nil)
			check(w.T, err)
		}, "failed/deployment-failed"},
	} {
		t.Run(name, func(t *testing.T) {
			everyVersion(t, func(w *world) {
				p := w.recorded(name).begin(c.job).until("1 running")
				c.act(w)
				p.wait().is(c.want)
			})
		})
	}
}

func TestSupersededBeforeScheduling(t *testing.T) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older, nomadtest.Oldest} {
		t.Run(version, func(t *testing.T) {
			w := offline(t).on(ownAgent(t, nomadtest.Options{Version: version}))
			w.pauseScheduler(true)
			broken := w.recorded("superseded").begin(job{Mock: mockCrash}).until("waiting for the scheduler")
			good := w.begin(job{}).until("registered version 1")
			w.pauseScheduler(false)
			good.wait().is("healthy").at(1)
			broken.wait().is("superseded/superseded")
		})
	}
}

func TestPausedDeployment(t *testing.T) {
	everyVersion(t, func(w *world) {
		p := w.recorded("resumed").begin(job{Update: `min_healthy_time = "8s"`}).until("deployment ")
		pause := func(paused bool) {
			_, _, err := w.agent.API.Deployments().Pause(w.deployment().ID, paused, nil)
			check(w.T, err)
		}
		pause(true)
		p.until("1/1 healthy; the deployment is paused")
		pause(false)
		p.wait().is("healthy")
	})
}

func TestCanaries(t *testing.T) {
	everyVersion(t, func(w *world) {
		version := func(v, update string) job {
			return job{Count: "2", Task: env(v), Update: "min_healthy_time = \"1s\"\nmax_parallel = 2\ncanary = 1\n" + update}
		}
		w.deploy(version("0", "")).is("healthy")
		w.recorded("awaiting promotion").deploy(version("1", "")).is("awaiting-promotion").at(1)
		state := w.deployment().TaskGroups["app"]
		equal(w.T, "healthy canaries", state.HealthyAllocs, 1)
		equal(w.T, "promoted", state.Promoted, false)
		w.recorded("unchanged").deploy(version("1", "")).is("awaiting-promotion").changed(false)
		w.recorded("promoted").deploy(version("1", ""), "--promote").is("healthy").at(1)
		w.recorded("auto promoted").deploy(version("2", "auto_promote = true")).is("healthy").at(2)

		bad := version("3", "")
		bad.Mock = mockCrash
		w.recorded("crash").deploy(bad, "--promote").is("failed/task-failed")
		equal(w.T, "the number of old allocations that still run", len(w.running()), 2)
	})
}

func TestAutoRevert(t *testing.T) {
	everyVersion(t, func(w *world) {
		const update = "min_healthy_time = \"1s\"\nauto_revert = true"
		w.deploy(job{Update: update, Mock: mockCrash}).is("failed/task-failed").concludes("no stable job version")
		w.deploy(job{Update: update}).is("healthy").at(1)
		for i, restart := range []string{"", retries} { // Nomad fails the first, and we the second
			got := w.recorded(fmt.Sprint("revert ", i+1)).deploy(job{Update: update, Mock: mockCrash, Restart: restart}, "--max-failures=2").
				is("failed/task-failed").concludes("exited 1", "is running again", "auto_revert").Jobs[0]
			equal(w.T, "rolled_back", got.RolledBack, true)
			equal(w.T, "the reported version", *got.Version, uint64(2+2*i))
			equal(w.T, "the running version", w.running()[0].JobVersion, uint64(3+2*i))
		}
	})
}

func TestRollbackInput(t *testing.T) {
	t.Parallel()
	for name, j := range map[string]job{"service": {}, "no deployment": {Update: noDeployment}, "system": {Type: "system"}} {
		t.Run(name, func(t *testing.T) {
			everyVersion(t, func(w *world) {
				flags, bad := []string{"--rollback", "--stable-for=2s"}, j
				bad.Mock = mockCrash
				w.deploy(bad, flags...).is("failed/task-failed").concludes("is new").at(0)
				w.deploy(j, flags...).is("healthy")
				o := w.deploy(bad, flags...).is("failed/task-failed").concludes("Version 1 is running again")
				equal(w.T, "rolled_back", o.Jobs[0].RolledBack, true)
				equal(w.T, "the running version", w.running()[0].JobVersion, 3)
			})
		})
	}
}

func TestRollbackAfterTimeoutButNeverOfBatch(t *testing.T) {
	w := current(t)
	w.deploy(job{}).is("healthy")
	w.deploy(job{Task: env("2"), Update: `min_healthy_time = "4m"`}, "--rollback", "--timeout=15s").is("timed-out/timeout").concludes("Version 0 is running again")

	w.deploy(job{ID: w.id + "-b", Type: "batch"}).is("completed")
	w.deploy(job{ID: w.id + "-b", Type: "batch", Mock: mockCrash}, "--rollback").is("failed/task-failed").concludes("not rolled back")
	equal(t, "the batch job's version", *w.liveJob(w.id + "-b").Version, 1)
}
