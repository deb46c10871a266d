package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// world is one test's directory, environment and job ID, and perhaps a cluster.
type world struct {
	*testing.T
	dir, id, version string
	env              map[string]string
	agent            *nomadtest.Agent
	// quiet keeps the runs out of the test log.
	quiet bool
	// recordingPath is empty unless the world's deploy is being recorded.
	recordingPath string
}

// offline returns a world with no cluster. Every test runs in parallel.
func offline(t *testing.T) *world {
	t.Parallel()
	// Nothing listens on port 1, so no run can reach for the default address.
	return &world{T: t, dir: t.TempDir(), id: "j" + strings.ToLower(rand.Text()[:8]), env: map[string]string{"NOMAD_ADDR": "http://127.0.0.1:1"}}
}

func online(t *testing.T, opts nomadtest.Options) *world {
	opts.Version = cmp.Or(opts.Version, nomadtest.Current)
	w := offline(t).on(sharedAgent(t, opts))
	w.version = opts.Version
	return w
}

func current(t *testing.T) *world { return online(t, nomadtest.Options{}) }

// everyVersion runs a test on each version of Nomad.
func everyVersion(t *testing.T, test func(w *world)) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older, nomadtest.Oldest} {
		t.Run(version, func(t *testing.T) { test(online(t, nomadtest.Options{Version: version})) })
	}
}

// on aims the world at an agent, and stops the world's jobs afterwards. It purges
// none: that can crash Nomad 1.11.3 if the scheduler is at work on the job.
func (w *world) on(agent *nomadtest.Agent) *world {
	w.agent, w.env["NOMAD_ADDR"], w.env["NOMAD_TOKEN"] = agent, agent.Address, agent.Token
	w.Cleanup(func() {
		jobs, _, _ := agent.API.Jobs().List(&api.QueryOptions{Prefix: w.id, Namespace: "*"})
		for _, job := range jobs {
			_, _, _ = agent.API.Jobs().Deregister(job.ID, false, &api.WriteOptions{Namespace: job.Namespace})
		}
	})
	return w
}

// through puts a proxy between the program and the agent.
func (w *world) through(fault nomadtest.Fault) *nomadtest.Proxy {
	proxy := nomadtest.NewProxy(w.agent.Address, fault)
	w.Cleanup(proxy.Close)
	w.env["NOMAD_ADDR"] = proxy.URL
	return proxy
}

func (w *world) files() *fixture.Server {
	server := fixture.NewServer(w.TempDir())
	w.Cleanup(server.Close)
	return server
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// write returns the file's name.
func (w *world) write(name, text string) string {
	w.Helper()
	check(w.T, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	check(w.T, os.WriteFile(w.path(name), []byte(text), 0o644))
	return name
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

// live returns the world's job, or nil if it is not registered.
func (w *world) live() *api.Job { return w.liveJob(w.id) }

func (w *world) liveJob(id string) *api.Job {
	w.Helper()
	job, _, err := w.agent.API.Jobs().Info(id, nil)
	if err != nil && !strings.Contains(err.Error(), "404") {
		w.Fatal(err)
	}
	return job
}

func (w *world) allocs() []*api.AllocationListStub { return w.allocsOf(w.id) }

func (w *world) allocsOf(id string) []*api.AllocationListStub {
	w.Helper()
	allocs, _, err := w.agent.API.Jobs().Allocations(id, false, nil)
	check(w.T, err)
	return allocs
}

func (w *world) running() (allocs []*api.AllocationListStub) {
	for _, a := range w.allocs() {
		if a.ClientStatus == "running" && a.DesiredStatus == "run" {
			allocs = append(allocs, a)
		}
	}
	return allocs
}

func (w *world) deployment() *api.Deployment {
	w.Helper()
	d, _, err := w.agent.API.Jobs().LatestDeployment(w.id, nil)
	check(w.T, err)
	return d
}

// pauseScheduler needs an agent of the test's own. It takes the workers
// away, since pausing the evaluation broker can crash a Nomad 1.9 server.
func (w *world) pauseScheduler(paused bool) {
	w.Helper()
	pool := api.SchedulerWorkerPoolArgs{NumSchedulers: 1, EnabledSchedulers: []string{"_core", "service"}}
	if paused {
		pool.NumSchedulers = 0
	}
	must(w.agent.API.Agent().SetSchedulerWorkerConfig(pool, nil))(w.T)
	if paused {
		// A worker that was told to stop still takes what comes during its last wait, of half a second.
		time.Sleep(2 * time.Second)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

// token returns a new token with a policy of its own.
func (w *world) token(rules string) string {
	w.Helper()
	name := "p" + strings.ToLower(rand.Text()[:8])
	must(w.agent.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: rules}, nil))(w.T)
	token, _, err := w.agent.API.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{name}}, nil)
	check(w.T, err)
	return token.SecretID
}

func capabilities(names ...string) string {
	return `namespace "default" { capabilities = ["` + strings.Join(names, `", "`) + `"] }`
}

// job is a small job file. The zero job is a service that becomes healthy fast,
// and whose failures are final at once.
type job struct {
	ID, Type, Count string
	// Script is run by sh. Mock, if set, is the config of a mock_driver task instead.
	Script, Mock string
	// These replace the contents of the blocks that they name.
	Update, Restart, Reschedule, Resources string
	// These are added to the job, the group and the task.
	Job, Group, Task string
}

const (
	sleep = "exec sleep 600"
	crash = "echo 'panic: DATABASE_URL is not set' >&2; exit 1"
	// quickly is an update block for tests that wait for Nomad's own verdict.
	quickly = "min_healthy_time = \"1s\"\nhealthy_deadline = \"8s\"\nprogress_deadline = \"9s\"\n"
	retries = "attempts = 100\ndelay = \"1s\"\ninterval = \"1h\""
)

func shellTask(name, script, more string) string {
	return fmt.Sprintf("task %q {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sh\"\nargs = [\"-c\", %q]\n}\n%s\n}\n", name, script, more)
}

func mockTask(name, config, more string) string {
	return fmt.Sprintf("task %q {\ndriver = \"mock_driver\"\nconfig {\n%s\n}\nlogs { disabled = true }\n%s\n}\n", name, config, more)
}

func (w *world) hcl(j job) string {
	j.Type = cmp.Or(j.Type, "service")
	if !strings.Contains(j.Type, "batch") {
		j.Group += "\nupdate {\n" + cmp.Or(j.Update, `min_healthy_time = "1s"`) + "\n}"
	}
	if !strings.HasPrefix(j.Type, "sys") {
		j.Group += "\nreschedule {\n" + cmp.Or(j.Reschedule, "attempts = 0\nunlimited = false") + "\n}"
	}
	j.Task += "\nresources {\n" + cmp.Or(j.Resources, "cpu = 10\nmemory = 64") + "\n}"
	task := shellTask("main", j.Script, j.Task)
	if j.Script == "" {
		task = mockTask("main", cmp.Or(j.Mock, map[bool]string{true: `run_for = "10ms"`, false: `run_for = "1h"`}[strings.Contains(j.Type, "batch")]), j.Task)
	}
	return fmt.Sprintf("job %q {\ntype = %q\n%s\ngroup \"app\" {\ncount = %s\nephemeral_disk { size = 101 }\nrestart {\n%s\n}\n%s\n%s}\n}\n",
		cmp.Or(j.ID, w.id), j.Type, j.Job, cmp.Or(j.Count, "1"), cmp.Or(j.Restart, "attempts = 0"), j.Group, task)
}

// file writes the job to a new file, and returns its name.
func (w *world) file(j job) string { return w.write(rand.Text()[:6]+".nomad.hcl", w.hcl(j)) }

func (w *world) deploy(j job, flags ...string) *outcome {
	w.Helper()
	return w.begin(j, flags...).wait()
}

func (w *world) begin(j job, flags ...string) *process {
	w.Helper()
	return w.start(append([]string{"deploy", w.file(j), "--timeout", "2m"}, flags...)...)
}

// env is a task block's addition that makes a new version replace allocations.
func env(value string) string { return fmt.Sprintf("env { V = %q }\n", value) }
