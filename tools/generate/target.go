package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/guard"
)

// targetInputs say which jobs of which cluster a run is about. Those that change
// with each commit, such as image and var, must stay out.
func targetInputs() []string {
	return []string{"address", "region", "namespace", "working-directory", "manifest", "environment", "job", "job-id", "id-suffix", "var-file", "release"}
}

func concurrencyKeyInput() string {
	return textInput("concurrency-key", "Any text that tells this target from another with the same cluster and files, as when `var` sets the job's name.")
}

// variable is an environment variable of a step, with the expression that sets it.
type variable struct{ name, expression string }

// targetJob writes the job that digests the target into the name of a concurrency group. An expression
// cannot do it: there is no function to shorten a text, and a group may not read secrets.
func targetJob(inputs []config.Input, more []variable, firstSteps string) string {
	variables := append(more, variable{"TARGET_KEY", "inputs.concurrency-key"})
	for _, in := range inputs {
		if !slices.Contains(targetInputs(), in.Name) {
			continue
		}
		expression := forward(in)
		if isStoredAsVariable(in) {
			expression = fmt.Sprintf("%s || secrets.%s || %s", given(in.Name), in.Name, stored(in))
		}
		variables = append(variables, variable{"TARGET_" + upperSnake(in.Name), expression})
	}
	var env, values strings.Builder
	for _, v := range variables {
		fmt.Fprintf(&env, "          %s: ${{ %s }}\n", v.name, v.expression)
		fmt.Fprintf(&values, ` "$%s"`, v.name)
	}
	return `  target:
    runs-on: ${{ inputs.runs-on }}
    outputs:
      digest: ${{ steps.target.outputs.digest }}
    steps:
` + firstSteps + `      - id: target
        name: Name the concurrency group
        shell: bash
        env:
` + env.String() + `        run: |
          # The digest shows in the run, so a password in the address stays out of it.
          TARGET_ADDRESS=${TARGET_ADDRESS##*@}
          hex=$(printf '%s\0'` + values.String() + ` | sha256sum)
          # GitHub drops an output that contains a secret, even one as short as "1".
          letters=(` + strings.Join(strings.Split(guard.Letters, ""), " ") + `)
          digest=
          for i in {0..11}; do digest+=${letters[16#${hex:i:1}]}; done
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
`
}

func concurrency(prefix string) string {
	return "    concurrency:\n      group: " + prefix + "-${{ needs.target.outputs.digest }}\n      cancel-in-progress: false\n"
}
