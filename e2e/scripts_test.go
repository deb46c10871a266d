package e2e

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func (w *world) script(source string) string { return "--script=" + w.write("s.star", source) }

func (w *world) exampleScript(name string) string {
	return "--script=" + w.write(name+".star", w.example("scripts/"+name+".star"))
}

// sizedCluster has a client with each amount of memory, in MB.
func (w *world) sizedCluster(memory ...int) {
	servers, _ := w.ownCluster(1, 0)
	for i, mb := range memory {
		ownAgent(w.T, nomadtest.Options{Name: fmt.Sprint("node-", i+1), Client: true, Join: servers, Config: fmt.Sprintf("client {\nmemory_total_mb = %d\nmeta { rack = \"r%d\" }\n}", mb, i+1)})
	}
}

// where lists the nodes of a job's wanted allocations.
func (w *world) where(id string) string {
	var nodes []string
	for _, a := range w.allocsOf(id) {
		if a.DesiredStatus == "run" {
			nodes = append(nodes, a.NodeName)
		}
	}
	return strings.Join(slices.Sorted(slices.Values(nodes)), " ")
}

func memory(mb int) job { return job{Resources: fmt.Sprintf("cpu = 10\nmemory = %d", mb)} }

func TestAScriptsChoiceIsWhereTheJobRuns(t *testing.T) {
	w := offline(t)
	w.sizedCluster(1000, 3000, 2500)
	roomiest, stay := w.exampleScript("most-free-memory"), w.exampleScript("stay")
	w.plan(memory(1000), roomiest).is("planned").concludes(`A script places group "app" on node-2.`)
	w.deploy(memory(4000), roomiest).is("rejected/policy").says("most-free-memory.star:12", "no node has 4000 MB").wroteNothing()
	first := w.deploy(memory(1000), roomiest).is("healthy")
	equal(t, "the node", w.where(w.id), "node-2")
	equal(t, "the target in the result", fmt.Sprint(first.Jobs[0].Targets[0].Nodes), "[node-2]")

	// Its own 1000 MB make node-3 look roomier, unless they are left out.
	again := w.deploy(memory(1000), roomiest).is("healthy").changed(false).at(0)
	equal(t, "the allocation", again.Jobs[0].AllocationIDs[0], first.Jobs[0].AllocationIDs[0])
	w.deploy(memory(1000), stay).is("healthy").changed(false)
	updated := memory(1000)
	updated.Task = env("2")
	w.deploy(updated, stay).is("healthy").at(1)
	equal(t, "the node after an update", w.where(w.id), "node-2")

	w.run("cordon", "node-2").is("done")
	w.deploy(updated, stay, roomiest).is("healthy").at(2)
	equal(t, "the node once its own takes no work", w.where(w.id), "node-3")

	updated.Count, updated.Group = "2", "constraint { distinct_hosts = true }"
	w.deploy(updated, w.script("def place(request, candidates):\n    set_target([n.name for n in candidates])")).is("healthy")
	equal(t, "the nodes of a target of several", w.where(w.id), "node-1 node-3")
}

func TestEarlierGroupsCountAndAFinishedJobKeepsItsTarget(t *testing.T) {
	w := offline(t)
	w.sizedCluster(3000, 2500)
	migration := memory(100)
	migration.Type = "batch"
	w.exampleScript("most-free-memory")
	release := w.manifest(w.listed("migrate", migration), w.listed("a", memory(1000)), w.listed("b", memory(1000)), "script: most-free-memory.star\n")
	w.run("deploy", release).is("healthy")
	equal(t, "the nodes", w.where(w.id+"-migrate")+" "+w.where(w.id+"-a")+" "+w.where(w.id+"-b"), "node-1 node-1 node-2")
	w.run("deploy", release).is("healthy").changed(false)

	w.run("cordon", "node-1").is("done")
	w.run("deploy", release, "--job-id", w.id+"-migrate").is("completed").changed(false)
	w.run("deploy", release, "--job-id", w.id+"-migrate", "--force").is("completed").changed(true).says("on node-2")
}

func TestWhatPlaceSees(t *testing.T) {
	w := offline(t)
	w.sizedCluster(1000, 2000)
	other := memory(300)
	other.ID, other.Job = w.id+"-other", "constraint {\nattribute = \"${meta.rack}\"\nvalue = \"r2\"\n}"
	w.deploy(other).is("healthy")
	proxy := w.through(nil)
	prestart := mockTask("first", `run_for = "1ms"`, "lifecycle { hook = \"prestart\" }\nresources {\ncpu = 5\nmemory = 100\n}")
	w.plan(job{Count: "2", Group: prestart}, w.script(`
def place(request, candidates):
    log_info(request.group, request.type, request.count, request.reason, request.current_nodes)
    log_warn(get_group_resources())
    n = candidates[1]
    for _ in range(2):
        r, s = get_node_resources(n.name), get_node_state(n.id)
        log_error([n.name, n.datacenter, n.pool, n.node_class, n.meta["rack"], n.attributes["kernel.name"]])
    print(r.memory_total_mb, r.memory_free_mb, r.cpu_total - r.cpu_free, r.disk_total_mb - r.disk_free_mb, r.devices)
    print(s.status, s.drivers, s.allocations, 0 <= s.cpu_used_percent and s.cpu_used_percent <= 100, s.memory_used_mb > 0)
`)).is("planned").hides("A script places").says("s.star: appservice2new[]", "s.star warns: ", "cores = 0, cpu = 10, disk_mb = 101, memory_mb = 100",
		`s.star reports an error: ["node-2", "dc1", "default", "", "r2", "`+runtime.GOOS+`"]`, "2000 1700 10 101 []", `ready ["mock_driver", "raw_exec"] 1 True True`)
	var asked []string
	for _, r := range proxy.Requests() {
		if strings.HasPrefix(r.Path, "/v1/node") || strings.HasPrefix(r.Path, "/v1/client") {
			asked = append(asked, strings.ReplaceAll(r.Path, w.node("node-2").ID, "2"))
		}
	}
	equal(t, "the requests about nodes", fmt.Sprint(asked), "[/v1/nodes /v1/node/2/allocations /v1/client/stats /v1/node/2]")

	w.plan(job{Job: `datacenters = ["eu-*"]`}, w.script("def place(request, candidates):\n    set_target('node-1')")).is("rejected/script").says("there are none")
}

func TestADeniedJobIsNotSentToNomad(t *testing.T) {
	w := current(t)
	limit := w.script(`
def check(job):
    for task in job.TaskGroups[0].Tasks:
        if task.Resources.MemoryMB > 100:
            deny(task.Name, " has ", task.Resources.MemoryMB, " MB")
    warn("priority ", job.Priority, ", ", len(job.Meta), " meta")
`)
	proxy := w.through(nil)
	w.deploy(memory(200), limit).is("rejected/policy").says("s.star:5", "main has 200 MB").warns(result.CodePolicy).wroteNothing()
	equal(t, "a request carried the job", slices.ContainsFunc(proxy.Requests(), func(r nomadtest.Request) bool { return r.Method != http.MethodGet }), false)
	w.deploy(memory(200), limit, "--allow=policy").is("healthy")

	// The file is within the limit, but the preserved value is what would be registered.
	w.run("check", w.file(memory(64)), limit).is("checked")
	w.deploy(memory(64), limit, "--preserve-resources=true").is("rejected/policy").says("main has 200 MB")
	w.byID("deploy", limit).is("rejected/policy")
	w.deploy(memory(64), limit, "--preserve-resources=false").is("healthy")
}

func TestTheExamplePolicies(t *testing.T) {
	w := offline(t)
	var tasks string
	for name, body := range map[string]string{
		"tagged": `config { image = "registry:5000/web:1.2" }`, "digest": `config { image = "web@sha256:` + strings.Repeat("00", 32) + `" }`,
		"bad-latest": `config { image = "web:latest" }`, "bad-untagged": `config { image = "registry:5000/web" }`,
		"bad-privileged": "config {\nimage = \"web:1\"\nprivileged = true\n}",
		"summed":         "config { image = \"web:1\" }\nartifact { source = \"https://example.invalid/a?checksum=md5:00\" }",
		"commit":         "config { image = \"web:1\" }\nartifact {\nsource = \"git::https://example.invalid/a\"\noptions { ref = \"" + strings.Repeat("a1", 20) + "\" }\n}",
		"bad-branch":     "config { image = \"web:1\" }\nartifact { source = \"git::https://example.invalid/a?ref=main\" }",
		"bad-unsummed":   "config { image = \"web:1\" }\nartifact { source = \"https://example.invalid/a\" }",
	} {
		tasks += fmt.Sprintf("task %q {\ndriver = \"docker\"\n%s\n}\n", name, body)
	}
	o := w.run("check", w.file(job{Group: tasks}), "--artifacts=skip", w.exampleScript("checksums"), w.exampleScript("containers")).is("rejected/policy").
		says("bad-latest", "bad-untagged", "bad-privileged", "bad-branch", "bad-unsummed")
	equal(t, "the number of findings", len(o.Findings), 5)
}

func TestAManifestNamesScriptsForAllOrForOne(t *testing.T) {
	w := offline(t)
	w.env["DEPLOY_SECRET_KEY"] = "very-secret"
	w.write("all.star", "def check(job):\n    warn('all')\n    if 'very' + '-secret' in str(job):\n        deny('a secret')")
	w.write("one.star", "def check(job):\n    warn('one')")
	o := w.run("check", w.manifest(w.listed("a", job{}, "secrets: KEY"), w.listed("b", job{}, "script: [one.star, all.star]"), "script: all.star\n")).is("checked").
		says(`-a": all`, `-b": all`, `-b": one`)
	equal(t, "the number of findings", len(o.Findings), 3)
	w.run("check", w.manifest(w.listed("a", job{}, "script: none.star"))).is("rejected/script").says("nomad-deploy.yml:3", "does not exist")
}

func TestBadScriptsAreRefusedWithTheirLine(t *testing.T) {
	w := current(t)
	const inCheck, inPlace = "def check(job):\n    pass\n    ", "def place(request, candidates):\n    pass\n    "
	for source, want := range map[string]string{
		"\ndef check(job)\n    pass":                   ":3: this is not Starlark",
		inCheck + "denny('x')":                         `:3: the name "denny" is not defined. Did you mean "deny"?`,
		inCheck + "open('/etc/passwd')":                `:3: the name "open" is not defined`,
		"\nload('other.star', 'x')":                    ":2: cannot load other.star",
		"def Check(job):\n    pass":                    ":1: the script defines neither",
		"\ndef place(request):\n    pass":              ":2: place must be a function",
		"deny('x')":                                    ":1: deny can only be called within check or place",
		inCheck + "return False":                       "check returned a value of type bool",
		inCheck + "job.TaskGroup":                      "did you mean .TaskGroups?",
		inCheck + "job.Meta['a'] = 'b'":                "frozen",
		inCheck + "set_target('node-1')":               "only be called within place",
		inCheck + "[deny(i) for i in range(9999)]":     "may have 1000 findings",
		inPlace + "return candidates[0].name":          "place returned a value of type string",
		inPlace + "set_target('node-l')":               `Did you mean "node-1"?`,
		inPlace + "get_node_state('gone')":             `"gone" is not a candidate`,
		inPlace + "set_target(candidates[0])":          "Write node.name",
		inPlace + "set_target(*request.current_nodes)": "no node was named",
	} {
		o := w.deploy(job{}, w.script(source), "--allow=policy").is("rejected/script").says(want).wroteNothing()
		if !strings.HasPrefix(want, ":") {
			equal(t, "the place of "+want, o.Findings[0].Place.String(), "s.star:3")
		}
	}
}

func TestEndlessAndHugeScriptsAreStopped(t *testing.T) {
	w := offline(t)
	file := w.file(job{})
	for body, want := range map[string]string{
		"while True: pass":                       "20 million steps",
		"max(range(1 << 60))":                    "limit of 10 s",
		"x = [0] * 1000000000":                   "256 MB",
		"x = 'x' * 1000000000":                   "256 MB",
		"x = list(range(1000000000))":            "256 MB",
		"for _ in range(99): s += s":             "256 MB",
		"x = [s * 100000 for _ in range(99999)]": "256 MB",
	} {
		script := w.script("def check(job):\n    s = 'ab'\n    " + body)
		// With the cap, the system refuses the memory. Without it, only we do.
		for _, limit := range []string{"1048576", "unlimited"}[:1+strings.Count(want, "MB")] {
			p := w.command("check", file, script, "--json")
			p.cmd.Path, p.cmd.Args = "/bin/sh", append([]string{"sh", "-c", "ulimit -d " + limit + ` && exec "$@"`, "sh"}, p.cmd.Args...)
			check(t, p.cmd.Start())
			p.wait().is("rejected/script").says("s.star:3: ", want)
			if kB := p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS == "linux" && kB > 1<<20 {
				t.Errorf("%s took %d kB", body, kB)
			}
		}
	}
}

func TestASignalEndsAScript(t *testing.T) {
	w := offline(t)
	p := w.start("check", w.file(job{}), w.script("def check(job):\n    print('begun')\n    max(range(1 << 60))")).until("begun")
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait().is("cancelled/cancelled")
}

func TestPinningAJobWhereItRunsRestartsNothing(t *testing.T) {
	everyVersion(t, func(w *world) {
		stay := w.exampleScript("stay")
		first := w.deploy(job{}, stay).is("healthy").hides("A script places")
		pinned := w.deploy(job{}, stay).is("healthy").says("on node-1")
		equal(w.T, "the allocation", pinned.Jobs[0].AllocationIDs[0], first.Jobs[0].AllocationIDs[0])
		w.deploy(job{}, stay).is("healthy").changed(false)
		w.deploy(job{}, w.exampleScript("most-free-memory")).is("healthy").changed(false)

		denying := w.script("def place(request, candidates):\n    deny('no')\n    set_target('node-1')")
		w.deploy(job{}, denying).is("rejected/policy")
		w.deploy(job{}, denying, "--allow=policy").is("healthy").changed(false).warns(result.CodePolicy)
	})
}

func TestGarbageDoesNotCountAgainstAScript(t *testing.T) {
	w := offline(t)
	w.run("check", w.file(job{}), w.script("def check(job):\n    print(len([len('x' * 1000000) for _ in range(1000)]))")).is("checked").says("s.star: 1000")
}
