package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/command"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
)

// A release rewrites this reference to its own tag.
const actionRef = "nomaddeploy/nomad-deploy@v1"

func planWorkflow() string {
	w := workflow{inputs: inputsFor("plan"), defaults: map[string]string{"comment": "true"}}
	return w.head("Plan", "", "jobs.plan.outputs.%[1]s") + `jobs:
  plan:
    runs-on: ${{ inputs.runs-on }}
    concurrency:
      group: nomad-deploy-plan-${{ github.ref }}-${{ inputs.address }}-` + target + `
      cancel-in-progress: false
` + w.job("${{ github.event.pull_request.head.repo.fork && 'check' || 'plan' }}", nil)
}

const target = "${{ inputs.environment }}-${{ inputs.namespace }}-${{ inputs.manifest }}${{ inputs.job }}${{ inputs.job-id }}${{ inputs.id-suffix }}"

func deployWorkflow() string {
	w := workflow{inputs: inputsFor("deploy")}
	own := `      github-environment:
        description: "The GitHub environment of the deploy. Unset: environment, else production."
        type: string
      promotion-environment:
        description: "The GitHub environment whose approval promotes canaries. Unset: the same."
        type: string
`
	promotion := workflow{inputs: inputsFor("promote")}
	return w.head("Deploy", own, "jobs.promote.outputs.status && jobs.promote.outputs.%[1]s || !jobs.promote.outputs.status && jobs.deploy.outputs.%[1]s || ''") + `concurrency:
  group: nomad-deploy-${{ inputs.github-environment }}-` + target + `
  cancel-in-progress: false
jobs:
  deploy:
    runs-on: ${{ inputs.runs-on }}
    environment: ${{ inputs.github-environment || inputs.environment || 'production' }}
` + w.job("deploy", nil) + `  promote:
    needs: deploy
    if: needs.deploy.outputs.status == 'awaiting-promotion'
    runs-on: ${{ inputs.runs-on }}
    environment: ${{ inputs.promotion-environment || inputs.github-environment || inputs.environment || 'production' }}
` + promotion.job("promote", map[string]string{"check-index": "needs.deploy.outputs.check-index"})
}

func inputsFor(name string) []config.Input {
	taker, _ := command.All().Find(name)
	return slices.DeleteFunc(config.Inputs(), func(in config.Input) bool { return in.Name == "command" || !taker.Accepts(in) })
}

// workflow is a reusable workflow that forwards inputs to the action.
type workflow struct {
	inputs   []config.Input
	defaults map[string]string
}

// A caller cannot put a secret in an input, and some keep these among their secrets.
func isEither(in config.Input) bool {
	return slices.Contains([]string{"address", "ca-cert", "client-cert"}, in.Name)
}

func (w workflow) head(name, ownInputs, outputFormat string) string {
	var inputs, secrets, outs strings.Builder
	for _, in := range w.inputs {
		if value, ok := w.defaults[in.Name]; ok {
			in.Default = value
		}
		entry := fmt.Sprintf("      %s:\n        description: %q\n", in.Name, in.Description("One a line."))
		if in.IsSecret() || isEither(in) {
			secrets.WriteString(entry)
		}
		switch {
		case in.IsBool():
			inputs.WriteString(entry + "        type: boolean\n        default: " + in.Default + "\n")
		case !in.IsSecret() || isEither(in):
			inputs.WriteString(entry + "        type: string\n")
		}
	}
	for _, out := range outputs() {
		fmt.Fprintf(&outs, "      %s:\n        description: %q\n        value: ${{ %s }}\n", out.Name, out.Help, fmt.Sprintf(outputFormat, out.Name))
	}
	return "# " + notice + "\n# It declares no permissions, and so has its caller's.\nname: " + name + `
on:
  workflow_call:
    inputs:
      runs-on:
        description: "The label of a Linux runner with Docker."
        type: string
        default: ubuntu-latest
` + ownInputs + inputs.String() + "    secrets:\n" + secrets.String() + "    outputs:\n" + outs.String()
}

// job writes a job's outputs and steps. instead has the expressions that replace forwarding.
func (w workflow) job(command string, instead map[string]string) string {
	var b strings.Builder
	b.WriteString("    outputs:\n")
	for _, out := range outputs() {
		fmt.Fprintf(&b, "      %s: ${{ steps.nomad.outputs.%[1]s }}\n", out.Name)
	}
	b.WriteString(`    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: nomad
        uses: ` + actionRef + `
        with:
          command: ` + command + "\n")
	for _, in := range w.inputs {
		fmt.Fprintf(&b, "          %s: ${{ %s }}\n", in.Name, cmp.Or(instead[in.Name], forward(in)))
	}
	return b.String()
}

// forward leaves a boolean at its default empty, so that the action takes it as not given.
func forward(in config.Input) string {
	switch {
	case in.Name == "github-token":
		return "secrets.github-token || github.token"
	case in.Name == "environment":
		// Without a manifest it names only the GitHub environment.
		return "inputs.manifest && inputs.environment || ''"
	case isEither(in):
		return fmt.Sprintf("inputs.%s || secrets.%[1]s", in.Name)
	case in.IsSecret():
		return "secrets." + in.Name
	case in.IsBool() && in.Default == "true":
		return fmt.Sprintf("!inputs.%s && 'false' || ''", in.Name)
	case in.IsBool():
		return fmt.Sprintf("inputs.%s && 'true' || ''", in.Name)
	}
	return "inputs." + in.Name
}
