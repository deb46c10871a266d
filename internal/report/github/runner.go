// Package github speaks to GitHub Actions: inputs, workflow commands, outputs
// and the step summary.
package github

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sethvargo/go-githubactions"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Runner is the step that we run in.
type Runner struct {
	env    map[string]string
	action *githubactions.Action
}

// Detect returns nil outside GitHub Actions. Commands are written to log.
func Detect(env map[string]string, log io.Writer) *Runner {
	if env["GITHUB_ACTIONS"] != "true" {
		return nil
	}
	getenv := func(name string) string { return env[name] }
	return &Runner{env, githubactions.New(githubactions.WithGetenv(getenv), githubactions.WithWriter(forgiving{log}))}
}

// forgiving hides write errors, on which the library panics.
type forgiving struct{ io.Writer }

func (w forgiving) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}

// Inputs returns every input that the step was given. That includes misspelt
// ones, of which the runner itself only warns.
func (r *Runner) Inputs() map[string]string {
	inputs := map[string]string{}
	for name, value := range r.env {
		// Every container action takes args and entrypoint.
		if name, ok := strings.CutPrefix(name, "INPUT_"); ok && name != "ARGS" && name != "ENTRYPOINT" {
			inputs[strings.ToLower(name)] = value
		}
	}
	return inputs
}

// Workspace is the checkout. Under act the variable can name a directory that
// is mounted elsewhere, and the working directory is then the better guess.
func (r *Runner) Workspace() string {
	if info, err := os.Stat(r.env["GITHUB_WORKSPACE"]); err == nil && info.IsDir() {
		return r.env["GITHUB_WORKSPACE"]
	}
	return "."
}

func (r *Runner) isAct() bool { return r.env["ACT"] == "true" }

// Mask hides one line of a secret in the rest of the job.
func (r *Runner) Mask(secret string) {
	// act misreads such a command, and prints it.
	if !r.isAct() || !strings.Contains(secret, "::") {
		r.action.AddMask(secret)
	}
}

// Annotate prints a finding as an error or a warning at its place.
func (r *Runner) Annotate(f result.Finding) {
	fields := map[string]string{"title": "nomad-deploy " + string(f.Code)}
	if file, ok := r.inWorkspace(f.File); ok {
		fields["file"] = file
		if f.Line > 0 {
			fields["line"] = strconv.Itoa(f.Line)
		}
	}
	if action := r.action.WithFieldsMap(fields); f.Level == result.Error {
		action.Errorf("%s", f.Message)
	} else {
		action.Warningf("%s", f.Message)
	}
}

// inWorkspace returns a path as GitHub wants it, from the repository's root.
func (r *Runner) inWorkspace(file string) (string, bool) {
	workspace, _ := filepath.Abs(r.Workspace())
	path, _ := filepath.Abs(file)
	if rel, err := filepath.Rel(workspace, path); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel), file != "" && !strings.Contains(file, "://")
	}
	return filepath.ToSlash(file), file != "" && !strings.Contains(file, "://")
}

// SetOutput does not use the library's, whose delimiter is fixed and public: a
// value could end its own record and forge other outputs.
func (r *Runner) SetOutput(name, value string) error {
	if !strings.ContainsAny(value, "\r\n") && !strings.Contains(value, "<<") {
		return r.appendTo("GITHUB_OUTPUT", name+"="+value+"\n")
	}
	delimiter := "EOF_" + rand.Text()
	return r.appendTo("GITHUB_OUTPUT", fmt.Sprintf("%s<<%s\n%s\n%[2]s\n", name, delimiter, value))
}

// AddSummary appends to the step's summary, and lets render use what room is left.
func (r *Runner) AddSummary(limit int, render func(limit int) string) error {
	if info, err := os.Stat(r.env["GITHUB_STEP_SUMMARY"]); err == nil {
		limit -= int(info.Size())
	}
	return r.appendTo("GITHUB_STEP_SUMMARY", render(limit))
}

func (r *Runner) appendTo(variable, text string) error {
	if r.env[variable] == "" {
		return nil
	}
	file, err := os.OpenFile(r.env[variable], os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", variable, err)
	}
	return nil
}
