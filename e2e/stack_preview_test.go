//go:build container

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func TestStackPreviewLeavesTheOriginalAlone(t *testing.T) {
	needProgram(t, "consul")
	needProgram(t, "traefik")
	w := offline(t)
	consul := must(nomadtest.StartConsul(t.Context(), nomadtest.ConsulOptions{}))(t)
	t.Cleanup(consul.Stop)
	traefik := must(nomadtest.StartTraefik(t.Context(), consul))(t)
	t.Cleanup(traefik.Stop)
	w.on(ownAgent(t, nomadtest.Options{Consul: consul}))

	// A job's service has the port of a server that answers with a name. Its template has the port that it finds for that service.
	file := w.write("web.hcl", `variable "host" {}`+"\n"+`variable "port" {}`+"\n"+w.hcl(job{
		Script: sleep,
		Group: nomadtest.ConsulConstraint + `
			network {
				port "http" { static = var.port }
			}
			service {
				name = "web"
				port = "http"
				tags = [
					"traefik.enable=true",
					"traefik.http.routers.web.rule=Host(\"${var.host}\")",
					"traefik.http.routers.web.service=backend",
					"traefik.http.routers.web.middlewares=label",
					"traefik.http.middlewares.label.headers.customRequestHeaders.X-Host=${var.host}",
					"traefik.http.services.backend.loadBalancer.passHostHeader=true",
				]
			}`,
		Task: "template {\ndestination = \"local/found\"\nchange_mode = \"noop\"\ndata = \"{{ range service \\\"web\\\" }}{{ .Port }}{{ end }}\"\n}",
	}))
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(rw, name+" "+r.Header.Get("X-Host"))
		}))
		t.Cleanup(server.Close)
		return fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port)
	}
	answer := func(host string) string {
		status, body, err := traefik.Get(t.Context(), host)
		return fmt.Sprint(status, " ", body, " ", err)
	}
	await := func(host, want string) {
		w.eventually(host+" answers "+want, func() bool { return strings.HasPrefix(answer(host), want) })
	}
	const original = "200 original www.test "
	w.run("deploy", file, "--var=host=www.test", "--var=port="+serve("original")).is("healthy")
	await("www.test", original)

	probing, stopProbing := context.WithCancel(t.Context())
	var prober sync.WaitGroup
	defer prober.Wait()
	defer stopProbing()
	prober.Go(func() {
		for ; probing.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if got := answer("www.test"); !strings.HasPrefix(got, original) {
				t.Errorf("the original answered %q", got)
				return
			}
		}
	})

	preview := func(command, host, port string) *outcome {
		return w.run(command, file, "--id-suffix=-pr-1", "--var=host="+host, "--var=port="+port)
	}
	first, second := serve("first"), serve("second")
	preview("deploy", "www.test", first).is("rejected/preview-conflict").says("would take requests from job")
	if w.liveJob(w.id+"-pr-1") != nil {
		t.Fatal("the refused copy was registered")
	}
	preview("deploy", "pr.test", first).is("healthy")
	await("pr.test", "200 first pr.test")
	alloc, _, err := w.agent.API.Allocations().Info(w.allocsOf(w.id + "-pr-1")[0].ID, nil)
	check(t, err)
	w.eventually("the copy's template finds the copy's service alone", func() bool {
		found, err := w.agent.API.AllocFS().Cat(alloc, "main/local/found", nil)
		check(t, err)
		defer found.Close()
		return string(must(io.ReadAll(found))(t)) == first
	})
	preview("deploy", "pr.test", second).is("healthy")
	await("pr.test", "200 second pr.test")
	preview("stop", "pr.test", second).is("done")
	await("pr.test", "404")
}
