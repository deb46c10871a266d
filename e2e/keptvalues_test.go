package e2e

import (
	"strings"
	"testing"
)

func TestARunWithNoNameLeavesTheSecretsThatANameKeeps(t *testing.T) {
	w := withName(t)
	manifest := w.manifest(w.listed("web", job{Type: "batch", Job: "parameterized {}"}, "secrets: KEY"))
	deploy := func(secret string, flags ...string) *outcome {
		w.env["DEPLOY_SECRET_KEY"] = secret
		return w.run(append([]string{"deploy", manifest, "--preserve-counts=true"}, flags...)...).is("registered")
	}
	// The name takes over a value that a run with no name has stored.
	deploy("the-first-secret")
	deploy("the-first-secret", "--release", w.id).changed(false)
	deploy("the-second-secret", "--release", w.id).isRelease(2)
	deploy("a-stray-secret")
	deploy("the-second-secret")
	// Nomad retains the newest stable version however old it is, and that must not be the stray one.
	_, _, err := w.agent.API.Jobs().Stable(w.id+"-web", *w.job("web").Version, true, nil)
	check(t, err)
	for i := range 8 {
		_, _, err := w.agent.API.Jobs().Scale(w.id+"-web", "app", new(2-i%2), "", false, nil, nil)
		check(t, err)
	}
	// This token has no right to the record.
	onlyTheJob := strings.Replace(capabilities("submit-job", "read-job"), "] }", "]\nvariables {\npath \"nomad/jobs/*\" { capabilities = [\"read\", \"write\"] }\n}\n}", 1)
	deploy("the-second-secret", "--token", w.token(onlyTheJob))
	stored := w.storedValues("web")
	equal(t, "the first secret's being stored", strings.Contains(stored, "the-first-secret"), true)
	equal(t, "the stray secret's being stored", strings.Contains(stored, "a-stray-secret"), false)

	w.do("rollback", "--to-release=1").is("registered").changed(true)
	w.run("stop", manifest, "--purge").is("done")
	equal(t, "the values after a purge", w.storedValues("web"), "[]")
}
