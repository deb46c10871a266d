package workflowtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestOurWorkflowsAndRecipesKeepTheRules(t *testing.T) {
	for _, dir := range []string{".github/workflows", "examples/workflows"} {
		paths, _ := filepath.Glob(filepath.Join(root, dir, "*.yml"))
		if len(paths) == 0 {
			t.Errorf("%s has no workflows", dir)
		}
		for _, path := range paths {
			for _, fault := range Check(root, read(t, path)) {
				t.Errorf("%s: %s", path, fault)
			}
		}
	}
}

func TestEachRuleFindsItsFault(t *testing.T) {
	const (
		deploy  = ".github/workflows/deploy.yml"
		plan    = "examples/workflows/plan-on-pull-requests.yml"
		canary  = "examples/workflows/canary-with-approval.yml"
		preview = "examples/workflows/preview.yml"
		oidc    = "examples/workflows/oidc.yml"
	)
	for _, c := range []struct{ file, from, to, want string }{
		{deploy, "check-index: ${{ needs.deploy.outputs.guard", "check-index: ${{ needs.deploy.outputs.check-index", "pass the guard output"},
		{deploy, "!needs.deploy.outputs.guard", "false", "when the guard is missing"},
		{deploy, "!needs.deploy.outputs.settled", "needs.deploy.outputs.status == 'awaiting-promotion'", "drop the status"},
		{deploy, "needs.target.outputs.digest", "inputs.job", "no known bound"},
		{deploy, "    needs: deploy\n", "    needs: deploy\n    concurrency: one\n", "block a fix"},
		{deploy, "      NOMAD_CLIENT_KEY:\n", "      NOMAD-CLIENT-KEY:\n", "named client-key"},
		{deploy, "secrets.DEPLOY_SECRETS", "toJSON(secrets)", "hold a workflow"},
		{deploy, "secrets.NOMAD_CACERT", "vars.NOMAD_CACERT", "vars unasked"},
		{canary, "jobs:", "concurrency: one\njobs:", "block a fix"},
		{canary, "      rollback:", "      roll-back:", "no input roll-back"},
		{canary, "      NOMAD_TOKEN:", "      NOMAD_KEY:", "no secret NOMAD_KEY"},
		{canary, "vars.NOMAD_ADDR", "secrets.NOMAD_ADDR", "cannot read secrets"},
		{canary, "    with:", "    environment: production\n    with:", "cannot have an environment"},
		{plan, "\n      NOMAD_PLAN_TOKEN: ${{ secrets.NOMAD_PLAN_TOKEN }}", " inherit", "one organization"},
		{plan, "secrets.NOMAD_PLAN_TOKEN", "secrets.plan-token", "named plan-token"},
		{plan, "pull-requests: write", "pull-requests: read", "pull-requests: write"},
		{preview, "head.repo.full_name", "head.repo.fork", "a fork's own"},
		{preview, "dependabot[bot]", "nobody", "Dependabot"},
		{preview, "concurrency: preview", "concurrency: " + strings.Repeat("x", 400), "longer than 400"},
		{"examples/workflows/tailscale.yml", "run: exec ", "run: ", "put exec in front"},
		{oidc, "checkout@v5", "checkout@v4", "Node 20"},
		{oidc, "  id-token: write\n", "", "id-token: write"},
		{oidc, "      url: ${{ steps.deploy.outputs.url }}\n", "", "no url"},
	} {
		broken := strings.ReplaceAll(read(t, filepath.Join(root, c.file)), c.from, c.to)
		if got := strings.Join(Check(root, broken), "\n"); !strings.Contains(got, c.want) {
			t.Errorf("%s with %q for %q: got %q, want %q", c.file, c.to, c.from, got, c.want)
		}
	}
}
