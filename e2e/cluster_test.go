package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// A lost node is noticed in seconds, not in half a minute.
const quickHeartbeats = "server {\nheartbeat_grace = \"5s\"\nmin_heartbeat_ttl = \"2s\"\nfailover_heartbeat_ttl = \"15s\"\n}"

// ownCluster aims w at the first of its own servers.
func (w *world) ownCluster(servers, clients int) (serverAgents, clientAgents []*nomadtest.Agent) {
	for i := range servers {
		serverAgents = append(serverAgents, ownAgent(w.T, nomadtest.Options{Name: fmt.Sprint("server-", i+1), Servers: servers, Join: serverAgents, Config: quickHeartbeats}))
	}
	for i := range clients {
		clientAgents = append(clientAgents, ownAgent(w.T, nomadtest.Options{Name: fmt.Sprint("node-", i+1), Client: true, Join: serverAgents}))
	}
	w.on(serverAgents[0])
	return serverAgents, clientAgents
}

const spreadOut = `spread { attribute = "${node.unique.name}" }`

func TestLeaderDiesInMidRollout(t *testing.T) {
	w := offline(t)
	servers, _ := w.ownCluster(3, 2)
	address := must(w.agent.API.Status().Leader())(t)
	leader := slices.IndexFunc(servers, func(a *nomadtest.Agent) bool { return a.RPC == address })
	w.on(servers[(leader+1)%3])

	version := func(v string) job {
		return job{Count: "4", Job: spreadOut, Task: env(v), Update: "min_healthy_time = \"2s\"\nmax_parallel = 1", Reschedule: rescheduled}
	}
	w.deploy(version("0")).is("healthy")
	doomed := version("0")
	doomed.ID, doomed.Update, doomed.Mock, doomed.Reschedule = w.id+"-doomed", `min_healthy_time = "1m"`, "run_for = \"15s\"\nexit_code = 1", ""
	good, bad := w.begin(version("1")), w.begin(doomed).until("running")
	good.until("1/4 healthy")
	servers[leader].Kill()

	good.wait().is("healthy").at(1)
	equal(t, "the number of running allocations", len(w.running()), 4)
	for _, a := range w.running() {
		equal(t, "the running version", a.JobVersion, 1)
	}
	bad.wait().is("failed/task-failed")
}

func TestClientIsLostInMidRollout(t *testing.T) {
	w := offline(t)
	_, clients := w.ownCluster(3, 2)
	// Long enough for Nomad to notice before the allocations could count as healthy.
	const update = `min_healthy_time = "10s"`
	movable := w.begin(job{Count: "2", Job: spreadOut, Update: update, Reschedule: rescheduled})
	pinned := w.begin(job{ID: w.id + "-pinned", Count: "2", Job: "constraint { distinct_hosts = true }", Update: update, Reschedule: rescheduled}, "--placement-timeout=2s")
	movable.until("2 running")
	pinned.until("2 running")
	clients[1].Kill()

	equal(t, "the number of allocations", len(movable.wait().is("healthy").Jobs[0].AllocationIDs), 2)
	for _, a := range w.running() {
		equal(t, "the node", a.NodeName, "node-1")
	}
	pinned.wait().is("failed/unplaceable").concludes("lost contact with the node node-2")
}

func TestOneBadNodeDoesNotStopARollout(t *testing.T) {
	w := offline(t)
	w.ownCluster(1, 2)
	// mock_driver interpolates its config, so this exits at once on node-2 alone.
	for name, runFor := range map[string]string{"node-1": "1h", "node-2": "10ms"} {
		w.setRunFor(name, runFor)
	}
	j := job{
		Count: "2", Job: spreadOut, Mock: "run_for = \"${meta.run_for}\"\nexit_code = 1", Update: `min_healthy_time = "8s"`,
		Restart: "attempts = 3\ndelay = \"200ms\"\ninterval = \"1h\"", Reschedule: "delay = \"5s\"\ndelay_function = \"constant\"\nunlimited = true",
	}
	p := w.recorded("service").begin(j).until("1 failed")
	_, err := w.agent.API.Nodes().ToggleEligibility(w.node("node-2").ID, false, nil)
	check(t, err)
	p.wait().is("healthy").warns(result.CodeRecovered).says("on node-2")

	j = job{ID: w.id + "-system", Type: "system", Mock: j.Mock}
	_, err = w.agent.API.Nodes().ToggleEligibility(w.node("node-2").ID, true, nil)
	check(t, err)
	w.recorded("system").deploy(j).is("failed/task-failed").concludes("on node-2")
	j.Job = "constraint {\nattribute = \"${node.unique.name}\"\nvalue = \"node-1\"\n}"
	w.deploy(j, "--placement-timeout=0").is("healthy")
}

func (w *world) node(name string) *api.NodeListStub {
	w.Helper()
	nodes, _, err := w.agent.API.Nodes().List(nil)
	check(w.T, err)
	return nodes[slices.IndexFunc(nodes, func(n *api.NodeListStub) bool { return n.Name == name })]
}

// setRunFor sets the meta by which a node tells a task how long to run there.
func (w *world) setRunFor(name, value string) {
	w.Helper()
	const key = "run_for"
	id := w.node(name).ID
	w.eventually("the node has its meta", func() bool {
		_, err := w.agent.API.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: id, Meta: map[string]*string{key: &value}}, nil)
		node, _, _ := w.agent.API.Nodes().Info(id, nil)
		return err == nil && node != nil && node.Meta[key] == value
	})
}
