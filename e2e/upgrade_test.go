package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// firstRelease is the commit at which version 1 of every stored format was released.
const firstRelease = "af74567"

// buildRelease builds the program as it was at a commit of this repository. It lies at the top of that commit's files.
// It gives the compiler no flags of its own, so Go's cache has its dependencies from the build of today's program.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	dir := t.TempDir()
	for _, step := range [][]string{
		{needProgram(t, "git"), "clone", "--quiet", "--shared", "--no-checkout", must(filepath.Abs(".."))(t), "."},
		{"git", "checkout", "--quiet", commit},
		// The linker has less to do without debug information.
		{"go", "build", "-ldflags=-s -w", "-o", "nomad-deploy", "./entrypoint/nomad-deploy"},
	} {
		cmd := exec.CommandContext(t.Context(), step[0], step[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s\nThis test needs the repository's whole history.", strings.Join(step, " "), err, out)
		}
	}
	return filepath.Join(dir, "nomad-deploy")
}

func TestWhatTheFirstReleaseDeployedIsCarriedOn(t *testing.T) {
	w := offline(t)
	old := buildRelease(t, firstRelease)
	w.on(ownAgent(t, nomadtest.Options{ACL: true}))
	examples := filepath.Join(filepath.Dir(old), "examples")
	w.env["NOMAD_TOKEN"] = w.token(string(must(os.ReadFile(filepath.Join(examples, "acl", "release.hcl")))(t)))
	release := []string{"--manifest", filepath.Join(examples, "release", "nomad-deploy.yml"), "--environment", "staging"}
	run := func(program, command, secret string, flags ...string) *outcome {
		w.env["DEPLOY_SECRET_DATABASE_URL"] = secret
		p := w.command(slices.Concat([]string{command, "--json"}, release, flags)...)
		p.cmd.Path = program
		check(t, p.cmd.Start())
		return p.wait()
	}
	apiSecret := func() string {
		variable, _, err := w.agent.API.Variables().Read("nomad/jobs/api", nil)
		check(t, err)
		return variable.Items[secrets.KeysOf(w.liveJob("api"))["DATABASE_URL"]]
	}
	allocations := func(o *outcome) (ids []string) {
		for _, job := range o.Jobs {
			ids = append(ids, job.AllocationIDs...)
		}
		return ids
	}

	run(old, "deploy", "first-secret").is("healthy")
	// The marker is a stored format too.
	before := allocations(run(old, "deploy", "second-secret", "--force").is("healthy"))

	run(suite.program, "plan", "second-secret").is("planned").changed(false)
	after := allocations(run(suite.program, "deploy", "second-secret").is("healthy").changed(false))
	equal(t, "the allocations after the upgrade", fmt.Sprint(after), fmt.Sprint(before))

	run(suite.program, "rollback", "").is("healthy").changed(true)
	equal(t, "the secret after a rollback", apiSecret(), "first-secret")
	before = allocations(run(suite.program, "deploy", "third-secret").is("healthy").changed(true))
	equal(t, "the secret after a rotation", apiSecret(), "third-secret")

	w.env["NOMAD_TOKEN"] = w.token(w.example("acl/release.hcl"))
	named := run(suite.program, "deploy", "third-secret", "--release=shop").is("healthy").changed(false)
	equal(t, "the allocations after naming the release", fmt.Sprint(allocations(named)), fmt.Sprint(before))
	equal(t, "the number of the release", named.Release.Number, 1)

	run(suite.program, "stop", "", "--purge", "--release=shop").is("done")
	left, _, err := w.agent.API.Variables().List(nil)
	check(t, err)
	equal(t, "the number of variables that are left", len(left), 0)
}
