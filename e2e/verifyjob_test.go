package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// smokeTest writes a verify-job, and returns the flag that names it.
func (w *world) smokeTest(j job) string {
	j.ID, j.Type = w.id+"-smoke", "batch"
	return "--verify-job=" + w.write("smoke.hcl", w.hcl(j))
}

// fetchesBuild is a test's script. It wants a build from every endpoint.
func fetchesBuild(build string) string {
	return `for e in $VERIFY_ENDPOINTS_http; do page=$(curl -s "http://$e/"); echo "$VERIFY_STAGE of $VERIFY_JOB: $page"; ` +
		`case "$page" in *"build ` + build + `"*) ;; *) exit 1;; esac; done; test -n "$page"`
}

// smokeTests returns the jobs that the world's verify-job has run as.
func (w *world) smokeTests() []*api.JobListStub {
	w.Helper()
	jobs, _, err := w.agent.API.Jobs().PrefixList(w.id + "-smoke")
	check(w.T, err)
	return jobs
}

func (w *world) noSmokeTestRuns() {
	w.Helper()
	w.eventually("every test has ended", func() bool {
		return !slices.ContainsFunc(w.smokeTests(), func(j *api.JobListStub) bool { return j.Status != "dead" })
	})
}

func TestATestGetsTheRunsVariablesAndBelongsToNoRelease(t *testing.T) {
	w := withName(t)
	w.write("ci/smoke.hcl", "variable \"word\" {}\n"+w.hcl(job{ID: w.id + "-smoke", Type: "batch", Script: `test "$WORD" = given`, Task: "env { WORD = var.word }"}))
	w.write("ci/web.hcl", w.hcl(job{Update: "canary = 1\nmin_healthy_time = \"1s\""}))
	w.write("ci/m.yml", "version: 1\njobs:\n  web: {file: web.hcl, verify-job: smoke.hcl}\n")
	w.do("deploy", "--manifest=ci/m.yml").is("rejected/job-file").says("word").wroteNothing()
	o := w.do("deploy", "--manifest=ci/m.yml", "--var=word=given").is("healthy")
	equal(t, "the jobs of the result and of the release", fmt.Sprint(len(o.Jobs), len(o.Release.Jobs)), "1 1")

	w.do("deploy", "--manifest=ci/m.yml", "--var=word=given", "--force").is("awaiting-promotion")
	w.do("promote", "--verify-job=ci/smoke.hcl", "--var=word=other").is("failed/verify-failed")
}

func TestATestThatCannotRunIsInconclusiveOrRefused(t *testing.T) {
	w := current(t)
	w.deploy(job{}, "--verify-job="+w.write("service.hcl", w.hcl(job{ID: w.id + "-smoke"}))).is("rejected/verify").says(`type = "batch"`).wroteNothing()
	w.deploy(job{}, "--verify-job=missing.hcl").is("rejected/job-file").wroteNothing()
	w.run("check", w.file(job{}), w.smokeTest(job{Script: "true", Task: "template {\ndata = \"{{ nope }}\"\ndestination = \"local/a\"\n}"})).is("checked").warns(result.CodeTemplate)

	nowhere := w.smokeTest(job{Group: "constraint {\nattribute = \"${node.class}\"\nvalue = \"none\"\n}"})
	w.deploy(job{}, nowhere, "--placement-timeout=1s", "--rollback").is("unknown/verify-inconclusive").concludes("could not judge the rollout", "cannot be placed")
	w.deploy(job{}, w.smokeTest(job{Mock: `start_error = "no such program"`})).is("unknown/verify-inconclusive").concludes("no such program")
	w.noSmokeTestRuns()
}

func TestNoTestOutlivesItsRunForLong(t *testing.T) {
	bothVersions(t, func(w *world) {
		endless := w.smokeTest(job{Script: "echo testing; " + sleep})
		p := w.begin(job{}, endless).until("| testing")
		check(w.T, p.cmd.Process.Signal(os.Interrupt))
		p.wait().is("cancelled/cancelled").concludes("had not finished, so this run has stopped its job")
		w.noSmokeTestRuns()

		w.begin(job{}, endless, "--timeout=15s").until("| testing").kill()
		w.noSmokeTestRuns()
	})
}

func TestABatchJobRunsAgainWhenWhatItNeedsHasChanged(t *testing.T) {
	w := current(t)
	release := func(value string) string {
		return w.manifest(w.listed("web", job{Task: env(value)}), w.listed("smoke", job{Type: "batch", Script: "echo ran >> " + w.path("runs")}, "needs: [web]"))
	}
	w.run("deploy", release("1")).is("healthy")
	w.run("plan", release("2")).is("planned").says("would run it again")
	w.run("deploy", release("2")).is("healthy")
	w.run("deploy", release("2")).is("healthy").changed(false)
	_, _, err := w.agent.API.Jobs().Scale(w.id+"-web", "app", new(0), "", false, nil, nil)
	check(t, err)
	w.run("deploy", release("2")).is("healthy").changed(true)
	w.run("deploy", release("3"), "--job-id", w.id+"-web").is("healthy")
	w.run("deploy", release("3")).is("healthy").changed(true)
	equal(t, "the runs", w.read("runs"), "ran\nran\nran\n")
}

func TestATestIsNoJobOfTheRunAndNamesOnlyPortsThatExist(t *testing.T) {
	w := current(t)
	w.write("web.hcl", w.hcl(w.shop("1", allAtOnce)))
	o := w.run("check", "*.hcl", w.smokeTest(job{Script: fetchesBuild("1")})).is("checked")
	equal(t, "the jobs of the run", len(o.Jobs), 1)
	w.run("deploy", "web.hcl", w.smokeTest(job{Script: "echo $VERIFY_ENDPOINTS_web"})).is("rejected/verify").says("VERIFY_ENDPOINTS_web").wroteNothing()
}

func TestAPreviewsTestLooksUpTheCopy(t *testing.T) {
	w := current(t)
	service := fmt.Sprintf("service {\nname = %q\nprovider = \"nomad\"\n}", w.id)
	lookup := fmt.Sprintf("template {\ndestination = \"local/found\"\ndata = <<END\n{{ range nomadService %q }}{{ .Name }}{{ end }}\nEND\n}", w.id)
	w.deploy(job{Group: service}, "--id-suffix=-pr-1", w.smokeTest(job{Script: "grep -e -pr-1 local/found", Task: lookup})).is("healthy")
}

func TestCanariesThatHaveNotPassedTheirTestAreNotGreen(t *testing.T) {
	w := current(t)
	version := func(value string) job { return job{Update: "canary = 1\nmin_healthy_time = \"1s\"", Task: env(value)} }
	w.deploy(version("1")).is("healthy")
	w.deploy(version("2"), w.smokeTest(job{Mock: `start_error = "no such program"`})).is("unknown/verify-inconclusive")
	w.byID("status").is("unknown/verify-inconclusive").concludes("have not passed the checks")
	w.byID("promote", w.smokeTest(job{Script: "true"}), "--var-file", w.write("empty.vars.hcl", "")).is("healthy")
}
