package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

const fixtures = "../internal/job/jobspec/testdata/parity"

var randomUUID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}`)

// sameAsNomad renders a file, from its own folder, with both programs. Reading
// both into api.Job evens out the fields that only our newer module prints.
func sameAsNomad(t *testing.T, file string, flags []string, env ...string) {
	t.Helper()
	render := func(program string, args ...string) *api.Job {
		cmd := exec.Command(program, append(args, filepath.Base(file))...)
		var stderr strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = filepath.Dir(file), append(env, "CHECKPOINT_DISABLE=1", "NOMAD_ADDR=http://127.0.0.1:1"), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, &stderr)
		}
		var printed struct{ Job *api.Job }
		check(t, json.Unmarshal(randomUUID.ReplaceAll(out, []byte("uuidv4()")), &printed))
		return printed.Job
	}
	theirs := []string{"job", "run", "-output"}
	if name := filepath.Base(file); name == "wrapped.json" || name == "bare.json" {
		theirs = append(theirs, "-json")
	}
	want := render(must(nomadtest.Binary(t.Context(), nomadtest.Current))(t), slices.Concat(theirs, flags)...)
	if diff := cmp.Diff(want, render(suite.program, append([]string{"render"}, flags...)...)); diff != "" {
		t.Errorf("render differs from the Nomad CLI (-theirs +ours):\n%s", diff)
	}
}

func TestRenderMatchesTheCLI(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"functions.nomad.hcl", "everything.nomad.hcl", "hcl-syntax.json", "wrapped.json", "bare.json"} {
		t.Run(name, func(t *testing.T) { sameAsNomad(t, filepath.Join(fixtures, name), nil) })
	}
	sameAsNomad(t, filepath.Join(fixtures, "language.nomad.hcl"),
		[]string{"-var", "tag=1.10", "-var", "untyped=[007]", "-var", "replicas=003", "-var", "ports={a = 1, b = 0}", "-var", "debug=true", "-var-file", "language.vars"},
		"NOMAD_VAR_from_env=set", "NOMAD_VAR_tag=loses", "NOMAD_VAR_undeclared=ignored")
}

func TestRenderMatchesTheCLIOnJobFiles(t *testing.T) {
	t.Parallel()
	for _, f := range corpus(t) {
		t.Run(f.File, func(t *testing.T) { sameAsNomad(t, f.File, f.flags()) })
	}
}
