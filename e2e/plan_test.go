package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/fixture"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func (w *world) plan(j job, flags ...string) *outcome {
	w.Helper()
	return w.run(append([]string{"plan", w.file(j)}, flags...)...)
}

func TestPlanCountsAndDiffs(t *testing.T) {
	everyVersion(t, func(w *world) {
		const rolling = "min_healthy_time = \"10ms\"\nmax_parallel = 2\n"
		base := job{Count: "3", Update: rolling}
		w.plan(base).is("planned").changed(true).says("The job is new", `+ group "app"`, `group "app": 3 to create`).hides("kill_timeout")
		equal(w.T, "the job exists", w.live() != nil, false)
		w.deploy(base).is("healthy")

		proxy := w.through(nil)
		w.plan(base).is("planned").changed(false).says("No changes")
		w.plan(base, "--force").is("planned").changed(true).says("3 to replace")
		w.plan(job{Count: "4", Update: rolling, Mock: `run_for = "2h"`}).says(`task "main" (restarts)`, `run_for = "2h"`, "count = 4", "1 to create, 3 to replace")
		w.plan(job{Count: "3", Update: rolling + "canary = 1", Task: env("2")}).says("1 to start as a canary, 3 to replace")
		w.plan(job{Count: "1", Update: `min_healthy_time = "90s"`}).says(`min_healthy_time = "1m30s"`, "1 to update in place, 2 to stop")
		w.plan(job{Count: "3", Update: rolling, Job: spreadOut}).changed(true).says(`+ spread.attribute = "${node.unique.name}"`)

		base.Resources = "cpu = 10\nmemory = 999999"
		w.plan(base, "--preserve-resources=true").changed(false).warns(result.CodeResourcesPreserved)
		w.plan(base).is("planned").warns(result.CodeUnplaceable).says("memory = 64", "memory = 999999", "with no node").at(0)
		for _, r := range proxy.Requests() {
			equal(w.T, r.Path+" only reads", r.Method == http.MethodGet || strings.HasSuffix(r.Path, "/plan"), true)
		}
	})
}

func TestPlanSaysThatAFailedJobWouldRunAgain(t *testing.T) {
	w := current(t)
	w.deploy(job{Type: "batch", Script: crash}).is("failed/task-failed")
	w.plan(job{Type: "batch", Script: crash}).is("planned").changed(true).says("would try it again").at(0)
}

func TestPlanShowsPreemptions(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{}))
	_, _, err := w.agent.API.Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{PreemptionConfig: api.PreemptionConfig{ServiceSchedulerEnabled: true}}, nil)
	check(t, err)
	const most = "cpu = 10\nmemory = 150000"
	w.deploy(job{ID: w.id + "-low", Job: "priority = 10", Resources: most}).is("healthy")
	w.plan(job{Job: "priority = 90", Resources: most}).is("planned").says("preempts allocation", w.id+"-low")
}

func TestCheckIndex(t *testing.T) {
	w := current(t)
	planned := func(jobs ...job) string {
		var files []string
		for _, j := range jobs {
			files = append(files, w.file(j))
		}
		return w.action("command=plan", "job="+strings.Join(files, "\n")).is("planned").outputs["check-index"]
	}
	equal(t, "a new job's index", planned(job{}), "0")
	w.deploy(job{}, "--check-index=0").is("healthy")
	w.deploy(job{Task: env("1")}, "--check-index=0").is("rejected/check-index")
	index := planned(job{Task: env("1")})
	w.deploy(job{Task: env("1")}, "--check-index", index).is("healthy")
	w.deploy(job{Task: env("2")}, "--check-index", index).is("rejected/check-index").says("as version 1")
	w.run("stop", "--job-id", w.id, "--check-index", index).is("rejected/check-index")

	first, second := job{Task: env("2")}, job{ID: w.id + "-b"}
	both := []string{"job=" + w.file(first) + "\n" + w.file(second), "check-index=" + planned(first, second)}
	w.action(both[0], "check-index="+index).is("rejected/input").says("job=index")
	w.action(both...).is("healthy")
	w.action(both...).is("rejected/check-index")
}

func TestTwoPlansLeaveOneCommentAndNoSecret(t *testing.T) {
	w := current(t)
	hub := w.onGitHub()
	with := func(secret string) string {
		defer w.commit()
		return w.file(job{
			Script: "X=" + secret + "-env; " + sleep,
			Task:   env(secret+"-env") + template(secret+"-template") + fmt.Sprintf("\nmeta {\napi_token = %q\nowner = %q\n}", secret+"-meta", "team-"+secret[:3]),
		})
	}
	w.action("job=" + with("old-value")).is("healthy")
	for range 230 {
		hub.Say("Looks good.")
	}
	for _, secret := range []string{"new-value", "3rd-value"} {
		o := w.action("command=plan", "comment=true", "job="+with(secret)).is("planned").says("env.V = (hidden)", "data = (hidden)")
		comments := hub.BotComments()
		equal(t, "the number of comments", len(comments), 1)
		equal(t, "the comment is up to date", strings.Contains(comments[0], "team-"+secret[:3]), true)
		equal(t, "the comment has Nomad's address", strings.Contains(comments[0], w.agent.Address), false)
		o.summary += comments[0]
		o.hides("old-value", secret)
	}
	w.action("command=plan", "show-values=true", "job="+with("new-value")).says("old-value-env", "new-value-template")

	w.action("command=plan", "comment=true", "job="+w.file(job{ID: w.id + "-other"})).is("planned")
	equal(t, "the number of comments for two targets", len(hub.BotComments()), 2)
}

func TestComments(t *testing.T) {
	w := offline(t)
	hub := w.onGitHub()
	run := func(more ...string) *outcome {
		return w.action(append(more, "command=check", "comment=true", "job=job.hcl")...)
	}
	w.write("job.hcl", w.hcl(job{}))
	run("github-token=" + fixture.ForkToken).is("checked").warns(result.CodeGitHub).says("pull-requests: write")
	run().is("checked").hides(fixture.WorkflowToken)

	w.write("job.hcl", "job {")
	run().is("rejected/job-file")
	comments := hub.BotComments()
	equal(t, "a broken file updates its comment", len(comments) == 1 && strings.Contains(comments[0], "rejected"), true)

	copied := w.onGitHub()
	copied.Say(comments[0])
	run()
	equal(t, "comments beside a person's copy of ours", len(copied.BotComments()), 1)

	// Should the guard fail, the request ends at this proxy.
	proxy := nomadtest.NewProxy(hub.URL, answer(http.StatusBadGateway, ""))
	t.Cleanup(proxy.Close)
	w.env["ACT"], w.env["GITHUB_API_URL"], w.env["HTTPS_PROXY"] = "true", "https://api.github.invalid", proxy.URL
	run().says("under act")
	equal(t, "the number of requests under act", len(proxy.Requests()), 0)
}

func TestAHugeDiffFits(t *testing.T) {
	w := current(t)
	hub := w.onGitHub()
	line := "::error::``` <b> @octocat ##[error] " + strings.Repeat("é", 30) + "\n"
	w.write("big.txt", strings.Repeat(line, 10<<20/len(line)+1))
	file := w.file(job{Task: "template {\ndata = file(\"big.txt\")\ndestination = \"local/t\"\n}"})
	w.quiet = true
	o := w.action("command=plan", "comment=true", "show-values=true", "job="+file).is("planned").says("more lines").hides("\n::error")
	comments := hub.BotComments()
	equal(t, "the comment keeps the verdict", len(comments) == 1 && strings.Contains(comments[0], w.id+": planned"), true)
	equal(t, "the summary fits, and has the diff", len(o.summary) < 1<<20 && strings.Contains(o.summary, "octocat"), true)
	equal(t, "the outputs fit", len(w.read("outputs")) < 100<<10, true)
	equal(t, "the log has a command", strings.Contains(o.log, "##["), false)
}
