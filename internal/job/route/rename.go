package route

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Traefik drops a router or middleware that two services define differently under
// one name, and merges the servers of two services of one name.

// Names has the routers, services and middlewares that a run's copies define, each with its name in the copy.
type Names map[name]string

type name struct{ provider, protocol, kind, name string }

func nameOf(provider, protocol, kind, text string) name {
	return name{strings.ToLower(provider), strings.ToLower(protocol), strings.ToLower(kind), strings.ToLower(text)}
}

var hasJobsName = regexp.MustCompile(`\$\{NOMAD_JOB_(NAME|ID)\}`)

// ownName returns what a copy calls something that its tags define.
func ownName(text, suffix string) string {
	if hasJobsName.MatchString(text) {
		return text
	}
	return text + suffix
}

// AddTags adds what the tags of an original job define. copied is its copy, not yet renamed.
func (n Names) AddTags(original, copied *api.Job, suffix string) {
	ofCopy := tagLists(copied)
	for i, list := range tagLists(original) {
		for _, text := range list.tags {
			if tag, isTraefik := parseTraefik(text); isTraefik {
				was := nameOf(list.provider, tag.protocol, tag.kind, list.owner.Interpolate(tag.name))
				n[was] = ofCopy[i].owner.Interpolate(ownName(tag.name, suffix))
			}
		}
	}
}

// AddService adds a service of a catalog, after which Traefik names one of its own where the tags define none.
func (n Names) AddService(catalog, original, copied string) {
	was := nameOf(providerOf(catalog), "http", "services", original)
	n[was] = cmp.Or(n[was], copied)
}

// Rename gives a copy's routers, services and middlewares their own names, and points its references at those in n.
func (n Names) Rename(job *api.Job, suffix string) {
	for _, list := range tagLists(job) {
		for i, text := range list.tags {
			tag, isTraefik := parseTraefik(text)
			if !isTraefik {
				continue
			}
			tag.name = ownName(tag.name, suffix)
			if kind := kindReferredTo(tag); kind != "" {
				tag.value = n.repoint(tag, kind, list)
			}
			list.tags[i] = tag.String()
		}
		list.store()
	}
}

var (
	serviceOption    = regexp.MustCompile(`^(routers\.service|middlewares\.errors\.service|services\.(mirroring|failover)\.(service|fallback)|services\..*\.(services|mirrors)\[\d+\]\.name)$`)
	middlewareOption = regexp.MustCompile(`^(routers|services|middlewares\.chain)\.middlewares(\[\d+\])?$`)
	routerOption     = regexp.MustCompile(`^routers\.parentrefs(\[\d+\])?$`)
)

// kindReferredTo returns the kind of what a tag's value names, or "".
func kindReferredTo(tag traefikTag) string {
	switch option := strings.ToLower(tag.kind + strings.TrimSpace(tag.option)); {
	case serviceOption.MatchString(option):
		return "services"
	case middlewareOption.MatchString(option):
		return "middlewares"
	case routerOption.MatchString(option):
		return "routers"
	}
	return ""
}

// repoint returns a tag's list of name or name@provider, with the copies' names in it.
func (n Names) repoint(tag traefikTag, kind string, list tagList) string {
	references := strings.Split(tag.value, ",")
	for i, reference := range references {
		text, provider, _ := strings.Cut(strings.TrimSpace(reference), "@")
		own, isCopied := n[nameOf(cmp.Or(provider, list.provider), tag.protocol, kind, list.owner.Interpolate(text))]
		if isCopied && !hasJobsName.MatchString(text) {
			references[i] = strings.Replace(reference, text, own, 1)
		}
	}
	return strings.Join(references, ",")
}
