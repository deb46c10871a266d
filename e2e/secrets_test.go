package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// storedValues returns the values of a job's variable, sorted.
func (w *world) storedValues(name string) string {
	w.Helper()
	v, _, err := w.agent.API.Variables().Peek("nomad/jobs/"+w.id+"-"+name, nil)
	if check(w.T, err); v == nil {
		return "[]"
	}
	return fmt.Sprint(slices.Sorted(maps.Values(v.Items)))
}

func TestAnyValueSurvives(t *testing.T) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older, nomadtest.Oldest} {
		t.Run(version, func(t *testing.T) {
			w := online(t, nomadtest.Options{Version: version, ACL: true})
			awkward := []string{
				`it's "quoted" # no comment`, "two\nlines\r\nand a break\n", ` \n \\ \u0041 `, "${NOMAD_JOB_ID} $HOME `id` {{ env \"x\" }}", "é 日本 🎉 <&> \u2028 \t\x1b\x7f",
				strings.Repeat("long line ", 2000),
			}
			var names []string
			script := `env | grep ^EMPTY= > ` + w.path("EMPTY")
			for i, value := range awkward {
				name := fmt.Sprint("S", i)
				w.env["DEPLOY_SECRET_"+name], names = value, append(names, name)
				script += fmt.Sprintf(`; printf %%s "$%s" > %s`, name, w.path(name))
			}
			w.run("deploy", w.manifest(w.listed("dump", job{Type: "batch", Script: script}, `config: {EMPTY: ""}`, "secrets: ["+strings.Join(names, ", ")+"]"))).is("completed")
			for i, value := range awkward {
				equal(t, names[i], w.read(names[i]), value)
			}
			equal(t, "the empty value", w.read("EMPTY"), "EMPTY=\n")
		})
	}
}

func TestASecretBelongsToAVersion(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	_, _, err := w.agent.API.Variables().Create(&api.Variable{Path: "nomad/jobs/" + w.id + "-web", Items: api.VariableItems{"KEY": "theirs"}}, nil)
	check(t, err)
	release := w.manifest(w.listed("web", job{Count: "2", Script: "echo $KEY >> " + w.path("seen") + "; " + sleep, Update: "max_parallel = 1\nmin_healthy_time = \"3s\""}, "secrets: [KEY]"))
	w.env["DEPLOY_SECRET_KEY"] = "old-secret"
	w.run("deploy", release).is("healthy")

	w.env["DEPLOY_SECRET_KEY"] = "new-secret"
	w.run("plan", release, "--show-values").says("secret KEY has a new value", "2 to replace").hides("old-secret", "new-secret")
	p := w.start("deploy", release)
	w.eventually("one allocation has the new value", func() bool { return strings.Contains(w.read("seen"), "new") })
	equal(t, "an old allocation still runs", slices.ContainsFunc(w.allocsOf(w.id+"-web"), func(a *api.AllocationListStub) bool {
		return a.JobVersion == 0 && a.ClientStatus == "running" && a.TaskStates["main"].Restarts == 0
	}), true)
	p.wait().is("healthy").hides("old-secret", "new-secret")

	w.run("rollback", release).is("healthy")
	equal(t, "what the tasks saw", w.read("seen"), "old-secret\nold-secret\nnew-secret\nnew-secret\nold-secret\nold-secret\n")
	equal(t, "the stored values", w.storedValues("web"), "[new-secret old-secret theirs]")
	w.run("stop", "--job-id", w.id+"-web", "--purge").is("done")
	equal(t, "the values after a purge", w.storedValues("web"), "[theirs]")
}

func TestValuesGoWithTheLastVersionThatUsesThem(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	parent := job{Type: "batch", Job: "parameterized {}", Script: "echo got $V"}
	for i := range 8 {
		w.run("deploy", w.manifest(w.listed("p", parent, fmt.Sprintf("config: {V: v%d, SAME: same}", i)))).is("registered")
	}
	// Nomad retains six versions.
	equal(t, "the stored values", w.storedValues("p"), "[same v2 v3 v4 v5 v6 v7]")
	w.run("dispatch", "--job-id", w.id+"-p").is("completed").says("got v7")
	for range 6 {
		w.run("deploy", w.manifest(w.listed("p", parent)), "--force").is("registered")
	}
	equal(t, "the stored values", w.storedValues("p"), "[]")
}

func TestASecretThatATaskPrintsIsRedacted(t *testing.T) {
	w := current(t)
	release := w.manifest(w.listed("leak", job{Type: "batch", Script: "echo cannot use $KEY >&2; exit 1"}, "secrets: [KEY]"))
	w.action(strings.TrimPrefix(release, "--"), `secret-values={"KEY": "from-json"}`).is("failed/task-failed").concludes("cannot use ***").hides("from-json")
}
