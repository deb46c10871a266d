package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func onlyOn(node string) string {
	return fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}", node)
}

func TestSystemJobOnTwoNodes(t *testing.T) {
	onTwoNodes(t, func(w *world, clients []*nomadtest.Agent) {
		const soon = "--stable-for=1s"
		j := job{Type: "system", Update: "min_healthy_time = \"1s\"\nstagger = \"1s\""}
		w.deploy(j, soon).is("healthy")
		both := w.runningIDs()

		// An edit that no node can run is refused, however it comes about.
		for _, edit := range []job{{Job: `datacenters = ["dc-1"]`}, {Job: onPlan9}, {Resources: "memory = 999999"}} {
			edit.Type, edit.Task = "system", env("2")
			w.deploy(edit, "--preserve-resources=false").is("rejected/outage").says("could start nothing in its place")
		}
		w.stillRun(both...)

		// Nomad's own plan covers one node, which is either. A shortage on the other must be foreseen too.
		hog := job{ID: w.id + "-hog", Job: onlyOn("node-2"), Resources: "cpu = 120000"}
		w.deploy(hog).is("healthy")
		grown := j
		grown.Resources = "cpu = 120000"
		for range 4 {
			w.deploy(grown, "--preserve-resources=false", "--placement-timeout=0").is("rejected/unplaceable")
		}
		w.run("stop", w.file(hog)).is("done")

		// Nomad does not replace an allocation of a system job that was stopped.
		_, err := w.agent.API.Allocations().Stop(&api.Allocation{ID: both[0]}, nil)
		check(w.T, err)
		w.eventually("the allocation has been stopped", func() bool { return !slices.Contains(w.runningIDs(), both[0]) })
		equal(w.T, "the number of allocations", len(w.deploy(j, soon).is("healthy").at(0).Jobs[0].AllocationIDs), 2)
		w.stillRun(both[1])

		// A node that is ruled out may be the first that the update meets.
		for i, node := range []string{"node-1", "node-2", "node-1"} {
			one := j
			one.Job, one.Task = onlyOn(node), env(fmt.Sprint(i))
			group := w.run("plan", w.file(one)).is("planned").hides("cannot be placed").Jobs[0].Plan.Groups[0]
			equal(w.T, "the plan", group.String(), `group "app": 1 to replace, 1 to stop`)
			w.deploy(one, soon, "--placement-timeout=1s").is("healthy")
			w.deploy(j, soon).is("healthy")
		}

		// Nomad 1.11 can pass over a node whose allocation of a failed version it is just replacing.
		bad := j
		bad.Mock, bad.Update = mockCrash, patiently
		w.deploy(bad).is("failed/task-failed")
		equal(w.T, "the number of allocations", len(w.deploy(j, soon).is("healthy").Jobs[0].AllocationIDs), 2)

		// With no deployment, Nomad 1.11 replaces one allocation, and then stalls.
		j.Update, j.Task = noDeployment+"\nstagger = \"1s\"", env("both")
		equal(w.T, "the number of allocations", len(w.deploy(j, soon).is("healthy").Jobs[0].AllocationIDs), 2)

		clients[1].Kill()
		w.eventually("the node is down", func() bool { return len(w.running()) == 1 })
		left := w.runningIDs()
		w.deploy(j, soon).is("healthy").changed(false)
		w.stillRun(left...)

		j.Job = `datacenters = ["dc-1"]`
		w.deploy(j, "--allow=outage", "--placement-timeout=1s").is("failed/unplaceable").warns(result.CodeOutage).hides("set allow")
	})
}

func TestSystemJobThatLacksANodeIsNotPassed(t *testing.T) {
	onTwoNodes(t, func(w *world, _ []*nomadtest.Agent) {
		const soon = "--stable-for=1s"
		id := w.id
		for _, c := range []struct {
			name, constraint string
			cordonsTheOther  bool
		}{
			{name: "plain"},
			{name: "distinct", constraint: `constraint { distinct_property = "${node.unique.name}" }`},
			{name: "cordoned", cordonsTheOther: true},
		} {
			w.id = id + "-" + c.name
			w.deploy(job{Type: "system", Job: c.constraint, Update: "min_healthy_time = \"1s\"\nmax_parallel = 2"}, soon).is("healthy")
			both := w.running()
			if c.cordonsTheOther {
				_, err := w.agent.API.Nodes().ToggleEligibility(both[1].NodeID, false, nil)
				check(w.T, err)
			}
			w.byID("status", soon).is("healthy")
			_, err := w.agent.API.Allocations().Stop(&api.Allocation{ID: both[0].ID}, nil)
			check(w.T, err)
			w.eventually("the allocation has been stopped", func() bool { return !slices.Contains(w.runningIDs(), both[0].ID) })

			w.byID("status", soon).is("failed/unhealthy").changed(false).concludes(`Group "app" has no allocation on a node`, "deploy again")
			stayed := w.byID("rollback", soon, "--to-version=0").is("healthy").changed(true).at(0)
			equal(w.T, "the number of allocations", len(stayed.Jobs[0].AllocationIDs), 2)
			w.stillRun(both[1].ID)
			w.byID("rollback", soon, "--to-version=0").is("healthy").changed(false)
		}
	})
}

func TestSystemJobWhoseOnlySuitedNodeIsEmpty(t *testing.T) {
	onTwoNodes(t, func(w *world, _ []*nomadtest.Agent) {
		const soon = "--stable-for=1s"
		stopOn := func(node string) {
			running := w.running()
			id := running[slices.IndexFunc(running, func(a *api.AllocationListStub) bool { return a.NodeName == node })].ID
			_, err := w.agent.API.Allocations().Stop(&api.Allocation{ID: id}, nil)
			check(w.T, err)
			w.eventually("the allocation has been stopped", func() bool { return !slices.Contains(w.runningIDs(), id) })
		}
		j := job{Type: "system", Job: onlyOn("node-2"), Update: "min_healthy_time = \"1s\"\nmax_parallel = 2"}
		w.deploy(j, soon).is("healthy")
		stopOn("node-2")
		w.byID("status", soon).is("failed/unhealthy").concludes("no allocation on a node that suits it")
		w.byID("rollback", soon, "--to-version=0").is("healthy").changed(true)

		// A node that no longer suits the job may keep its allocation, which makes up for no other node.
		w.id += "-meta"
		j.Job = "constraint {\nattribute = \"${meta.run_for}\"\noperator = \"is_not_set\"\n}"
		w.deploy(j, soon).is("healthy")
		w.setRunFor("node-1", "1h")
		stopOn("node-2")
		// Nomad evaluates the job for the changed meta. If that comes late, it fills the node before the deploy does.
		w.deploy(j, soon).is("healthy")
		runsOnNode2 := slices.ContainsFunc(w.running(), func(a *api.AllocationListStub) bool { return a.NodeName == "node-2" })
		equal(w.T, "whether it runs on node-2", runsOnNode2, true)
	})
}

func TestSystemJobDoesNotWaitForAFullNodeThatWasCordoned(t *testing.T) {
	onTwoNodes(t, func(w *world, _ []*nomadtest.Agent) {
		const soon = "--stable-for=1s"
		w.deploy(job{ID: w.id + "-hog", Job: onlyOn("node-2"), Resources: "cpu = 120000"}).is("healthy")
		j := job{Type: "system", Resources: "cpu = 120000", Update: noDeployment}
		w.deploy(j, "--wait=false").is("registered")
		w.eventually("it runs on the other node", func() bool { return len(w.running()) == 1 })
		_, err := w.agent.API.Nodes().ToggleEligibility(w.node("node-2").ID, false, nil)
		check(w.T, err)
		w.deploy(j, soon, "--placement-timeout=8s").is("healthy").at(0)
		w.byID("status", soon).is("healthy")
	})
}

func TestSystemJobThatIsMeantForFewerNodesLacksNone(t *testing.T) {
	onTwoNodes(t, func(w *world, _ []*nomadtest.Agent) {
		const soon = "--stable-for=1s"
		const oncePerDatacenter = `constraint { distinct_property = "${node.datacenter}" }`
		id := w.id
		for name, j := range map[string]job{
			"constrained": {Job: onlyOn("node-2")},
			"distinct":    {Job: oncePerDatacenter},
		} {
			w.id, j.Type, j.Update = id+"-"+name, "system", `min_healthy_time = "1s"`
			w.deploy(j, soon).is("healthy")
			w.byID("status", soon).is("healthy")
			w.deploy(j, soon).is("healthy").changed(false)
		}

		w.id = id + "-cordoned"
		_, err := w.agent.API.Nodes().ToggleEligibility(w.node("node-1").ID, false, nil)
		check(w.T, err)
		w.deploy(job{Type: "system", Update: `min_healthy_time = "1s"`}, soon).is("healthy")
		w.byID("status", soon).is("healthy")
	})
}

func TestStatusOfASystemJobSaysWhatItsTokenCannotSee(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	w.deploy(job{Type: "system"}).is("healthy")
	asReader := "--token=" + w.token(named{w}.policy("status"))
	w.byID("status", asReader).is("unknown/checks-unseen").says("may still lack an allocation", "plan-job")
	w.byID("status", asReader, "--allow=checks-unseen").is("healthy")
}

func TestDisconnectedNodeIsNamed(t *testing.T) {
	w := offline(t)
	_, clients := w.ownCluster(1, 1)
	j := job{Group: "disconnect {\nlost_after = \"1h\"\nreplace = false\n}"}
	w.deploy(j).is("healthy")
	clients[0].Kill()
	w.eventually("the allocation is unknown", func() bool { return w.allocs()[0].ClientStatus == "unknown" })
	w.recorded("unchanged").deploy(j, "--timeout=5s").is("timed-out/timeout").changed(false).concludes("lost contact with the node node-1")
}

func TestSystemJobThatHoldsItsVolumeIsNoOutage(t *testing.T) {
	w := current(t)
	j := job{Type: "system", Group: w.singleWriterVolume()}
	w.deploy(j).is("healthy")
	j.Task = env("2")
	w.plan(j).is("planned")
}

func TestSystemJobThatIsHeldAtItsCanaries(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 2)
	const soon = "--stable-for=1s"
	j := job{Type: "system", Update: "min_healthy_time = \"1s\"\ncanary = 50"}
	w.deploy(j).is("healthy")
	bad := j
	bad.Mock, bad.Update = mockCrash, patiently+"canary = 50"
	w.deploy(bad, soon, "--rollback").is("failed/task-failed").concludes("running again")

	j.Task = env("2")
	w.recorded("new version").deploy(j, soon, "--promote").is("failed/deployment-failed").concludes("Only the canaries", "canary = 0")
	w.deploy(j, soon).is("failed/deployment-failed").concludes("Only the canaries")
	w.byID("status", soon).is("failed/deployment-failed")

	j.Update = `min_healthy_time = "1s"`
	equal(t, "the number of allocations", len(w.deploy(j, soon).is("healthy").Jobs[0].AllocationIDs), 2)
}

func TestSystemJobIsNotBlamedForOneWithALongerName(t *testing.T) {
	bothVersions(t, func(w *world) {
		const soon = "--stable-for=1s"
		j := job{Type: "system", Update: `min_healthy_time = "1s"`}
		w.deploy(j, soon).is("healthy")
		tooBig := job{ID: w.id + "-big", Type: "system", Resources: "memory = 999999"}
		check(w.T, w.nomadRun(w.file(tooBig)))
		w.eventually("the other job is blocked", func() bool {
			evals, _, err := w.agent.API.Jobs().Evaluations(tooBig.ID, nil)
			return err == nil && slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
		})
		w.byID("status", soon).is("healthy")
		w.deploy(j, soon).is("healthy").changed(false)
	})
}
