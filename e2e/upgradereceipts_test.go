package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// beforeReceipts is the last release that wrote no receipts.
const beforeReceipts = "ec86083"

// upgrade is a release of the jobs web and worker, which an earlier build has deployed.
type upgrade struct {
	*world
	old string
	// name has the flag for the release's name, if it has one.
	name []string
}

// files returns the flag for a manifest of the two jobs at these builds.
func (u upgrade) files(web, worker string) string {
	return u.manifest(u.listed("web", sized(64, web), "secrets: TOKEN", "config: {LEVEL: info}"), u.listed("worker", sized(64, worker)))
}

func (u upgrade) startOld(args ...string) *process {
	p := u.command(slices.Concat(args, u.name, []string{"--json"})...)
	p.cmd.Path = u.old
	check(u.T, p.cmd.Start())
	return p
}

func (u upgrade) today(args ...string) *outcome {
	u.Helper()
	return u.run(slices.Concat(args, u.name)...)
}

func (u upgrade) awaitStable(name string) {
	u.eventually(name+" is stable", func() bool { return *u.named(name).Stable })
}

// killOld kills a deploy of the earlier build once it has registered the worker. Nomad finishes the rollout alone.
func (u upgrade) killOld(manifest string) {
	// The run gets no news of the rollout, so it cannot end before it is killed.
	u.through(func(reply http.ResponseWriter, r *http.Request, forward http.Handler) {
		if worker, _, err := u.agent.API.Jobs().Info(u.id+"-worker", nil); err == nil && *worker.Version > 0 {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(reply, r)
	})
	p := u.startOld("deploy", manifest)
	u.eventually("the run has registered the worker", func() bool { return *u.named("worker").Version > 0 })
	p.kill()
	u.env["NOMAD_ADDR"] = u.agent.Address

	// To release the run's lock with its own ID saves the 35 s in which it would run out.
	lock, _, err := u.agent.API.Variables().Peek("nomad-deploy/"+u.id+"/~/lock", nil)
	check(u.T, err)
	if lock != nil {
		lock.Items = nil
		_, _, err = u.agent.API.Variables().ReleaseLock(lock, nil)
		check(u.T, err)
	}
}

// runs asserts each job's build and memory.
func (u upgrade) runs(want string) {
	u.Helper()
	var got []string
	for _, name := range []string{"web", "worker"} {
		task := u.named(name).TaskGroups[0].Tasks[0]
		got = append(got, fmt.Sprintf("%s %s at %d MB", name, task.Env["V"], *task.Resources.MemoryMB))
	}
	equal(u.T, "what runs", strings.Join(got, ", "), want)
}

// footprint changes if a job gets a new version or allocation, or a task restarts.
func (u upgrade) footprint(name string) string {
	lines := []string{fmt.Sprint("version ", *u.named(name).Version)}
	for _, a := range u.allocsOf(u.id + "-" + name) {
		if a.DesiredStatus == api.AllocDesiredStatusRun {
			lines = append(lines, fmt.Sprint(a.ID, " ", a.ClientStatus, " ", a.TaskStates["main"].Restarts))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func TestWhatWasDeployedBeforeReceiptsIsCarriedOn(t *testing.T) {
	t.Parallel()
	old := buildRelease(t, beforeReceipts)
	for _, kind := range []string{"unnamed", "named"} {
		t.Run(kind, func(t *testing.T) {
			u := upgrade{world: current(t), old: old}
			if kind == "named" {
				u.name = []string{"--release", u.id}
			}
			u.env["DEPLOY_SECRET_TOKEN"] = "the-same-throughout"
			u.startOld("deploy", u.files("1", "1")).wait().is("healthy")
			u.startOld("deploy", u.files("2", "1")).wait().is("healthy")
			u.editByHand(u.id+"-web", func(task *api.Task) { task.Resources.MemoryMB = new(128) })
			u.awaitStable("web")
			u.killOld(u.files("2", "2"))
			u.awaitStable("worker")
			web, worker := u.footprint("web"), u.footprint("worker")

			u.today("plan", u.files("2", "2")).is("planned").changed(false)
			u.today("deploy", u.files("2", "2")).is("healthy").changed(false)
			u.today("status", u.files("2", "2")).is("healthy")
			equal(t, "web after the upgrade", u.footprint("web"), web)
			equal(t, "worker after the upgrade", u.footprint("worker"), worker)
			u.runs("web 2 at 128 MB, worker 2 at 64 MB")
			if kind == "named" {
				var releases []string
				for _, release := range u.today("history").is("done").Releases {
					releases = append(releases, fmt.Sprint(release.Number, " ", release.Status))
				}
				slices.Sort(releases)
				equal(t, "the history", strings.Join(releases, ", "), "1 healthy, 2 healthy, 3 healthy")
			}

			// One rollback goes between two of the earlier build's versions, and one from today's to the earlier build's.
			u.today("rollback", "--job-id", u.id+"-worker").is("healthy").changed(true)
			equal(t, "web after the rollback of worker", u.footprint("web"), web)
			u.runs("web 2 at 128 MB, worker 1 at 64 MB")
			u.today("deploy", u.files("3", "3")).is("healthy").changed(true)
			u.runs("web 3 at 128 MB, worker 3 at 64 MB")
			u.today("rollback", u.files("3", "3")).is("healthy").changed(true)
			u.runs("web 2 at 128 MB, worker 1 at 64 MB")
		})
	}
}
