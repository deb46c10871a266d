package e2e

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestAFailedReleaseComesBackWithTuningAndDrift(t *testing.T) {
	w := withName(t)
	w.do("deploy", w.of("a", job{Task: env("1")})).is("healthy")
	crashing := w.of("a", job{Task: env("2"), Mock: mockCrash})

	w.edit("a", func(task *api.Task) { task.Resources.CPU = new(30) })
	w.do("deploy", crashing, "--rollback").is("failed/task-failed").isRelease(2)
	w.do("status").is("healthy").isRelease(1)

	w.edit("a", func(task *api.Task) { task.Env["V"] = "by-hand" })
	w.do("deploy", crashing, "--rollback").is("failed/task-failed")
	equal(t, "the job", w.valueOf("a"), "by-hand")
	w.do("status").is("drifted/drift")
}
