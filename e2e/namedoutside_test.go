package e2e

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// These tests are about what people and other names do to a release between its runs.

func TestAReleaseThatWasPromotedByHandIsGood(t *testing.T) {
	w := withName(t)
	version := func(value string) string {
		return w.of("a", job{Task: env(value), Update: "canary = 1\nmin_healthy_time = \"1s\""})
	}
	w.do("deploy", version("1")).is("healthy")
	waiting := w.do("deploy", version("2")).is("awaiting-promotion")
	_, _, err := w.agent.API.Deployments().PromoteAll(waiting.Jobs[0].DeploymentID, nil)
	check(t, err)
	w.settle("a")
	equal(t, "the release's status", w.do("history").Release.Status, result.Healthy)
	w.do("deploy", version("3"), "--promote").is("healthy").isRelease(3)
	w.do("rollback").is("healthy").hides("passing over")
	equal(t, "the job", w.valueOf("a"), "2")
}

func TestPromotePrunesNothingWhileAJobIsDown(t *testing.T) {
	w := withName(t)
	web := func(value string) string {
		return w.of("web", job{Task: env(value), Update: "canary = 1\nmin_healthy_time = \"1s\""})
	}
	w.do("deploy", web("1"), w.of("old", job{})).is("healthy")
	renamed := []string{web("2"), w.of("new", job{}), "--prune"}
	w.do("deploy", renamed...).is("awaiting-promotion")
	_, _, err := w.agent.API.Jobs().Deregister(w.id+"-new", false, nil)
	check(t, err)

	w.do("promote", "--prune").is("failed/stopped").says("was not pruned")
	equal(t, "the old job's being stopped", *w.job("old").Stop, false)
	w.do("deploy", renamed...).is("healthy")
	equal(t, "the old job's being stopped", *w.job("old").Stop, true)
}

func TestResourcesThatARevertBringsBackAreNoTuning(t *testing.T) {
	w := withName(t)
	version := func(memory string) string { return w.of("a", job{Task: env(memory), Resources: "memory = " + memory}) }
	w.do("deploy", version("32")).is("healthy")
	w.do("deploy", w.of("a", job{Mock: mockCrash, Update: patiently, Resources: "memory = 40"}), "--rollback").is("failed/task-failed")
	w.do("deploy", version("48")).is("healthy")
	_, _, err := w.agent.API.Jobs().Revert(w.id+"-a", 0, nil, nil, "", "")
	check(t, err)
	w.settle("a")
	w.do("deploy", version("48")).is("healthy").warns(result.CodeDrift).hides(string(result.CodeResourcesPreserved))
	equal(t, "the memory", *w.job("a").TaskGroups[0].Tasks[0].Resources.MemoryMB, 48)
}

func TestPromotingOneJobDoesNotMakeItsReleaseHealthy(t *testing.T) {
	w := withName(t)
	files := func(value string) []string {
		j := job{Task: env(value), Update: "canary = 1\nmin_healthy_time = \"1s\""}
		return []string{w.of("a", j), w.of("b", j)}
	}
	w.do("deploy", files("1")...).is("healthy")
	w.do("deploy", files("2")...).is("awaiting-promotion")
	equal(t, "the status after one job", w.do("promote", "--job-id", w.id+"-a").is("healthy").Release.Status, result.AwaitingPromotion)
	equal(t, "the status after both", w.do("promote", "--job-id", w.id+"-b").is("healthy").isRelease(2).Release.Status, result.Healthy)
}

func TestAnEditThatReplacesTuningIsTheReleasesOwn(t *testing.T) {
	w := withName(t)
	sized := func(memory int) string {
		return w.of("web", job{Resources: fmt.Sprintf("cpu = 10\nmemory = %d", memory)})
	}
	w.do("deploy", sized(64)).is("healthy")
	w.edit("web", func(task *api.Task) { task.Resources.MemoryMB = new(200) })
	w.do("deploy", sized(96)).is("healthy").isRelease(2)
	w.do("stop").is("done")
	w.do("rollback", "--to-release=2").is("healthy")
	equal(t, "the memory", *w.job("web").TaskGroups[0].Tasks[0].Resources.MemoryMB, 96)
}
