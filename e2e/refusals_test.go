package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func withACL() nomadtest.Options { return nomadtest.Options{Servers: 1, ACL: true} }

// deployWithAnother deploys a plain job before j, and asserts that the plain one was not written.
func (w *world) deployWithAnother(j job, flags ...string) *outcome {
	w.Helper()
	other := job{ID: w.id + "-other"}
	o := w.run(append([]string{"deploy", w.file(other), w.file(j), "--wait=false"}, flags...)...)
	equal(w.T, "the other job was written", w.liveJob(other.ID) != nil, false)
	return o.changed(false)
}

func TestAChangeOfKindIsRefusedBeforeAnyWrite(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		w.deploy(job{Type: "batch"}, "--wait=false").is("registered")
		for says, j := range map[string]job{
			"from type batch to type service":         {},
			"from not periodic to periodic":           {Type: "batch", Job: `periodic { crons = ["@daily"] }`},
			"from not parameterized to parameterized": {Type: "batch", Job: "parameterized {}"},
		} {
			w.run("plan", w.file(j)).is("rejected/invalid-job").says(says)
			w.deployWithAnother(j).is("rejected/invalid-job").says(says)
		}
	})
}

func TestAMissingPlaceIsRefusedBeforeAnyWrite(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		w.deployWithAnother(job{Job: `namespace = "nowhere"`}).is("rejected/invalid-job").says("nowhere")
		w.deployWithAnother(job{Job: `node_pool = "nowhere"`}).is("rejected/invalid-job").says("nowhere")
		w.deployWithAnother(job{ID: w.id + "/services"}).is("rejected/invalid-job").says("ends in /services")
		w.run("stop", "--job-id", w.id+"/versions").is("rejected/invalid-job").says("ends in /versions")
	})
}

func TestAMissingRightIsNamedBeforeAnyWrite(t *testing.T) {
	newerVersions(t, withACL(), func(w *world) {
		w.env["NOMAD_TOKEN"] = w.token(capabilities("submit-job", "read-job") + "\nhost_volume \"open\" { policy = \"write\" }")
		host := func(name string) string {
			return fmt.Sprintf("volume %q {\ntype = \"host\"\nsource = %[1]q\n}\n", name)
		}
		const csi = "volume \"v\" {\ntype = \"csi\"\nsource = \"v\"\naccess_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}"
		for says, j := range map[string]job{
			`policy: mount-readwrite in host_volume "shut".`: {Group: host("open") + host("shut")},
			"csi-mount-volume":    {Group: csi},
			"csi-register-plugin": {Task: "csi_plugin {\nid = \"p\"\ntype = \"node\"\n}"},
		} {
			w.deployWithAnother(j).is("rejected/access-denied").says(says).hides("submit-job")
		}
		w.deployWithAnother(job{}, "--policy-override").is("rejected/access-denied").says("sentinel-override")
		w.deploy(job{Group: host("open")}, "--wait=false").is("registered").at(0)
	})
}

func TestDisabledRegistrationIsNamed(t *testing.T) {
	w := offline(t).on(ownAgent(t, withACL()))
	w.env["NOMAD_TOKEN"] = w.token(capabilities("submit-job", "read-job"))
	_, _, err := w.agent.API.Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{RejectJobRegistration: true}, nil)
	check(t, err)
	w.deploy(job{}).is("rejected/access-denied").says("reject-job-registration").hides("http-auth").wroteNothing()
	w.deployWithAnother(job{}).is("rejected/access-denied").says("reject-job-registration")
}

func TestAnInvalidNameIsNoNetworkFault(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		j := job{Group: "service {\nname = \"GEOFENCE_api\"\nprovider = \"nomad\"\n}"}
		w.deploy(j).is("rejected/invalid-job").says("GEOFENCE_api").hides("Trying again")
	})
}

func TestTheGlobalRegionIsTheAgentsOwn(t *testing.T) {
	newerVersions(t, nomadtest.Options{Servers: 1, Region: "europe"}, func(w *world) {
		w.deploy(job{Job: `region = "global"`}, "--wait=false").is("registered").at(0)
		w.run("plan", w.file(job{Job: `region = "global"`})).is("planned").changed(false)
	})
}

func TestEachOfNomadsWarningsIsOne(t *testing.T) {
	newerVersions(t, nomadtest.Options{Servers: 1, Config: `server { job_max_source_size = "100B" }`}, func(w *world) {
		j := job{Update: "max_parallel = 3", Count: "2", Group: "network { mbits = 10 }", Resources: "iops = 10"}
		o := w.deploy(j, "--wait=false").is("registered").says("max parallel", "mbits", "exceeds maximum")
		ofGroup := 0
		for _, warning := range o.findings(result.CodeNomadWarning) {
			if !strings.Contains(warning.Message, "exceeds maximum") {
				ofGroup++
			}
		}
		equal(w.T, "the number of warnings about the group", ofGroup, 1)
	})
}

func TestAProxysPassing404IsRiddenOut(t *testing.T) {
	w := current(t)
	for i, page := range []string{"404 page not found", "<html>Not Found</html>"} {
		var until atomic.Int64
		w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if time.Now().UnixNano() < until.Load() {
				http.Error(rw, page, http.StatusNotFound)
				return
			}
			forward.ServeHTTP(rw, r)
			if strings.HasSuffix(r.URL.Path, "/versions") {
				until.CompareAndSwap(0, time.Now().Add(2*time.Second).UnixNano())
			}
		})
		w.deploy(job{ID: fmt.Sprint(w.id, i)}).is("healthy").says("answered 404").hides("purged")
	}
}

func TestAProxysSizeLimitIsNamed(t *testing.T) {
	w := online(t, noClient())
	w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isRegister(r) {
			http.Error(rw, "<html>413 Request Entity Too Large</html>", http.StatusRequestEntityTooLarge)
			return
		}
		forward.ServeHTTP(rw, r)
	})
	w.deploy(job{}).is("rejected/connection").says("413", "client_max_body_size").wroteNothing()
}

func TestAProxysCacheIsNamed(t *testing.T) {
	w := online(t, noClient())
	w.deploy(job{}, "--wait=false").at(0)
	cached, err := http.Get(w.agent.Address + "/v1/job/" + w.id)
	if err != nil {
		t.Fatal(err)
	}
	defer cached.Body.Close()
	page := must(io.ReadAll(cached.Body))(t)
	w.deploy(job{Task: env("2")}, "--wait=false").at(1)

	var obeysClient atomic.Bool
	proxy := w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		bypasses := obeysClient.Load() && strings.Contains(r.Header.Get("Cache-Control"), "no-cache")
		if r.URL.Path != "/v1/job/"+w.id || bypasses {
			forward.ServeHTTP(rw, r)
			return
		}
		_, _ = rw.Write(page)
	})
	w.run("plan", w.file(job{})).is("rejected/connection").says("answers from a cache")
	equal(t, "the requests are few", len(proxy.Requests()) < 20, true)
	obeysClient.Store(true)
	w.run("plan", w.file(job{})).is("planned").changed(true)
}
