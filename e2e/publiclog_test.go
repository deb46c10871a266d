package e2e

import (
	"net/http"
	"strings"
	"testing"
)

const withheld = "as the repository is public and a task may print a secret; set log-lines"

// inRepository makes the world's runs those of a repository whose event has these fields.
func (w *world) inRepository(fields string) *world {
	w.env["GITHUB_EVENT_PATH"] = w.path(w.write("event.json", `{"repository": {`+fields+`}}`))
	return w
}

// printsItsEnvironment is a task whose output has "made-at-run-time", which its file has not.
func printsItsEnvironment(then string) job {
	return job{Type: "batch", Script: `export LOGIN=$(echo made at run time | tr " " -); env; env >&2; ` + then}
}

func TestAPublicRepositoryShowsNoTaskOutputUnlessAsked(t *testing.T) {
	t.Parallel()
	const printed, public = "made-at-run-time", `"private": false, "visibility": "public"`
	crashes := printsItsEnvironment("exit 1")
	t.Run("the action", func(t *testing.T) {
		w := current(t).inRepository(public)
		o := w.action("job="+w.file(crashes), "log-lines=").is("failed/task-failed").hides(printed).concludes(withheld)
		equal(t, "the summary says why", strings.Contains(o.summary, "the repository is public"), true)
		w.action("job="+w.file(crashes), "log-lines=25", "force=true").is("failed/task-failed").concludes(printed).hides(withheld)
	})
	t.Run("a dispatch in a run step", func(t *testing.T) {
		w := current(t).inRepository(`"private": false`)
		w.env["GITHUB_ACTIONS"] = "true"
		parameterized := printsItsEnvironment("exit 0")
		parameterized.Job = "parameterized {}"
		w.deploy(parameterized)
		w.run("dispatch", w.id).is("completed").hides(printed).says(withheld)
	})
	t.Run("a manifest", func(t *testing.T) {
		w := current(t).inRepository(public)
		manifest := func(more string) string {
			return "manifest=" + w.write("release.yml", "version: 1\njobs:\n  one: {file: "+w.file(crashes)+more+"}\n")
		}
		w.action(manifest("")).is("failed/task-failed").hides(printed)
		w.action(manifest(", log-lines: 25"), "force=true").is("failed/task-failed").concludes(printed)
	})
	t.Run("the answer to a probe", func(t *testing.T) {
		w := current(t).inRepository(public)
		w.action("job="+w.file(w.shop("stale", allAtOnce)), strings.TrimPrefix(expects("2"), "--"), "verify-timeout=2s").
			is("failed/verify-failed").hides("this is build stale").concludes(withheld)
	})
	t.Run("the output of a check", func(t *testing.T) {
		w := current(t).inRepository(public)
		fails := func(rw http.ResponseWriter, _ *http.Request) { http.Error(rw, printed, http.StatusServiceUnavailable) }
		w.action("job=" + w.file(job{Group: w.checked(fails), Update: quickly})).is("failed/unhealthy").hides(printed).concludes(withheld)
	})
	t.Run("an internal repository", func(t *testing.T) {
		w := current(t).inRepository(`"private": true, "visibility": "internal"`)
		w.action("job=" + w.file(crashes)).is("failed/task-failed").concludes(printed)
	})
}
