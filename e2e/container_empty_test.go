//go:build container

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/input/guard"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// actHere runs a workflow in the world's directory, with the action and the reusable deploy.yml as a release has them.
func (w *world) actHere(jobs string, args ...string) (o *outcome, passed bool) {
	w.Helper()
	w.write(".github/workflows/test.yml", "name: test\non: workflow_dispatch\njobs:\n"+jobs)
	w.write(".github/workflows/deploy.yml", w.example("../.github/workflows/deploy.yml"))
	return w.actOn(".github/workflows/test.yml", args...)
}

// actOn runs a workflow of the world's directory.
func (w *world) actOn(workflow string, args ...string) (o *outcome, passed bool) {
	w.Helper()
	w.write("action/action.yml", strings.Replace(w.example("../action.yml"), "image: Dockerfile", "image: docker://"+image, 1))
	// act names its containers after the workflow and the job, so tests that run side by side need names of their own.
	w.write(workflow, strings.Replace(w.read(workflow), "name: ", "name: "+w.id, 1))
	if _, err := os.Stat(w.path(".git")); err != nil {
		w.inDir(".", "git", "init", "-q")
	}
	log, passed := w.actIn(w.dir, append([]string{"workflow_dispatch", "-W", workflow, "--local-repository", "nomaddeploy/nomad-deploy@v1=" + w.path("action")}, args...)...)
	return &outcome{w: w, log: log}, passed
}

const jobWithCheckout = "  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v5\n"

// actionStep writes a step whose failure ends nothing. An empty input comes from an expression.
func actionStep(id string, inputs ...string) string {
	step := "      - id: " + id + "\n        uses: nomaddeploy/nomad-deploy@v1\n        continue-on-error: true\n" +
		"        env:\n          NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}\n        with:\n"
	for _, input := range inputs {
		name, value, _ := strings.Cut(input, "=")
		if value == "" {
			value = "${{ vars.MISSING }}"
		}
		step += fmt.Sprintf("          %s: %s\n", name, value)
	}
	return step
}

func TestContainerNoEmptyInputWidensACommand(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{}))
	var steps, echoes string
	var wanted []string
	add := func(id, ends string, inputs []string, refusedInputs ...string) {
		steps += actionStep(id, inputs...)
		status, reason, _ := strings.Cut(ends, "/")
		echoes += fmt.Sprintf("          echo '%s ended ${{ steps.%[1]s.outputs.status }}/${{ steps.%[1]s.outputs.reason }}.'\n", id)
		wanted = append(wanted, fmt.Sprintf("| %s ended %s/%s.", id, status, reason))
		for _, name := range refusedInputs {
			echoes += fmt.Sprintf("          echo '%s refused %s: ${{ contains(steps.%[1]s.outputs.result, 'the %[2]s input is empty') }}'\n", id, name)
			wanted = append(wanted, fmt.Sprintf("| %s refused %s: true", id, name))
		}
	}
	runs := w.narrowRuns()
	add("no-command", "rejected/input", runs[0].with("", "command"), "command")
	add("folded", "rejected/input", []string{"command=drain", "node=\n            class=web\n            pool=old"})
	for _, run := range runs {
		run.inputs = append(run.inputs, "command="+run.Name)
		// One run names every empty input. Only beside a release does an environment count.
		var others []string
		for _, name := range run.inputsThat(true) {
			if name == "environment" {
				add(run.Name+"-environment", "rejected/input", run.with("", name), name)
			} else {
				others = append(others, name)
			}
		}
		add(run.Name+"-refused", "rejected/input", run.with("", others...), others...)
		add(run.Name, run.ends, run.with("", run.inputsThat(false)...))
	}
	o, _ := w.actHere(jobWithCheckout + steps + "      - run: |\n" + echoes)
	o.says(wanted...).says("folded into one line")
	w.leftTheRestAlone()
}

// callOfDeploy writes a job that calls the reusable workflow. Its inputs are YAML.
func (w *world) callOfDeploy(id string, inputs ...string) string {
	return "  " + w.id + id + ":\n    uses: ./.github/workflows/deploy.yml\n    secrets: inherit\n    with:\n      " + strings.Join(inputs, "\n      ") + "\n"
}

func TestContainerTheReusableWorkflowRefusesEmptyInputs(t *testing.T) {
	w := current(t)
	job, empty := "job: "+w.file(job{}), ": ${{ vars.EMPTY }}"
	// Each of these would deploy the job, to the address that is stored as a secret. The variable
	// must exist, since act gives a called workflow the default in place of a missing one.
	o, passed := w.actHere(
		w.callOfDeploy("action", job, "id-suffix"+empty, "address"+empty, "image"+empty, "namespace"+empty, "var-file"+empty, "job-id"+empty)+
			w.callOfDeploy("command", job, "command"+empty)+
			w.callOfDeploy("environment", job, "environment"+empty)+
			w.callOfDeploy("github", job, "github-environment"+empty),
		"-s", "NOMAD_ADDR="+w.agent.Address, "--var", "EMPTY=")
	equal(t, "the workflow passed", passed, false)
	for _, name := range []string{"id-suffix", "address", "image", "namespace", "var-file", "job-id", "environment", "github-environment"} {
		o.says("he " + name + " input is empty")
	}
	o.says("::error::command is empty").wroteNothing()
}

func TestContainerTheReusableWorkflowPromotesOnlyWhenToldTo(t *testing.T) {
	w := current(t)
	canary := func(version string) string {
		return w.write("web.hcl", w.hcl(job{Task: env(version), Update: "canary = 1\nmin_healthy_time = \"1s\""}))
	}
	w.run("deploy", canary("1")).is("healthy")
	inputs := []string{"address: ${{ vars.NOMAD_ADDR }}", "manifest: " + w.write("release.yml", "version: 1\njobs:\n  one: {file: "+canary("2")+", promote: true}\n")}
	o, passed := w.actHere(w.callOfDeploy("deploy", append(inputs, "promote: false")...))
	equal(t, "the deploy passed", passed, true)
	o.says("::warning::The canaries are waiting", "required reviewers")
	equal(t, "promoted by the deploy", w.deployment().TaskGroups["app"].Promoted, false)

	_, passed = w.actHere(w.callOfDeploy("promote", append(inputs, "command: promote", "check-index: "+guardAfter("check-index: ", o.log))...))
	equal(t, "the promotion passed", passed, true)
	equal(t, "the deployment", w.deployment().Status, "successful")
}

// guardAfter returns the guard that follows a text in a log.
func guardAfter(text, log string) string {
	found := regexp.MustCompile(regexp.QuoteMeta(text) + `([` + guard.Letters + ` ]{17,})`).FindStringSubmatch(log)
	if found == nil {
		return "missing"
	}
	return found[1]
}

func TestContainerTheReadmesFirstExampleDeploys(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{ACL: true}))
	_, example, _ := strings.Cut(w.example("../README.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	// Only the cluster's address differs from the page.
	address := regexp.MustCompile(`(?m)address: .*$`)
	equal(t, "the number of addresses in the example", len(address.FindAllString(example, -1)), 1)
	example = address.ReplaceAllString(example, "address: "+w.agent.Address)
	w.write("web.nomad.hcl", "variable \"tag\" {}\n"+w.hcl(job{Job: "meta { tag = var.tag }"}))
	w.commitAll()
	o, passed := w.actHere("  deploy:\n    runs-on: ubuntu-latest\n    steps:\n      " + strings.ReplaceAll(example, "\n", "\n      "))
	equal(t, "the workflow passed", passed, true)
	o.says(w.id + ": healthy").hides(w.agent.Token)
	equal(t, "the tag", w.live().Meta["tag"], strings.TrimSpace(w.inDir(".", "git", "rev-parse", "HEAD")))
	w.run("status", "--release=shop").is("healthy")
}

func (w *world) commitAll() {
	w.Helper()
	w.inDir(".", "git", "init", "-q")
	w.inDir(".", "git", "add", ".")
	w.inDir(".", "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "-m", "Add the job")
}

func TestContainerTheWorkflowsOfInitPromoteWhatAPersonNames(t *testing.T) {
	w := current(t)
	canary := func(version string) string {
		return w.write("web.nomad.hcl", w.hcl(job{Task: env(version), Update: "canary = 1\nmin_healthy_time = \"1s\""}))
	}
	w.run("deploy", canary("1")).is("healthy")
	w.init(".")
	w.inDir(".", needProgram(t, "actionlint"))
	canary("2")
	w.commitAll()
	deployed, passed := w.actOn(".github/workflows/nomad-deploy.yml")
	equal(t, "the deploy passed", passed, true)
	deployed.says("::warning::The canaries are waiting")
	promote := func(guard string) bool {
		_, passed := w.actOn(".github/workflows/nomad-promote.yml", "--input", "guard="+guard)
		return passed
	}
	equal(t, "a promotion with no guard passed", promote(""), false)
	equal(t, "promoted with no guard", w.deployment().TaskGroups["app"].Promoted, false)
	equal(t, "the promotion passed", promote(guardAfter("guard='", deployed.log)), true)
	equal(t, "the deployment", w.deployment().Status, "successful")
}
