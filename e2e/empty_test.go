package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/command"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// narrowRun is a command that writes, with inputs that hold it to one job or node.
type narrowRun struct {
	config.Command
	// inputs are name=value.
	inputs []string
	// ends is the status and the reason, if the runs are made in order.
	ends string
}

// narrowRuns deploys a release of three jobs, and returns a run for each command that writes. The world needs an agent of its own.
func (w *world) narrowRuns() (runs []narrowRun) {
	w.Helper()
	service := func(version string) string {
		return w.write("web.hcl", w.hcl(job{Task: env(version), Update: "canary = 1\nmin_healthy_time = \"1s\""}))
	}
	w.run("deploy", "--release=shop", service("1"), w.file(job{ID: w.id + "-bystander"}),
		w.file(job{ID: w.id + "-report", Type: "batch", Job: "parameterized {}"})).is("registered")
	nodes, _, err := w.agent.API.Nodes().List(nil)
	check(w.T, err)
	ofJob, ofNode := []string{"release=shop", "job-id=" + w.id}, []string{"node=" + nodes[0].Name}
	byCommand := map[string]narrowRun{
		"deploy":   {inputs: []string{"release=shop", "job=" + service("2")}, ends: "awaiting-promotion"},
		"promote":  {inputs: ofJob, ends: "healthy"},
		"rollback": {inputs: ofJob, ends: "healthy"},
		"stop":     {inputs: ofJob, ends: "done"},
		"dispatch": {inputs: []string{"job-id=" + w.id + "-report"}, ends: "completed"},
		"cordon":   {inputs: ofNode, ends: "done"},
		"uncordon": {inputs: ofNode, ends: "done"},
		"drain":    {inputs: ofNode, ends: "rejected/last-node"},
	}
	for _, c := range command.All() {
		run, isListed := byCommand[c.Name]
		equal(w.T, c.Name+" has a narrow run", isListed, c.Writes)
		if isListed {
			run.Command = c
			runs = append(runs, run)
		}
	}
	return runs
}

// inputsThat names the inputs of the command that refuse an empty value, or else all the others that it accepts.
func (r narrowRun) inputsThat(refuseEmpty bool) (names []string) {
	for _, in := range config.Inputs() {
		refuses := in.RefusesEmpty() && r.Uses(in.Name)
		if in.Name != "command" && r.Accepts(in) && refuses == refuseEmpty && !r.cannotHave(in.Name) {
			names = append(names, in.Name)
		}
	}
	return names
}

// cannotHave reports whether any value of the input would be refused beside the run's own, so that an empty one loses nothing.
func (r narrowRun) cannotHave(input string) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(r.inputs, func(own string) bool { return strings.HasPrefix(own, name+"=") })
	}
	return input == "manifest" && has("job") || input == "environment" && !has("release")
}

// with returns the run's inputs, in which each of the names has the value.
func (r narrowRun) with(value string, names ...string) []string {
	inputs := slices.DeleteFunc(slices.Clone(r.inputs), func(own string) bool {
		name, _, _ := strings.Cut(own, "=")
		return slices.Contains(names, name)
	})
	for _, name := range names {
		inputs = append(inputs, name+"="+value)
	}
	return inputs
}

func (w *world) withFlags(command string, inputs []string) *outcome {
	w.Helper()
	args := []string{command}
	for _, input := range inputs {
		args = append(args, "--"+input)
	}
	return w.run(args...)
}

// leftTheRestAlone holds after all the narrow runs.
func (w *world) leftTheRestAlone() {
	w.Helper()
	bystander := w.liveJob(w.id + "-bystander")
	equal(w.T, "the bystander's version", *bystander.Version, 0)
	equal(w.T, "the bystander's status", *bystander.Status, "running")
	equal(w.T, "the job was stopped and not purged", w.live() != nil && *w.live().Stop, true)
}

func TestNoEmptyFlagWidensACommand(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{}))
	runs := w.narrowRuns()
	proxy := w.through(nil)
	w.quiet = true
	for _, run := range runs {
		requests := len(proxy.Requests())
		for i, name := range run.inputsThat(true) {
			emptyOrBlank := strings.Repeat(" ", i%2)
			w.withFlags(run.Name, run.with(emptyOrBlank, name)).is("rejected/input").says(name, " is empty")
		}
		equal(t, "the requests of the refused runs of "+run.Name, len(proxy.Requests()), requests)
		w.withFlags(run.Name, run.with("", run.inputsThat(false)...)).is(run.ends)
	}
	w.leftTheRestAlone()
}

func TestEmptyArgumentsAndItemsAreRefused(t *testing.T) {
	w := offline(t)
	file := w.file(job{})
	manifest := w.write("nomad-deploy.yml", "version: 1\njobs:\n  one: {file: "+file+"}\n")
	for _, args := range [][]string{
		{"stop", "--id-suffix", "", file}, {"stop", "--release", "r", ""}, {"stop", "--manifest", manifest, " "}, {"deploy", ""},
		{"deploy", file, ""}, {"deploy", file, "--var-file", "a", "--var-file", ""}, {"drain", "class=web", ""}, {"render", file, "--image", ""},
	} {
		w.run(args...).is("rejected/input").says(" is empty")
	}
	w.run("deploy", "--job-id", "web", "--image", "web=").is("rejected/input").says("is not an image")
	p := w.command("init", "--environment", "")
	equal(t, "init refuses an empty environment", p.cmd.Run() != nil && strings.Contains(p.log.String(), "--environment is empty"), true)
}

func TestAFoldedVarIsRefusedWithBothMeanings(t *testing.T) {
	w := current(t)
	variables := "variable \"tag\" {}\nvariable \"tier\" { default = \"test\" }\n"
	file := w.write("job.hcl", variables+w.hcl(job{Type: "batch", Job: "meta { said = \"${var.tag}/${var.tier}\" }\nparameterized { meta_optional = [\"day\", \"hour\"] }"}))
	manifest := w.write("release.yml", "version: 1\njobs:\n  one: {file: job.hcl}\n")
	for _, jobs := range []string{"job=" + file, "manifest=" + manifest} {
		w.action(jobs, "var=tag=1.4 tier=prod").is("rejected/input").wroteNothing().
			says(`may set both "tag" and "tier", or only "tag"`, "write `var: |`", "put quotes around the whole line")
	}
	w.action("job="+file, `var="tag=1.4" "tier=prod"`).is("rejected/job-file").wroteNothing()
	w.action("job="+file, "var=tag=1", "check-index="+w.id+"=0 other=0").is("rejected/input").wroteNothing()
	for items, want := range map[string]string{"tag=1.4\ntier=prod\n": "1.4/prod", "\"tag=1.4 tier=prod\"\n": "1.4 tier=prod/test", "tag=a b=c": "a b=c/test"} {
		w.action("job="+file, "var="+items).changed(true)
		equal(t, "what the job got", w.live().Meta["said"], want)
	}
	w.action("command=dispatch", "job-id="+w.id, "meta=day=1 hour=2").is("rejected/input").says(`both "day" and "hour"`).changed(false)
}
