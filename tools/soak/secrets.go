package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// A sequence with secrets deploys through a manifest, and every release has a value of its own.

const (
	secretName     = "TOKEN"
	manifestFormat = "version: 1\njobs:\n  app:\n    file: %s\n    secrets: [" + secretName + "]\n"
)

// keyInTemplate finds the item of the job's variable that a template reads.
var keyInTemplate = regexp.MustCompile(secretName + `=\{\{ \.(\w+)\.Value`)

func secretOf(release string) string { return "secret-of-" + release }

// sourceOf writes the files of a release, and returns how the program is told of them.
func (w *world) sourceOf(r release) (invocation, error) {
	file, err := w.writeJobFile(r)
	if err != nil || !w.shape.Secrets {
		return invocation{args: []string{file}}, err
	}
	manifest := file + ".yml"
	err = os.WriteFile(manifest, fmt.Appendf(nil, manifestFormat, filepath.Base(file)), 0o600)
	env := []string{"DEPLOY_SECRET_" + secretName + "=" + secretOf(r.name())}
	return invocation{args: []string{"--manifest", manifest}, env: env}, err
}

// readStored returns the items of the job's variable.
func (w *world) readStored() (api.VariableItems, error) {
	variable, _, err := w.api.Variables().Peek("nomad/jobs/"+w.jobID, nil)
	if variable == nil {
		return nil, err
	}
	return variable.Items, err
}

// nothingLacksItsValue looks at every retained version, and every allocation that may still start a task.
func nothingLacksItsValue(o observation) error {
	if !o.shape.Secrets {
		return nil
	}
	readers := slices.Clone(o.after.versions)
	for _, a := range o.after.allocs {
		if !a.hasEnded() {
			readers = append(readers, a.job)
		}
	}
	for _, job := range readers {
		key := keyReadBy(job)
		if value := o.after.stored[key]; value != secretOf(releaseOf(job)) {
			return fmt.Errorf("version %d, of %s, reads the item %q, which holds %q", *job.Version, releaseOf(job), key, value)
		}
	}
	return nil
}

func keyReadBy(job *api.Job) string {
	for _, template := range job.TaskGroups[0].Tasks[0].Templates {
		if match := keyInTemplate.FindStringSubmatch(*template.EmbeddedTmpl); match != nil {
			return match[1]
		}
	}
	return ""
}

func secretIsNotShown(_ observation, r run) error {
	if strings.Contains(r.log, secretOf("")) {
		return errors.New("the log shows a secret")
	}
	return nil
}
