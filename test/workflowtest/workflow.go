// Package workflowtest holds a workflow to the rules of GitHub's that act ignores. It is for tests only.
package workflowtest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3" //nolint:depguard // This package is never shipped.
)

const ourWorkflows = "nomaddeploy/nomad-deploy/.github/workflows/"

// Check returns one line for each rule that the workflow breaks. root is this repository's
// directory: a call of one of its reusable workflows is compared with what that declares.
func Check(root, text string) []string {
	w, err := parse(text)
	if err != nil {
		return []string{err.Error()}
	}
	faults := slices.Concat(checkText(text), w.checkConcurrency(), w.checkDeclaredSecrets())
	for _, id := range slices.Sorted(maps.Keys(w.Jobs)) {
		j := w.Jobs[id]
		for _, fault := range slices.Concat(w.checkJob(j), checkCall(root, j)) {
			faults = append(faults, fmt.Sprintf("job %s: %s", id, fault))
		}
	}
	return faults
}

// workflow has the keys that the rules read. A yaml.Node is a key that may be a text or a mapping.
type workflow struct {
	On          yaml.Node
	Concurrency yaml.Node
	Permissions yaml.Node
	Jobs        map[string]job

	// call is nil unless the workflow is reusable.
	call *call
}

type call struct{ Inputs, Secrets map[string]yaml.Node }

type job struct {
	Uses, If                                       string
	With, Outputs                                  map[string]string
	Secrets, Concurrency, Environment, Permissions yaml.Node
	Steps                                          []step
}

type step struct {
	Uses, If, Run string
	With          map[string]string
}

func parse(text string) (w workflow, err error) {
	if err := yaml.Unmarshal([]byte(text), &w); err != nil {
		return w, err
	}
	if len(w.Jobs) == 0 {
		return w, errors.New("the workflow has no jobs")
	}
	if declared, isReusable := entries(w.On)["workflow_call"]; isReusable {
		w.call = &call{}
		err = declared.Decode(w.call)
	}
	return w, err
}

// entries is empty for a node that is no mapping.
func entries(node yaml.Node) map[string]yaml.Node {
	all := map[string]yaml.Node{}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		all[node.Content[i].Value] = *node.Content[i+1]
	}
	return all
}

// checkCall compares a job that calls one of our reusable workflows with what that declares.
func checkCall(root string, j job) (faults []string) {
	reference, isOurs := strings.CutPrefix(j.Uses, ourWorkflows)
	if !isOurs {
		return nil
	}
	name, _, _ := strings.Cut(reference, "@")
	text, err := os.ReadFile(filepath.Join(root, ".github", "workflows", name))
	if err != nil {
		return []string{err.Error()}
	}
	called, err := parse(string(text))
	if err != nil || called.call == nil {
		return []string{name + " is no reusable workflow"}
	}
	for _, input := range slices.Sorted(maps.Keys(j.With)) {
		if _, ok := called.call.Inputs[input]; !ok {
			faults = append(faults, fmt.Sprintf("%s has no input %s", name, input))
		}
		if secretUse.MatchString(j.With[input]) {
			faults = append(faults, fmt.Sprintf("the input %s of a call cannot read secrets", input))
		}
	}
	for _, secret := range slices.Sorted(maps.Keys(entries(j.Secrets))) {
		if _, ok := called.call.Secrets[secret]; !ok {
			faults = append(faults, fmt.Sprintf("%s has no secret %s", name, secret))
		}
	}
	if j.Secrets.Value == "inherit" {
		faults = append(faults, "secrets: inherit works only within one organization or enterprise; name each secret")
	}
	if !j.Environment.IsZero() {
		faults = append(faults, "a call cannot have an environment; set github-environment")
	}
	return faults
}
