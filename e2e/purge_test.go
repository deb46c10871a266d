package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// variablesLeft lists the variables of a namespace.
func (w *world) variablesLeft(namespace string) (paths []string) {
	variables, _, err := w.agent.API.Variables().List(&api.QueryOptions{Namespace: namespace})
	check(w.T, err)
	for _, variable := range variables {
		paths = append(paths, variable.Path)
	}
	return paths
}

func TestAPurgeLeavesNoSecretBehind(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flags []string
		// end runs after the job "old" has been pruned.
		end func(w named, manifest string)
	}{
		"by name":                   {end: func(w named, _ string) { w.do("stop", "--purge").is("done") }},
		"by manifest, with no wait": {end: func(w named, manifest string) { w.do("stop", manifest, "--purge", "--wait=false").is("done") }},
		"by its last job":           {end: func(w named, _ string) { w.do("stop", "--job-id", w.id+"-web", "--purge").is("done") }},
		"after a stop": {end: func(w named, _ string) {
			w.do("stop").is("done")
			w.do("stop", "--purge").is("done")
		}},
		"after the record has dropped the release": {end: func(w named, _ string) {
			for i := range record.Kept + 1 {
				w.do("deploy", w.of("filler", job{Type: "batch", Job: "parameterized {}", Task: env(fmt.Sprint(i))}), "--prune").is("registered")
			}
			w.do("stop", "--purge").is("done")
		}},
		"a preview with a child": {flags: []string{"--id-suffix=-pr"}, end: func(w named, _ string) {
			w.run("dispatch", "--job-id", w.id+"-task-pr", "--wait=false").is("registered")
			// The pull request's last push has dropped a job, and was never deployed.
			w.do("stop", w.manifest(w.listed("web", job{})), "--id-suffix=-pr").is("done").says("stopping its child")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := named{online(t, nomadtest.Options{ACL: true})}
			must(w.agent.API.Namespaces().Register(&api.Namespace{Name: w.id}, nil))(t)
			w.env["NOMAD_NAMESPACE"], w.env["DEPLOY_SECRET_KEY"] = w.id, "a secret"
			kept := []string{w.listed("web", job{}, "secrets: KEY")}
			if len(test.flags) > 0 {
				kept = append(kept, w.listed("task", job{Type: "batch", Job: "parameterized {}", Mock: `run_for = "1h"`}, "secrets: KEY"))
			}
			deploy := func(entries ...string) {
				equal(t, "the deploy's exit code", w.do("deploy", append(test.flags, w.manifest(entries...), "--prune")...).exit, 0)
			}
			deploy(append(kept, w.listed("old", job{}, "secrets: KEY"))...)
			deploy(kept...)

			test.end(w, w.manifest(kept...))
			equal(t, "the variables that are left", fmt.Sprint(w.variablesLeft(w.id)), "[]")
			must(w.agent.API.Namespaces().Delete(w.id, nil))(t)
		})
	}
}

func TestAPurgeThatCouldNotRemoveASecretIsRefused(t *testing.T) {
	w := withName(t)
	w.env["DEPLOY_SECRET_KEY"] = "a secret"
	manifest := w.manifest(w.listed("web", job{}, "secrets: KEY"))
	w.run("deploy", manifest).is("healthy")
	cannotDestroy := w.token(strings.Replace(capabilities("submit-job", "read-job"), "] }", "]\nvariables {\npath \"*\" { capabilities = [\"read\", \"write\"] }\n}\n}", 1))
	w.run("stop", manifest, "--purge", "--token", cannotDestroy).is("rejected/access-denied").says(`"destroy"`).changed(false)
	_, _, err := w.agent.API.Jobs().Deregister(w.id+"-web", false, nil)
	check(t, err)
	w.run("stop", manifest, "--purge").is("done")
	equal(t, "the values", w.storedValues("web"), "[]")
}

func TestAPurgeLeavesAFormerJobThatRunsAgain(t *testing.T) {
	w := withName(t)
	kept, former := w.of("kept", job{}), w.of("former", job{})
	w.do("deploy", kept, former).is("healthy")
	w.do("deploy", kept, "--prune").is("healthy")
	w.run("deploy", former).is("healthy")
	w.do("stop", "--purge").is("done")
	equal(t, "the former job's being stopped", *w.job("former").Stop, false)
}

func TestAPurgeOfSomeJobsLeavesThoseThatWereStopped(t *testing.T) {
	w := withName(t)
	cron := w.of("cron", job{})
	w.do("deploy", w.of("web", job{}), w.of("db", job{}), cron).is("healthy")
	w.do("stop", "--job-id", w.id+"-db").is("done")
	w.do("stop", cron, "--purge").is("done")
	equal(t, "the stopped job's being there", w.job("db") != nil, true)
}
