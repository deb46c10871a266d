//go:build container

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func TestStackVault(t *testing.T) {
	t.Parallel()
	needProgram(t, "vault")
	vault := must(nomadtest.StartVault(t.Context()))(t)
	t.Cleanup(vault.Stop)
	check(t, vault.Call(t.Context(), http.MethodPost, "/v1/secret/data/allowed/db", `{"data": {"password": "x"}}`, nil))
	// These retries take 6 s, so a task is seen waiting before it fails.
	agent := ownAgent(t, nomadtest.Options{Vault: vault, Config: "client {\ntemplate {\nvault_retry {\nattempts = 2\nbackoff = \"2s\"\n}\n}\n}"})

	reading := func(role, path string) job {
		data := fmt.Sprintf(`{{ with secret %q }}{{ .Data.data.password }}{{ end }}`, path)
		return job{Task: fmt.Sprintf("vault { role = %q }\ntemplate {\ndata = %q\ndestination = \"secrets/db\"\n}", role, data)}
	}
	t.Run("readable", func(t *testing.T) {
		offline(t).on(agent).deploy(reading("tasks", "secret/data/allowed/db")).is("healthy")
	})
	for name, c := range map[string]struct{ role, path, cause, advice string }{
		"no such role":   {"nope", "secret/data/allowed/db", `has no role "nope" (role "nope" could not be found)`, "Create that role"},
		"denied path":    {"tasks", "secret/data/other", "is denied the path secret/data/other in Vault (permission denied)", "Allow that path"},
		"missing secret": {"tasks", "secret/data/allowed/none", "secret/data/allowed/none, which does not exist in Vault", "Write that secret"},
	} {
		t.Run(name, func(t *testing.T) {
			o := offline(t).on(agent).recorded(name).deploy(reading(c.role, c.path)).
				is("failed/task-failed").concludes(c.cause, c.advice).hides("Mend the template", "command, user and mounts", "Create what the template")
			equal(t, "the number of causes", strings.Count(o.log[strings.LastIndex(o.log, "\n\n"):], "events:"), 1)
		})
	}
}
