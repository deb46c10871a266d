//go:build container

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// The recipe is run as it stands, with the manifest of its comment.
func TestContainerTestedCanaryRecipeUnderAct(t *testing.T) {
	needProgram(t, "curl")
	w := offline(t).on(ownAgent(t, nomadtest.Options{ACL: true}))
	w.id = "shop"
	recipe := w.example("workflows/tested-canary.yml")
	w.write("repo/.github/workflows/deploy.yml", recipe)
	w.write("repo/nomad-deploy.yml", strings.ReplaceAll(strings.Join(regexp.MustCompile(`(?m)^#   .*\n`).FindAllString(recipe, -1), ""), "#   ", ""))
	w.write("action/action.yml", strings.Replace(w.example("../action.yml"), "image: Dockerfile", "image: docker://"+image, 1))
	const takesTag = "variable \"tag\" {}\n"
	w.write("repo/migrate.nomad.hcl", takesTag+w.hcl(job{ID: "migrate", Type: "batch", Script: "echo migrated for ${var.tag}"}))
	w.write("repo/smoke.nomad.hcl", takesTag+w.hcl(job{ID: "smoke", Type: "batch", Script: fetchesBuild("${var.tag}")}))
	w.inDir("repo", "git", "init", "--quiet", "--initial-branch=main")
	push := func(tag, serves string) (*outcome, bool) {
		w.write("repo/build.sh", "echo "+tag)
		w.write("repo/shop.nomad.hcl", takesTag+w.hcl(w.shop(serves, oneCanary)))
		log, passed := w.actIn(w.path("repo"), "push", "--local-repository", "nomaddeploy/nomad-deploy@v1="+w.path("action"))
		return &outcome{w: w, log: log}, passed
	}
	w.deploy(w.shop("1", oneCanary)).is("healthy")
	before := w.runningIDs()

	o, passed := push("2", "wrong")
	equal(t, "the wrong page's passing", passed, false)
	o.says("| migrated for 2", "failed on the canaries")
	w.stillRun(before...)

	o, passed = push("3", "${var.tag}")
	equal(t, "the good build's passing", passed, true)
	o.says("| migrated for 3", "verified on the canaries", "verified on the rollout")
	equal(t, "promoted", w.deployment().TaskGroups["app"].Promoted, true)
}
