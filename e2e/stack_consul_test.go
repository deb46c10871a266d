//go:build container

package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster/consul"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// consulWorld is a world whose job has a check in Consul, which the test can turn.
type consulWorld struct {
	*world
	consul *nomadtest.Consul
	// status is what the check gets for an answer.
	status *atomic.Int32
	port   string
}

func newConsulWorld(t *testing.T, server *nomadtest.Consul, agent *nomadtest.Agent) consulWorld {
	w := consulWorld{world: offline(t).on(agent), consul: server, status: new(atomic.Int32)}
	w.status.Store(http.StatusOK)
	app := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		http.Error(rw, "the database is down", int(w.status.Load()))
	}))
	t.Cleanup(app.Close)
	w.port = app.URL[strings.LastIndex(app.URL, ":")+1:]

	// This is the policy in docs/access.md.
	policy := fmt.Sprintf(`{"Name": %q, "Rules": %q}`, w.id, `service_prefix "" { policy = "read" } node_prefix "" { policy = "read" }`)
	check(t, server.Call(t.Context(), http.MethodPut, "/v1/acl/policy", policy, nil))
	var token struct{ SecretID string }
	check(t, server.Call(t.Context(), http.MethodPut, "/v1/acl/token", fmt.Sprintf(`{"Policies": [{"Name": %q}]}`, w.id), &token))
	w.env["CONSUL_HTTP_ADDR"], w.env["CONSUL_HTTP_TOKEN"] = strings.TrimPrefix(server.Address, "http://"), token.SecretID
	return w
}

func (w consulWorld) network() string {
	return fmt.Sprintf("network {\nport \"http\" { static = %s }\n}\n", w.port)
}

// service has a name that only the node knows. more is added to its check.
func (w consulWorld) service(more string) string {
	return nomadtest.ConsulConstraint + fmt.Sprintf(`service {
  name = "${NOMAD_JOB_NAME}-web"
  port = "http"
  check {
    name     = "alive"
    type     = "http"
    path     = "/health"
    interval = "1s"
    timeout  = "1s"
    %s
  }
}
`, more)
}

func (w consulWorld) job(update string) job {
	return job{Group: w.network() + w.service(""), Update: update}
}

// turn returns once Consul has seen the new answer.
func (w consulWorld) turn(answer int32, want consul.Status) {
	w.Helper()
	w.status.Store(answer)
	w.eventually("the check is "+string(want), func() bool {
		var checks []consul.Check
		check(w.T, w.consul.Call(w.Context(), http.MethodGet, "/v1/health/checks/"+w.id+"-web", "", &checks))
		return len(checks) == 1 && checks[0].Status == want
	})
}

func (w consulWorld) isRedByCheck(o *outcome) {
	w.Helper()
	o.is("failed/unhealthy").concludes(fmt.Sprintf(`Check "alive" of service "%s-web" fails`, w.id), "the database is down").hides("cannot see")
}

func (o *outcome) sawTheChecks() *outcome {
	return o.is("healthy").hides(string(result.CodeChecksUnseen), "could not be read")
}

func TestStackConsul(t *testing.T) {
	t.Parallel()
	needProgram(t, "consul")
	server := must(nomadtest.StartConsul(t.Context(), nomadtest.ConsulOptions{ACL: true}))(t)
	t.Cleanup(server.Stop)
	agent := ownAgent(t, nomadtest.Options{Consul: server})
	run := func(name string, test func(w consulWorld)) {
		t.Run(name, func(t *testing.T) { test(newConsulWorld(t, server, agent)) })
	}
	const (
		noDeployment = "max_parallel = 0\n"
		soon         = "min_healthy_time = \"1s\"\nhealthy_deadline = \"10s\"\n"
		briefly      = "--stable-for=1s"
	)

	for name, kind := range map[string]job{
		"service":       {Update: soon},
		"system job":    {Update: noDeployment + soon, Type: "system"},
		"no deployment": {Update: noDeployment + soon},
	} {
		run("failing check of "+name, func(w consulWorld) {
			w.status.Store(http.StatusServiceUnavailable)
			j := w.job(kind.Update)
			j.Type = kind.Type
			w.isRedByCheck(w.deploy(j, briefly))
		})
	}

	run("unchanged job", func(w consulWorld) {
		j := job{Group: w.network(), Task: w.service("")}
		w.deploy(j).sawTheChecks()
		w.deploy(j).sawTheChecks().changed(false)
		w.turn(http.StatusServiceUnavailable, consul.Critical)
		p := w.begin(j).until("the database is down").until("trying it again")
		w.status.Store(http.StatusOK)
		p.wait().sawTheChecks().at(1)
	})

	run("unchanged job that stays down", func(w consulWorld) {
		j := w.job(noDeployment + soon)
		w.deploy(j, briefly, "--max-failures=never").sawTheChecks()
		w.turn(http.StatusServiceUnavailable, consul.Critical)
		w.isRedByCheck(w.deploy(j, briefly).says("unchanged"))
	})

	run("warning", func(w consulWorld) {
		w.status.Store(http.StatusTooManyRequests)
		w.deploy(w.job(noDeployment+soon), briefly, "--log-lines=0").
			is("failed/unhealthy").concludes(`Check "alive"`).hides("the database is down")
		tolerant := job{Group: w.network() + w.service(`on_update = "ignore_warnings"`), Update: noDeployment}
		w.deploy(tolerant, briefly).sawTheChecks()
	})

	run("task states", func(w consulWorld) {
		w.status.Store(http.StatusServiceUnavailable)
		w.deploy(w.job(noDeployment+`health_check = "task_states"`), briefly).sawTheChecks()
	})

	run("no address", func(w consulWorld) {
		delete(w.env, "CONSUL_HTTP_ADDR")
		j := w.job("")
		w.deploy(j).sawTheChecks()
		w.deploy(j).is("healthy").warns(result.CodeChecksUnseen).says("Set consul-address")
		w.byID("status").is("unknown/checks-unseen").says("Set consul-address")
		w.byID("status", "--allow=checks-unseen").is("healthy")
	})

	run("promote with no address", func(w consulWorld) {
		delete(w.env, "CONSUL_HTTP_ADDR")
		// Two allocations cannot share the static port, and nothing listens on this one.
		j := job{Group: "network {\nport \"http\" {}\n}\n" + w.service(`on_update = "ignore"`), Update: "min_healthy_time = \"1s\"\ncanary = 1"}
		w.deploy(j).sawTheChecks()
		j.Task = env("2")
		w.deploy(j).is("awaiting-promotion").hides(string(result.CodeChecksUnseen))
		w.run("promote", w.file(j)).sawTheChecks()
	})

	run("a blip", func(w consulWorld) {
		j := w.job(noDeployment + soon)
		w.deploy(j, briefly).sawTheChecks()
		w.turn(http.StatusServiceUnavailable, consul.Critical)
		var hasFailed atomic.Bool
		proxy := nomadtest.NewProxy(server.Address, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if hasFailed.CompareAndSwap(false, true) {
				rw.WriteHeader(http.StatusInternalServerError)
				return
			}
			forward.ServeHTTP(rw, r)
		})
		w.Cleanup(proxy.Close)
		w.byID("status", "--consul-address="+proxy.URL).is("failed/unhealthy").concludes(`Check "alive"`)
	})

	run("a client certificate", func(w consulWorld) {
		j := w.job(noDeployment)
		w.deploy(j, briefly).sawTheChecks()
		certs := must(nomadtest.NewCertificates(w.TempDir()))(w.T)
		gate := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(must(url.Parse(server.Address))(w.T)))
		gate.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		gate.StartTLS()
		w.Cleanup(gate.Close)
		w.env["CONSUL_CACERT"] = w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gate.Certificate().Raw})))
		w.env["CONSUL_HTTP_ADDR"], w.env["CONSUL_HTTP_TOKEN_FILE"] = gate.URL, w.write("token", w.env["CONSUL_HTTP_TOKEN"]+"\n")
		delete(w.env, "CONSUL_HTTP_TOKEN")
		w.deploy(j, briefly, "--allow=checks-unseen").is("healthy").warns(result.CodeChecksUnseen).says("consul-client-cert")
		w.deploy(j, briefly, "--consul-client-cert="+certs.CertFile, "--consul-client-key="+certs.KeyFile).sawTheChecks()
	})

	run("unseen", func(w consulWorld) {
		j := w.job(noDeployment)
		w.deploy(j, briefly).sawTheChecks()

		const allowed = "--allow=checks-unseen"
		w.deploy(j, briefly, "--consul-address=127.0.0.1:1").is("unknown/checks-unseen").concludes("cannot be reached")
		w.deploy(j, briefly, allowed, "--consul-token=not-a-real-token").is("healthy").warns(result.CodeChecksUnseen).says("refused the token")

		// With no token, Consul answers with an empty list.
		proxy := nomadtest.NewProxy(server.Address, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.Method != http.MethodGet || r.Header.Get("X-Nomad-Token")+r.Header.Get("X-Gate")+r.Header.Get("Authorization") != "" {
				w.Errorf("Consul got %s with the headers %v", r.Method, r.Header)
			}
			forward.ServeHTTP(rw, r)
		})
		w.Cleanup(proxy.Close)
		delete(w.env, "CONSUL_HTTP_TOKEN")
		w.deploy(j, briefly, allowed, "--consul-address="+proxy.URL, "--token=11111111-2222-3333-4444-555555555555", "--header=X-Gate: for-the-gate", "--http-auth=user:for-the-proxy").
			is("healthy").changed(false).warns(result.CodeChecksUnseen).says("does not show them")
	})
}
