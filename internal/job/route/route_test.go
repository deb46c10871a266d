package route

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestOverlap(t *testing.T) {
	routeOf := func(id, tags string) Route {
		service := &api.Service{Tags: strings.Split(tags, ";")}
		return Of(&api.Job{ID: &id, TaskGroups: []*api.TaskGroup{{Services: []*api.Service{service}}}})[0]
	}
	const rule, on = "traefik.http.routers.r.rule=", ";traefik.http.routers.r.entryPoints="
	for _, c := range []struct {
		original, copied    string
		overlaps, isCertain bool
	}{
		{rule + "Host(`a`)", rule + `Host("A") && PathPrefix("/")`, true, true},
		{rule + "Host(`a`, `b`) && Path(`/x`)", rule + "Path(`/x`) && (Host(`c`) || Host(`b`))", true, true},
		{rule + "Host(`a`)", rule + "Host(`b`)", false, false},
		{rule + "Host(`a`)", rule + "Host(`a`) && PathPrefix(`/pr`)", false, false},
		{rule + "Host(`${NOMAD_JOB_NAME}.a`)", rule + "Host(`${NOMAD_JOB_NAME}.a`)", false, false},
		{rule + "Host(`${NOMAD_ALLOC_ID}`)", rule + "Host(`${NOMAD_ALLOC_ID}`)", true, false},
		{rule + "Host(`a`)" + on + "x, y", rule + "Host(`a`)" + on + "y", true, true},
		{rule + "Host(`a`)" + on + "x", rule + "Host(`a`)" + on + "y", false, false},
		{"traefik.udp.routers.a.entrypoints=dns", "traefik.udp.routers.b.entrypoints=dns", true, true},
		{"urlprefix-a/x strip=/x", "urlprefix-A/x", true, true},
		{"urlprefix-a/", "urlprefix-b/", false, false},
	} {
		overlaps, isCertain := routeOf("web", c.original).Overlap(routeOf("web-pr", c.copied))
		if overlaps != c.overlaps || isCertain != c.isCertain {
			t.Errorf("%s and %s: overlaps %v, certainly %v", c.original, c.copied, overlaps, isCertain)
		}
	}
}

func TestRenameFindsRoutersUnderAnyPrefixAndInAnyLabels(t *testing.T) {
	const key = "traefik.public.http.routers.web.rule"
	labels := func() map[string]any { return map[string]any{key: "Host(`a`)"} }
	for name, task := range map[string]*api.Task{
		"a service's tag":        {Services: []*api.Service{{Name: "web", Tags: []string{key + "=Host(`a`)"}}}},
		"docker's labels":        {Driver: "docker", Config: map[string]any{"labels": []any{labels()}}},
		"podman's labels, a map": {Driver: "podman", Config: map[string]any{"labels": labels()}},
	} {
		job := &api.Job{ID: new("web"), TaskGroups: []*api.TaskGroup{{Name: new("app"), Tasks: []*api.Task{task}}}}
		Names{}.Rename(job, "-pr")
		text, err := json.Marshal(task)
		if err != nil || !strings.Contains(string(text), "traefik.public.http.routers.web-pr.rule") || len(Of(job)) != 1 {
			t.Errorf("%s: %d routes in %s (%v)", name, len(Of(job)), text, err)
		}
	}
}
