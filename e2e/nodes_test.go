package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// nodesEnded asserts each node's status, in the result's order.
func (o *outcome) nodesEnded(want string) *outcome {
	o.w.Helper()
	var got []string
	for _, n := range o.Nodes {
		got = append(got, n.Name+":"+string(n.Status))
	}
	equal(o.w.T, "how the nodes ended", strings.Join(got, " "), want)
	return o
}

const quickMigration = "migrate { min_healthy_time = \"1s\" }\n"

// deployOn deploys while only some of the nodes take work.
func (w *world) deployOn(cordoned string, jobs ...job) {
	w.Helper()
	w.run("cordon", cordoned).is("done")
	args := []string{"deploy", "--stable-for=1s"}
	for _, j := range jobs {
		args = append(args, w.file(j))
	}
	equal(w.T, "the deploy's exit code", w.run(args...).exit, 0)
	w.run("uncordon", cordoned).is("done")
}

func TestWaitNodes(t *testing.T) {
	w := offline(t)
	servers, _ := w.ownCluster(1, 1)
	late := w.startAction("command=wait-nodes", "node=node-1\nlate").until("late has not joined")
	counted := w.start("wait-nodes", "class=web", "--min-nodes=1").until("0 of 1 node")
	gated := w.begin(job{}, "--min-nodes=2").until("1 of 2 nodes")
	equal(t, "the job exists before its nodes", w.live() != nil, false)
	ownAgent(t, nomadtest.Options{Name: "late", Client: true, Join: servers, Config: `client { node_class = "web" }`})

	var output []result.Item
	check(t, json.Unmarshal([]byte(late.wait().is("done").changed(false).nodesEnded("node-1:done late:done").outputs["nodes"]), &output))
	equal(t, "the ID in the output", output[1].ID, w.node("late").ID)
	counted.wait().is("done").nodesEnded("late:done")
	gated.wait().is("healthy").nodesEnded("late:done node-1:done")

	w.run("cordon", "late").is("done")
	w.run("wait-nodes", "node-1", "late", "never", "--timeout=3s").is("timed-out/timeout").nodesEnded("node-1:done late:timed-out never:timed-out").
		says("node never: timed-out. It has not joined.", "node late: timed-out. It is ineligible.")
	w.run("wait-nodes", "--min-nodes=3", "--timeout=3s").is("timed-out/timeout").says("1 of 3 nodes ready")
	w.deploy(job{Task: env("2")}, "--node=never", "--timeout=3s").is("timed-out/timeout").changed(false)
	equal(t, "the version behind a closed gate", *w.live().Version, 0)
}

func TestSelectorsAndCordons(t *testing.T) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Oldest} {
		t.Run(version, func(t *testing.T) {
			w := offline(t)
			w.on(ownAgent(t, nomadtest.Options{Version: version, Config: "client {\nnode_class = \"web\"\nmeta {\nrack = \"a \\\"b\\\"\"\n\"team.dir\" = \"/srv/x\"\n}\n}"}))
			for _, terms := range [][]string{{"class=db"}, {"meta.none=x"}, {"meta.rack=a"}, {"node-1", "pool=gpu"}, {"node-1", "node-2"}, {"class=web", "datacenter=dc2"}} {
				w.run(append([]string{"cordon"}, terms...)...).is("rejected/not-found").changed(false)
			}
			for _, terms := range [][]string{{}, {"class="}, {"klass=web"}, {"node-1", "--job-id=web"}, {"node-1", "--drain-deadline=1m"}} {
				w.run(append([]string{"cordon"}, terms...)...).is("rejected/input")
			}
			equal(t, "the node", w.node("node-1").SchedulingEligibility, "eligible")
			w.run("cordon", "class=web", "pool=default", "datacenter=dc1", `meta.rack=a "b"`, "meta.team.dir=/srv/x").is("done").changed(true)
			equal(t, "the node", w.node("node-1").SchedulingEligibility, "ineligible")
			w.run("cordon", "node-1", w.node("node-1").ID).is("done").changed(false).nodesEnded("node-1:done")
			w.run("uncordon", w.node("node-1").ID[:8]).is("done").changed(true)
			equal(t, "the node", w.node("node-1").SchedulingEligibility, "eligible")
		})
	}
}

func TestADrainOnTheOldestNomad(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{Version: nomadtest.Oldest}))
	ownAgent(t, nomadtest.Options{Version: nomadtest.Oldest, Name: "node-2", Client: true, Join: []*nomadtest.Agent{w.agent}})
	// The second allocation waits for the first, so the deadline takes it.
	w.deployOn("node-2", job{Count: "2", Group: "migrate { min_healthy_time = \"8s\" }"})
	w.run("drain", "node-1", "--drain-deadline=4s").is("done").warns(result.CodeDrainDeadline)
	equal(t, "the nodes", w.where(w.id), "node-2 node-2")
	for _, a := range w.running() {
		equal(t, "Nomad calls it healthy", a.DeploymentStatus != nil && *a.DeploymentStatus.Healthy, true)
	}
}

func TestDrainingTwoOfThreeLeavesNoGap(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 3)
	system := job{ID: w.id + "-system", Type: "system"}
	w.deployOn("node-3", job{Count: "2", Job: spreadOut, Group: quickMigration}, system)
	equal(t, "the nodes before", w.where(w.id), "node-1 node-2")

	proxy := w.through(nil)
	w.run("drain", "pool=default").is("rejected/last-node").says(`the pool "default"`)
	equal(t, "the number of writes", len(writes(proxy)), 0)

	old := w.running()
	w.run("drain", "node-1", "node-2").is("done").changed(true).nodesEnded("node-1:done node-2:done").says("still has " + w.id + ".app[")
	equal(t, "the nodes after", w.where(w.id), "node-3 node-3")
	equal(t, "the number of running allocations", len(w.running()), 2)
	equal(t, "the system job's nodes", w.where(system.ID), "node-1 node-2 node-3")
	equal(t, "both are cordoned before either is drained", regexp.MustCompile(`^(\S+/eligibility ){2}\S+/drain `).MatchString(strings.Join(writes(proxy), " ")), true)

	// The clients' own times show a gap however short it is.
	var lastStop, firstStart time.Time
	for _, a := range w.allocs() {
		state := a.TaskStates["main"]
		if slices.ContainsFunc(old, func(o *api.AllocationListStub) bool { return o.ID == a.ID }) {
			lastStop = slices.MaxFunc([]time.Time{lastStop, state.FinishedAt}, time.Time.Compare)
		} else if firstStart.IsZero() || state.StartedAt.Before(firstStart) {
			firstStart = state.StartedAt
		}
	}
	equal(t, "a new allocation ran before the last old one ended", firstStart.Before(lastStop), true)
	equal(t, "the number of allocations ever", len(w.allocs()), 4)

	w.run("drain", "node-1", "node-2").is("done").changed(false)
	w.run("drain", "node-3").is("rejected/last-node")
}

func TestOneNodesErrorDoesNotHideAnothers(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 3)
	w.deployOn("node-3", job{Count: "2", Job: spreadOut, Group: quickMigration})
	refusing := func(path string) {
		w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if strings.HasSuffix(r.URL.Path, w.node("node-1").ID+path) {
				answer(http.StatusInternalServerError, "broken")(rw, r, forward)
				return
			}
			forward.ServeHTTP(rw, r)
		})
	}
	refusing("/eligibility")
	w.run("drain", "node-1", "node-2", "--parallel=2").is("failed/nomad-error").nodesEnded("node-1:failed node-2:skipped")
	refusing("/drain")
	w.run("drain", "node-1", "node-2").is("failed/nomad-error").nodesEnded("node-1:failed node-2:skipped")
	equal(t, "the nodes", w.where(w.id), "node-1 node-2")
	w.run("drain", "node-1", "node-2", "--parallel=2").is("failed/nomad-error").nodesEnded("node-1:failed node-2:done").concludes("broken", "node node-2: done")
	equal(t, "the nodes", w.where(w.id), "node-1 node-3")
}

func TestADrainIsRedWhileSomethingHasNowhereToGo(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 2)
	w.deploy(job{Count: "2", Group: quickMigration + "constraint { distinct_hosts = true }"}).is("healthy")
	for range 2 {
		w.run("drain", "node-1", "--placement-timeout=2s").is("failed/unplaceable").concludes("cannot be placed", "distinct_hosts")
	}
	w.run("uncordon", "node-1").is("done")
	w.eventually("both run again", func() bool { return len(w.running()) == 2 })
}

func TestADrainIsRedIfWhatMovedCrashes(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 2)
	w.setRunFor("node-1", "1h")
	w.setRunFor("node-2", "10ms")
	w.deployOn("node-2", job{Count: "2", Mock: "run_for = \"${meta.run_for}\"\nexit_code = 1", Restart: retries, Group: quickMigration})
	w.run("drain", "node-1", "--max-failures=2").is("failed/task-failed").concludes(`Task "main" exited 1`, "on node-2", "Still on the node")
	w.run("uncordon", "node-1").is("done").says("drain is cancelled")
	equal(t, "the node is draining", w.node("node-1").Drain, false)
}

func TestADrainWaitsForBatchJobsUntilItsDeadline(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 2)
	w.run("cordon", "node-2").is("done")
	w.deploy(job{Type: "batch", Mock: `run_for = "1h"`}, "--wait=false").is("registered")
	w.eventually("it runs", func() bool { return len(w.running()) == 1 })
	w.run("drain", "node-1").is("rejected/last-node")
	w.run("drain", "node-1", "--force", "--timeout=4s").is("timed-out/timeout").concludes("Still on the node: " + w.id + ".app[0]")

	p := w.start("drain", "node-1", "--force").until("still has")
	w.run("uncordon", "pool=default").is("done")
	p.wait().is("superseded/superseded")

	w.run("drain", "node-1", "--drain-deadline=3s").is("done").warns(result.CodeDrainDeadline).concludes("Nomad killed " + w.id + ".app[0]")
	w.run("drain", "node-1", "--drain-deadline=3s").is("done").changed(false).hides("killed")
}

func TestADrainNeedsToSeeTheJobs(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{ACL: true}))
	drain := func(policy string) *outcome { return w.run("drain", "node-1", "--force", "--token", w.token(policy)) }
	const write = "node { policy = \"write\" }\n"
	drain(capabilities("read-job")).is("rejected/access-denied").says(`node { policy = "read" }`)
	drain(write).is("rejected/access-denied").says("can read no job")
	drain(strings.Replace(w.example("acl/nodes.hcl"), `"write"`, `"read"`, 1)).is("rejected/access-denied").says(`node { policy = "write" }`)
	drain(write + capabilities("read-job")).is("done").warns(result.CodeAccessDenied)
	equal(t, "the number of findings", len(drain(w.example("acl/nodes.hcl")).is("done").Findings), 0)
}
