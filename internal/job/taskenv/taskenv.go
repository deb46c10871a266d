// Package taskenv fills in the ${…} names that a job itself determines, as a client would.
package taskenv

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
)

var (
	reference = regexp.MustCompile(`\$\{[a-zA-Z0-9_.-]+\}`)
	notInName = regexp.MustCompile(`[^a-zA-Z0-9_.]`)
)

// Scope holds the names that a job determines for one allocation of a task.
// It never sees the runner's environment.
type Scope struct {
	known map[string]string
	// Unknown lists the names that Expand could not fill in.
	Unknown []string
}

// New takes the job as written, so that a namespace or region left to the
// cluster stays unknown. A negative index leaves the allocation's index unknown.
func New(job *api.Job, group *api.TaskGroup, task *api.Task, index int) *Scope {
	known := map[string]string{}
	set := func(value *string, names ...string) {
		if value != nil && *value != "" {
			for _, name := range names {
				known[name] = *value
			}
		}
	}
	set(group.Name, "NOMAD_GROUP_NAME")
	set(&task.Name, "NOMAD_TASK_NAME")
	set(job.Namespace, "NOMAD_NAMESPACE")
	set(job.Region, "NOMAD_REGION", "node.region")
	if len(job.Datacenters) == 1 && !strings.Contains(job.Datacenters[0], "*") {
		set(&job.Datacenters[0], "NOMAD_DC", "node.datacenter")
	}
	if job.NodePool != nil && *job.NodePool != api.NodePoolAll {
		set(job.NodePool, "node.pool")
	}
	if index >= 0 {
		known["NOMAD_ALLOC_INDEX"] = strconv.Itoa(index)
	}
	// What a periodic or parameterized job runs is a child with another name.
	if !job.IsPeriodic() && !job.IsParameterized() {
		set(job.ID, "NOMAD_JOB_ID", "NOMAD_JOB_NAME")
		set(job.Name, "NOMAD_JOB_NAME")
		if index >= 0 {
			known["NOMAD_ALLOC_NAME"] = fmt.Sprintf("%s.%s[%d]", *job.ID, *group.Name, index)
		}
	}
	if r := task.Resources; r != nil {
		for name, limit := range map[string]*int{"NOMAD_CPU_LIMIT": r.CPU, "NOMAD_MEMORY_LIMIT": r.MemoryMB} {
			if limit != nil {
				known[name] = strconv.Itoa(*limit)
			}
		}
	}

	// Meta and env values are interpolated once, so an unknown in them stays.
	layer := func(values map[string]string, names func(key string) []string) {
		before := &Scope{known: maps.Clone(known)}
		for key, value := range values {
			for _, name := range names(key) {
				known[name] = before.Expand(value)
			}
		}
	}
	for _, meta := range []map[string]string{job.Meta, group.Meta, task.Meta} {
		layer(meta, metaNames)
	}
	if p := job.ParameterizedJob; p != nil {
		for _, key := range slices.Concat(p.MetaRequired, p.MetaOptional) {
			for _, name := range metaNames(key) {
				delete(known, name)
			}
		}
	}
	layer(task.Env, func(key string) []string { return []string{key} })
	// Only now are names made fit for an environment, so env values see the raw ones.
	final := map[string]string{}
	for name, value := range known {
		final[notInName.ReplaceAllString(name, "_")] = value
	}
	return &Scope{known: final}
}

// AtStart is New for what a client fills in when it starts a task. By then a
// template with env = true may have set any name of the task's env anew.
func AtStart(job *api.Job, group *api.TaskGroup, task *api.Task) *Scope {
	setsEnv := func(t *api.Template) bool { return t.Envvars != nil && *t.Envvars }
	if slices.ContainsFunc(task.Templates, setsEnv) {
		task = new(*task)
		task.Env = nil
	}
	return New(job, group, task, -1)
}

func metaNames(key string) []string {
	return []string{"NOMAD_META_" + key, "NOMAD_META_" + strings.ToUpper(key)}
}

// HasNames reports whether a text has a name for a client to fill in.
func HasNames(text string) bool { return reference.MatchString(text) }

// Expand fills in what is known, and notes the other names in Unknown.
func (s *Scope) Expand(text string) string {
	text = reference.ReplaceAllStringFunc(text, func(ref string) string {
		if value, ok := s.known[ref[2:len(ref)-1]]; ok {
			return value
		}
		return ref
	})
	for _, ref := range reference.FindAllString(text, -1) {
		if name := ref[2 : len(ref)-1]; !slices.Contains(s.Unknown, name) {
			s.Unknown = append(s.Unknown, name)
		}
	}
	return text
}

// ExpandValues is Expand for each value of a map.
func (s *Scope) ExpandValues(values map[string]string) map[string]string {
	expanded := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		expanded[key] = s.Expand(values[key])
	}
	return expanded
}
