package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/nomadtest"
)

// inDir runs a program that must succeed, and returns what it printed.
func (w *world) inDir(dir, program string, args ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), program, args...)
	cmd.Dir, cmd.Env = w.path(dir), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir}
	out, err := cmd.CombinedOutput()
	w.Log(string(out))
	check(w.T, err)
	return string(out)
}

func (w *world) init(dir string) *outcome {
	w.Helper()
	w.inDir(dir, "git", "init", "-q", "-b", "trunk")
	return &outcome{w: w, log: w.inDir(dir, suite.program, "init")}
}

func smallJob(id, inJob, inGroup string) string {
	return "job \"" + id + "\" {\n" + inJob + "\ngroup \"g\" {\n" + inGroup + "\ntask \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"/bin/true\" }\n}\n}\n}\n"
}

func (w *world) writeMixedRepository(dir string) {
	for name, text := range map[string]string{
		"apps/a/job.nomad.hcl": "variable \"tag\" {}\nvariable \"db_password\" {}\nvariable \"zones\" { type = list(string) }\n" + smallJob("a", "datacenters = var.zones", ""),
		"apps/b/job.nomad.hcl": smallJob("b", `namespace = "shop"`, "volume \"v\" {\ntype = \"host\"\nsource = \"certs\"\nread_only = true\n}"),
		"apps/a/vars.hcl":      `zones = ["dc1"]`,
		"ops/plain.hcl":        smallJob("plain", "", ""),
		"ops/second.nomad":     smallJob("plain", "", ""),
		"ops/api.json":         `{"Job": {"ID": "api", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "raw_exec"}]}]}}`,
		"ops/levant.nomad":     smallJob("levant", "priority = [[ .priority ]]", ""),
		"ops/agent.hcl":        "client { enabled = true }",
		"main.tf":              smallJob("terraform", "", ""),
		"package.json":         `{"name": "shop"}`,
		"vendor/x/x.nomad":     smallJob("vendored", "", ""),
		"build/out.nomad":      smallJob("ignored", "", ""),
		".gitignore":           "build\n",
	} {
		w.write(dir+"/"+name, text)
	}
}

func (w *world) writeManifestRepository(dir string) {
	check(w.T, os.CopyFS(w.path(dir+"/deploy"), os.DirFS("../examples/release")))
}

func TestInitFindsTheJobsAndOverwritesNothing(t *testing.T) {
	w := offline(t)
	w.writeMixedRepository(".")
	w.write(".github/workflows/nomad-plan.yml", "mine")
	w.init(".").says(
		"Kept .github/workflows/nomad-plan.yml", "Left out ops/levant.nomad", "Left out ops/second.nomad", "vendor/x/x.nomad",
		`namespace "shop"`, "host_volume \"certs\" {\n  capabilities = [\"mount-readonly\"]",
		"gh variable set NOMAD_VAR_TAG", "gh secret set NOMAD_VAR_DB_PASSWORD",
	).hides("NOMAD_VAR_ZONES", "agent.hcl", "main.tf", "package.json", "out.nomad")
	equal(t, "the plan workflow", w.read(".github/workflows/nomad-plan.yml"), "mine")
	workflow := strings.Join(strings.Fields(w.read(".github/workflows/nomad-deploy.yml")), " ")
	(&outcome{w: w, log: workflow}).says(`branches: ["trunk"]`, "job: | apps/*/*.nomad.hcl ops/api.json ops/plain.hcl var-file: | apps/a/vars.hcl env:")
}

func TestInitLeavesTheClusterToAManifestThatNamesIt(t *testing.T) {
	w := offline(t)
	w.writeManifestRepository(".")
	w.inDir(".", "git", "init", "-q")
	said := w.inDir(".", suite.program, "init", "--environment", "production")
	(&outcome{w: w, log: said + w.read(".github/workflows/nomad-deploy.yml")}).
		says(`manifest: "deploy/nomad-deploy.yml"`, "id-token: write", `path "nomad/jobs/api"`, "host-volume-create", `host_volume "uploads"`).
		hides("NOMAD_ADDR", "NOMAD_VAR_")
}

func TestThePolicyOfInitDeploysAManifest(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	w.write("job.hcl", smallJob(w.id, `type = "batch"`, ""))
	w.write("nomad-deploy.yml", "version: 1\njobs:\n  one: {file: job.hcl, secrets: [KEY]}\n")
	_, rules, _ := strings.Cut(w.init(".").says("gh secret set DEPLOY_SECRET_KEY").log, "these jobs:")
	rules, _, _ = strings.Cut(rules, "Next:")
	must(w.agent.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: w.id, Rules: rules}, nil))(t)
	token, _, err := w.agent.API.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{w.id}}, nil)
	check(t, err)
	w.env["NOMAD_TOKEN"], w.env["DEPLOY_SECRET_KEY"] = token.SecretID, "a-long-secret-value"
	w.run("deploy").is("completed").says("this run uses nomad-deploy.yml")
}
