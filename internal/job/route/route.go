package route

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Route is some requests that a job asks a proxy for.
type Route struct {
	// Text is the route as its tag has it: a rule, the entry points of a UDP router, or urlprefix-host/path.
	Text string
	At   jobspec.Path

	// proxy tells apart Fabio, and each of Traefik's prefixes and protocols.
	proxy string
	// matches has the alternatives, any of which draws a request.
	matches []string
	// entryPoints is empty for a route on all of them.
	entryPoints []string
}

// Of returns a job's routes. The job must have been through JSON.
func Of(job *api.Job) (routes []Route) {
	for _, list := range tagLists(job) {
		routes = append(routes, traefikRoutes(list)...)
		for _, tag := range list.tags {
			if words := strings.Fields(list.owner.Interpolate(tag)); len(words) > 0 && strings.HasPrefix(words[0], "urlprefix-") {
				host, path, _ := strings.Cut(words[0], "/")
				routes = append(routes, Route{Text: words[0], At: list.at, proxy: "fabio", matches: []string{strings.ToLower(host) + "/" + path}})
			}
		}
	}
	return routes
}

func traefikRoutes(list tagList) (routes []Route) {
	var tags []traefikTag
	for _, text := range list.tags {
		tag, isTraefik := parseTraefik(list.owner.Interpolate(text))
		if isTraefik && !slices.Contains(list.tags, tag.prefix+".enable=false") {
			tags = append(tags, tag)
		}
	}
	for _, tag := range tags {
		route := Route{Text: tag.value, At: list.at, proxy: strings.ToLower(tag.prefix + "." + tag.protocol)}
		switch {
		case tag.setsRouter("rule"):
			route.matches = alternatives(tag.value)
		case tag.setsRouter("entrypoints") && strings.EqualFold(tag.protocol, "udp"):
			route.matches = []string{"any datagram"}
		default:
			continue
		}
		for _, other := range tags {
			if other.setsRouter("entrypoints") && other.name == tag.name && other.protocol == tag.protocol {
				route.entryPoints = strings.Fields(strings.ReplaceAll(other.value, ",", " "))
			}
		}
		routes = append(routes, route)
	}
	return routes
}

// Overlap reports whether two routes ask for the same requests. That is
// not certain where they do so by a value that only a node knows.
func (r Route) Overlap(other Route) (overlaps, isCertain bool) {
	sharesEntryPoint := len(r.entryPoints) == 0 || len(other.entryPoints) == 0 ||
		slices.ContainsFunc(r.entryPoints, func(name string) bool { return slices.Contains(other.entryPoints, name) })
	if r.proxy != other.proxy || !sharesEntryPoint {
		return false, false
	}
	for _, match := range r.matches {
		if slices.Contains(other.matches, match) {
			overlaps = true
			isCertain = isCertain || !strings.Contains(match, "${")
		}
	}
	return overlaps, isCertain
}
