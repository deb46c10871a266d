package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/test/fixture"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// withSecret deploys a manifest's job whose tasks get the secret KEY.
func (w *world) withSecret(j job, secret string) *process {
	w.Helper()
	w.env["DEPLOY_SECRET_KEY"] = secret
	return w.start("deploy", w.manifest(w.listed("job", j, "secrets: [KEY]")))
}

// hasEveryValue asserts that no retained version reads a value that is gone.
func (w *world) hasEveryValue() {
	w.Helper()
	variable, _, err := w.agent.API.Variables().Read("nomad/jobs/"+w.id+"-job", nil)
	check(w.T, err)
	versions, _, _, err := w.agent.API.Jobs().Versions(w.id+"-job", false, nil)
	check(w.T, err)
	for _, version := range versions {
		if key := secrets.KeysOf(version)["KEY"]; variable.Items[key] == "" {
			w.Errorf("version %d reads %s, which is gone", *version.Version, key)
		}
	}
}

func TestAChildKeepsItsValue(t *testing.T) {
	t.Parallel()
	for name, block := range map[string]string{"dispatched": "parameterized {}", "periodic": `periodic { crons = ["0 0 29 2 *"] }`} {
		for _, listing := range []string{"list-jobs", "read-job"} {
			t.Run(name+" with "+listing, func(t *testing.T) {
				w := online(t, nomadtest.Options{ACL: true})
				w.quiet = true
				w.env["NOMAD_TOKEN"] = w.token(fmt.Sprintf(`namespace "default" {
  capabilities = ["submit-job", "read-job", "dispatch-job", %q]
  variables {
    path "nomad/jobs/*" { capabilities = ["read", "write", "destroy"] }
  }
}`, listing))
				parent := job{Type: "batch", Job: block, Mock: `run_for = "1h"`}
				w.withSecret(parent, "value-0").wait()
				child := w.run("dispatch", "--job-id", w.id+"-job", "--wait=false").is("registered").Jobs[0].ID
				for i := range 7 {
					w.withSecret(parent, fmt.Sprint("value-", i+1)).wait().changed(true)
				}
				equal(t, "the values", w.storedValues("job"), "[value-0 value-2 value-3 value-4 value-5 value-6 value-7]")
				w.run("stop", "--job-id", w.id+"-job", "--purge").is("done")
				equal(t, "the values after a purge", w.storedValues("job"), "[value-0]")

				w.run("stop", "--job-id", child).is("done")
				w.eventually("the child is dead", func() bool { return *w.liveJob(child).Status == "dead" })
				w.run("stop", "--job-id", w.id+"-job", "--purge").is("done")
				equal(t, "the values after the child has ended", w.storedValues("job"), "[]")
			})
		}
	}
}

func TestAValueStaysForARunThatIsAboutToRegister(t *testing.T) {
	w := current(t)
	w.withSecret(job{}, "value-a").wait().is("healthy")

	// The run is held at its register, and never hears of it.
	arrived, release, landed := make(chan struct{}), make(chan struct{}), make(chan struct{})
	w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isRegister(r) {
			close(arrived)
			<-release
			nomadtest.Swallow(r, forward)
			close(landed)
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(rw, r)
	})
	cancelled := w.withSecret(job{}, "value-b")
	<-arrived
	w.through(nil)
	w.withSecret(job{}, "value-a").wait().is("healthy").changed(false)
	close(release)
	<-landed
	check(t, cancelled.cmd.Process.Signal(os.Interrupt))
	cancelled.wait().is("cancelled/cancelled")

	equal(t, "the live version", *w.named("job").Version, 1)
	w.hasEveryValue()
}

func TestLargeSecretCanBeRotatedForEver(t *testing.T) {
	bothVersions(t, func(w *world) {
		w.quiet = true
		large := func(i int) string { return strings.Repeat(fmt.Sprintf("%04d-", i), 2000) }
		parent := job{Type: "batch", Job: "parameterized {}"}
		var refuses atomic.Bool
		w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if isRegister(r) && refuses.Load() {
				http.Error(rw, "not now", http.StatusBadRequest)
				return
			}
			forward.ServeHTTP(rw, r)
		})
		for i := range 9 {
			// Each run that fails leaves a value behind, or has made room for one in vain.
			refuses.Store(true)
			w.withSecret(parent, large(100+i)).wait().says("not now")
			if i > 0 {
				w.hasEveryValue()
			}
			refuses.Store(false)
			w.withSecret(parent, large(i)).wait().is("registered")
			w.hasEveryValue()
		}
		w.withSecret(parent, large(1)+large(2)).wait().is("rejected/secret").says("still need")
		w.hasEveryValue()
	})
}

func TestValueThatAClientCannotRenderIsRefused(t *testing.T) {
	w := current(t)
	dump := job{Type: "batch", Script: `printf %s "$KEY" | wc -c > ` + w.path("size")}
	w.withSecret(dump, strings.Repeat("<>&", 7400)).wait().is("rejected/secret").says("base64").wroteNothing()
	// This is the longest that fits: each takes six bytes, and KEY="" with its line break takes seven.
	const fits = (64<<10 - 7) / 6
	w.withSecret(dump, strings.Repeat("<", fits)).wait().is("completed")
	equal(t, "the size that the task saw", strings.TrimSpace(w.read("size")), fmt.Sprint(fits))
}

func TestRollbackToAVersionWhoseValueIsGoneIsRefused(t *testing.T) {
	w := current(t)
	w.withSecret(job{}, "value-a").wait().is("healthy")
	w.withSecret(job{}, "value-b").wait().is("healthy")
	variable, _, err := w.agent.API.Variables().Read("nomad/jobs/"+w.id+"-job", nil)
	check(t, err)
	maps.DeleteFunc(variable.Items, func(_, text string) bool { return text == "value-a" })
	_, _, err = w.agent.API.Variables().Update(variable, nil)
	check(t, err)
	w.run("rollback", "--job-id", w.id+"-job").is("rejected/secret").says("no longer has").changed(false)
}

func TestPinnedJobStoresNoUnpinnedSource(t *testing.T) {
	w := current(t)
	archive := fixture.TarGz(fixture.Entry{Name: "a", Body: "a"})
	j := job{Type: "batch", Job: "parameterized {}", Task: artifact(w.files().File("a.tar.gz", archive))}
	w.deploy(j).is("registered")
	w.deploy(j, "--pin-artifacts").is("registered").at(1)
	source, _, err := w.agent.API.Jobs().Submission(w.id, 1, nil)
	check(t, err)
	equal(t, "the stored source has the pin", strings.Contains(source.Source, fixture.Checksum(archive)), true)
}

func TestTheCLIsJSONListsEveryJob(t *testing.T) {
	w := offline(t)
	w.quiet = true
	for i := range 500 {
		w.write(fmt.Sprintf("jobs/%d.hcl", i), w.hcl(job{ID: fmt.Sprint(w.id, "-", i)}))
	}
	o := w.run("check", "jobs/*.hcl").is("checked")
	equal(t, "the jobs that are listed", len(o.Jobs), 500)
}
