package e2e

import (
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func TestARightThatTheRunWillNeedIsAskedForBeforeAnyWrite(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	as := func(more ...string) string {
		return "--token=" + w.token(capabilities(append(more, "register-job", "plan-job", "read-job")...))
	}
	version := func(value string) job { return job{Task: env(value), Update: "canary = 1\nmin_healthy_time = \"1s\""} }
	w.deploy(version("1"), as()).is("healthy")

	for flag, lacking := range map[string]string{
		"--rollback":                       ": fail-deployment, stable-job, promote-deployment.",
		"--promote":                        ": promote-deployment.",
		"--verify-url=http://127.0.0.1:1/": ": stable-job, fail-deployment.",
	} {
		w.deploy(version("2"), as(), flag).is("rejected/access-denied").says(lacking).changed(false)
	}
	w.byID("stop", "--purge", as("deregister-job")).is("rejected/access-denied").says(": purge-job.")
	equal(t, "the live version", *w.live().Version, 0)

	w.deploy(version("2"), as("promote-deployment"), "--promote").is("healthy")
	w.byID("rollback", as()).is("rejected/access-denied").says(": promote-deployment.").changed(false)
	broken := version("3")
	broken.Mock = mockCrash
	o := w.deploy(broken, as("fail-deployment", "stable-job", "promote-deployment"), "--rollback").is("failed/task-failed")
	equal(t, "rolled back", o.Jobs[0].RolledBack, true)
}
