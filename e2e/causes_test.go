package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// These tests are about verdicts that must come in time, and name their cause.

func TestAReplacementThatCrashesTooGetsNoNewDeadline(t *testing.T) {
	w := current(t)
	w.deploy(job{
		Count: "2", Script: `[ "$NOMAD_ALLOC_INDEX" = 1 ] && exit 1; ` + sleep, Update: "max_parallel = 0\nmin_healthy_time = \"1s\"\nhealthy_deadline = \"20s\"",
		Restart: "attempts = 2\ndelay = \"4s\"", Reschedule: "unlimited = true\ndelay = \"5s\"\ndelay_function = \"constant\"",
	}, "--stable-for=2s", "--timeout=33s").is("failed/task-failed").concludes("healthy_deadline")
}

func TestANodeThatIsOutOfContactIsNamed(t *testing.T) {
	w := offline(t)
	_, clients := w.ownCluster(1, 2)
	const waits = "disconnect {\nlost_after = \"1h\"\nreplace = false\n}"
	system := job{ID: w.id + "-system", Type: "system", Group: waits}
	service := job{Count: "2", Job: "constraint { distinct_hosts = true }", Group: waits, Update: quickly + "max_parallel = 2"}
	w.run("deploy", w.file(system), w.file(service), "--stable-for=1s").is("healthy")
	clients[1].Kill()
	w.eventually("the allocations are unknown", func() bool {
		isUnknown := func(a *api.AllocationListStub) bool { return a.ClientStatus == "unknown" }
		return slices.ContainsFunc(w.allocs(), isUnknown) && slices.ContainsFunc(w.allocsOf(system.ID), isUnknown)
	})
	w.deploy(system, "--stable-for=1s", "--timeout=20s").is("healthy").warns(result.CodePartial).says("lost contact with node-2")
	service.Task = env("2")
	o := w.deploy(service, "--timeout=20s").concludes("lost contact with the node node-2")
	equal(t, "the update's passing", o.Status.OK(), false)
}

func TestADeploymentThatNeverEndsIsRedAndSaysSo(t *testing.T) {
	w := current(t)
	w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/deployments") {
			forward.ServeHTTP(rw, r)
			return
		}
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		forward.ServeHTTP(answer, r)
		for name, values := range answer.Header() {
			if strings.HasPrefix(name, "X-Nomad") {
				rw.Header()[name] = values
			}
		}
		_, _ = io.WriteString(rw, strings.ReplaceAll(answer.Body.String(), `"Status":"successful"`, `"Status":"running"`))
	})
	w.deploy(job{Type: "system"}).is("failed/deployment-failed").concludes("The deployment does not go on")
}

func TestTheHeadlineNamesADownloadThatHangs(t *testing.T) {
	w := current(t)
	source := w.files().Handle("build", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	})
	o := w.deploy(job{Task: artifact(source + "?key=never-shown"), Update: quickly}, "--artifacts=skip").is("failed/unhealthy").hides("never-shown")
	equal(t, "the headline", o.Jobs[0].Message, `Task "main" still waits for the download of `+source+".")
}

func TestConnectIsNeitherAChangeNorBlamedOnTheMainTask(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{Config: integrations}))
	const check = "check {\ntype = \"tcp\"\ninterval = \"10s\"\ntimeout = \"1s\"\n}"
	native := w.file(job{Group: "network {\nport \"api\" {}\n}\nservice {\nname = \"api\"\nport = \"api\"\nconnect { native = true }\n" + check + "\n}"})
	if err := w.nomadRun(native); err != nil {
		t.Fatal(err)
	}
	w.run("plan", native).is("planned").changed(false)

	w.id += "-sidecar"
	sidecar := "network { mode = \"bridge\" }\nservice {\nname = \"api\"\nport = \"8080\"\nconnect {\nsidecar_service {}\n}\n}"
	w.plan(job{Group: sidecar}).is("planned").says("docker")
}
