package consul

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const allocID = "b4e61df9-b095-d64e-f241-23860da1375f"

func TestParseAddress(t *testing.T) {
	for _, c := range []struct {
		address  string
		wantsTLS bool
		want     string
	}{
		{"consul.test:8500", false, "http://consul.test:8500"},
		{"consul.test:8501", true, "https://consul.test:8501"},
		{"http://consul.test", true, "https://consul.test"},
		{"https://consul.test/prefix/ui/dc1/services?x=1", false, "https://consul.test/prefix"},
		{"unix:///run/consul.sock", true, "unix:///run/consul.sock"},
		{"ftp://consul.test", false, "<nil>"},
		{"user:hunter2@:x", false, "<nil>"},
	} {
		if got, _ := parseAddress(c.address, c.wantsTLS); fmt.Sprint(got) != c.want {
			t.Errorf("%s gives %v, want %s", c.address, got, c.want)
		}
	}
}

func TestGroup(t *testing.T) {
	service := func(name string, checks ...api.ServiceCheck) []*api.Service {
		return []*api.Service{{Name: name, Provider: "consul", Checks: checks}}
	}
	group := GroupOf(&api.TaskGroup{
		Name:     new("g"),
		Services: service("web-${NOMAD_ALLOC_INDEX}", api.ServiceCheck{Name: "up", OnUpdate: "ignore_warnings"}),
		Tasks: []*api.Task{
			{Name: "t", Services: service("api", api.ServiceCheck{Name: "twin", OnUpdate: "ignore"}, api.ServiceCheck{Name: "twin"})},
			{Name: "init", Lifecycle: &api.TaskLifecycle{Hook: "prestart"}, Services: service("init", api.ServiceCheck{Name: "once"})},
		},
	})
	check := func(owner, service, name string, status Status) Check {
		id := servicePrefix + allocID + "-" + owner + "-" + service + "-http"
		return Check{CheckID: "_nomad-check-1", ServiceID: id, ServiceName: service, Name: name, Status: status}
	}
	up := func(status Status) Check { return check("group-g", "web-0", "up", status) }
	twin := func(status Status) Check { return check("t", "api", "twin", status) }
	sidecar := Check{CheckID: "service:x:1", ServiceID: up(Passing).ServiceID + "-sidecar-proxy", Status: Warning}

	for name, c := range map[string]struct {
		checks     []Check
		isComplete bool
		failures   int
	}{
		"none yet":                     {nil, false, 0},
		"all pass":                     {[]Check{up(Passing), twin(Passing), twin(Passing)}, true, 0},
		"one of a name is missing":     {[]Check{up(Passing), twin(Passing)}, false, 0},
		"a sidecar stands in for none": {[]Check{up(Passing), twin(Passing), sidecar}, false, 1},
		"tolerated":                    {[]Check{up(Warning), twin(Critical), twin(Passing)}, true, 0},
		"worse than a warning":         {[]Check{up(Critical), twin(Passing), twin(Passing)}, true, 1},
		"one excuse for two failures":  {[]Check{up(Passing), twin(Critical), twin(Critical)}, true, 1},
	} {
		failures := 0
		for _, r := range group.Results(c.checks) {
			if r.Status != "success" && r.Mode != "readiness" {
				failures++
			}
		}
		if isComplete := group.IsComplete(c.checks); isComplete != c.isComplete || failures != c.failures {
			t.Errorf("%s: complete is %v, with %d failures", name, isComplete, failures)
		}
	}
}

type eventLog struct {
	result.Observer
	lines []string
}

func (l *eventLog) Event(e result.Event) { l.lines = append(l.lines, e.Text) }

func TestARedirectIsNotFollowedAndIsToldOnce(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	gate := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer gate.Close()
	log := &eventLog{}
	address := strings.Replace(gate.URL, "//", "//user:hunter2@", 1)
	client := New(&config.Config{Consul: config.Consul{Address: address, Token: "secret"}}, nil, log)
	for range 3 {
		if _, err := client.Checks(t.Context(), []string{""}, []string{allocID}); err == nil {
			t.Error("a redirect passed for an answer")
		}
	}
	if len(log.lines) != 1 || !strings.Contains(log.lines[0], "redirect") || strings.Contains(log.lines[0], "hunter2") {
		t.Errorf("the log is %q", log.lines)
	}
}

func TestManyAllocationsTakeFewShortRequests(t *testing.T) {
	var requests atomic.Int32
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if len(r.RequestURI) > 4000 {
			t.Errorf("a URL has %d bytes", len(r.RequestURI))
		}
		fmt.Fprint(w, "[]")
	}))
	defer counter.Close()
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = fmt.Sprintf("%08x", i) + allocID[8:]
	}
	client := New(&config.Config{Consul: config.Consul{Address: counter.URL}}, nil, &eventLog{})
	if _, err := client.Checks(t.Context(), []string{""}, ids); err != nil || requests.Load() != 4 {
		t.Errorf("%d requests, and the error %v", requests.Load(), err)
	}
}
