package e2e

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/nomadtest"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

func TestMissingVariable(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	path := "nomad/jobs/" + w.id
	rendering := func(data string) job {
		return job{Task: fmt.Sprintf("template {\ndestination = \"local/t\"\ndata = %q\n}", data)}
	}
	reader := rendering(fmt.Sprintf("{{ with nomadVar %q }}{{ end }}", path))
	isSilent := func(o *outcome) {
		t.Helper()
		equal(t, "a finding on the variable", o.is("planned").hasWarning(result.CodeVariableMissing), false)
	}
	file := w.file(reader)
	w.run("plan", file).is("planned").warns(result.CodeVariableMissing).says(path)

	w.deploy(job{}).is("healthy")
	w.deploy(reader).is("rejected/outage").says(path)
	equal(t, "the version", *w.live().Version, 0)
	w.run("plan", file, "--allow=variable-missing").is("planned").warns(result.CodeOutage)
	isSilent(w.run("plan", w.file(rendering(fmt.Sprintf("{{ if nomadVarExists %q }}{{ nomadVar %[1]q }}{{ end }}", path)))))
	isSilent(w.run("plan", "--manifest", w.write("writes.yml", fmt.Sprintf("version: 1\njobs:\n  app:\n    file: %s\n    config: {A: b}\n", file))))
	setup := w.file(job{ID: w.id + "-setup", Type: "batch"})
	needs := w.write("needs.yml", fmt.Sprintf("version: 1\njobs:\n  setup:\n    file: %s\n  app:\n    file: %s\n    needs: [setup]\n", setup, file))
	w.run("plan", "--manifest", needs).is("planned").warns(result.CodeVariableMissing)

	canaries := reader
	canaries.Update = "canary = 1"
	w.run("plan", w.file(canaries)).is("planned").warns(result.CodeVariableMissing)

	w.env["NOMAD_TOKEN"] = w.token(capabilities("read-job", "submit-job"))
	isSilent(w.run("plan", file))
	w.env["NOMAD_TOKEN"] = w.agent.Token
	_, _, err := w.agent.API.Variables().Create(&api.Variable{Path: path, Items: api.VariableItems{"a": "b"}}, nil)
	check(t, err)
	isSilent(w.run("plan", file))
}
