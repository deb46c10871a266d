// Package route reads the tags by which Traefik and Fabio route to a job, and
// gives a copy of a job Traefik names of its own.
package route

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// tagList is tags that a proxy reads together. A change to one of them changes the job, once store is called.
type tagList struct {
	tags  []string
	at    jobspec.Path
	owner jobspec.Owner
	// provider is Traefik's name for where it finds the tags.
	provider string
	store    func()
}

func providerOf(catalog string) string {
	if catalog == api.ServiceProviderConsul {
		return "consulcatalog"
	}
	return catalog
}

// tagLists returns the tags of a job's services and of their sidecars, and the labels of its containers.
// The job must have been through JSON.
func tagLists(job *api.Job) (lists []tagList) {
	for at, service := range jobspec.EachService(job) {
		add := func(tags []string, field string) {
			lists = append(lists, tagList{tags, at.Field(field), service.Owner, providerOf(service.Catalog()), func() {}})
		}
		add(service.Tags, "Tags")
		add(service.CanaryTags, "CanaryTags")
		add(jobspec.Value(jobspec.Value(service.Connect).SidecarService).Tags, "Connect.SidecarService.Tags")
	}
	for g, group := range job.TaskGroups {
		for t, task := range group.Tasks {
			// Labels are a list of maps if they were written as blocks, and else one map.
			blocks, isList := task.Config["labels"].([]any)
			if !isList {
				blocks = []any{task.Config["labels"]}
			}
			for _, block := range blocks {
				if labels, isMap := block.(map[string]any); isMap {
					list := labelList(labels)
					list.at = jobspec.Path("").Item("TaskGroups", g).Item("Tasks", t).Field("Config.labels")
					list.owner = jobspec.Owner{Job: job, Group: group, Task: task}
					lists = append(lists, list)
				}
			}
		}
	}
	return lists
}

// labelList spells the labels of a container as tags. Traefik's docker provider reads those of podman too.
func labelList(labels map[string]any) tagList {
	var keys, tags []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if value, isText := labels[key].(string); isText && !strings.Contains(key, "=") {
			keys, tags = append(keys, key), append(tags, key+"="+value)
		}
	}
	return tagList{tags: tags, provider: "docker", store: func() {
		for _, key := range keys {
			delete(labels, key)
		}
		for _, tag := range tags {
			key, value, _ := strings.Cut(tag, "=")
			labels[key] = value
		}
	}}
}

// traefikTag is prefix.protocol.kind.name.option=value. The prefix is a setting of Traefik's, "traefik" by default, and may have dots.
type traefikTag struct{ prefix, protocol, kind, name, option, value string }

var traefikSyntax = regexp.MustCompile(
	`(?is)^([^=\s]+?)\.(http|tcp|udp)\.(routers|services|middlewares)\.((?:\$\{[^}]*\}|[^.=])+)(\.[^=]*)?=(.*)$`)

func parseTraefik(tag string) (_ traefikTag, isTraefik bool) {
	match := traefikSyntax.FindStringSubmatch(tag)
	if match == nil {
		return traefikTag{}, false
	}
	return traefikTag{match[1], match[2], match[3], match[4], match[5], match[6]}, true
}

func (t traefikTag) String() string {
	return t.prefix + "." + t.protocol + "." + t.kind + "." + t.name + t.option + "=" + t.value
}

func (t traefikTag) setsRouter(option string) bool {
	return strings.EqualFold(t.kind, "routers") && strings.EqualFold(strings.TrimSpace(t.option), "."+option)
}
