// Package diff compares jobs, and writes their differences for people. It is pure.
package diff

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Neither of Nomad's tests of "unchanged" serves. Registering makes a new
// version whenever the token differs, and the plan's diff misses real edits,
// such as a job's spread. So a job is unchanged only if the diff is empty and
// this comparison agrees. It may therefore set aside what the diff is known to
// cover, and any other doubt counts as a change.

// First returns the path of the first difference between a job that we would
// submit and a stored one, or "".
func First(ours, stored *api.Job) string {
	a, b := aligned(ours, stored)
	return difference(reflect.ValueOf(a), reflect.ValueOf(b), "")
}

// Same compares two parts of jobs. Unset equals zero and empty.
func Same[T any](a, b T) bool {
	return difference(reflect.ValueOf(a), reflect.ValueOf(b), "") == ""
}

// aligned returns copies that differ only where the jobs' definitions do.
func aligned(ours, stored *api.Job) (a, b *api.Job) {
	a, b = jobspec.Canonical(ours), jobspec.Canonical(stored)
	for _, group := range a.TaskGroups {
		if storedGroup := b.LookupTaskGroup(*group.Name); storedGroup != nil {
			adoptAdditions(group, storedGroup)
		}
	}
	stripBookkeeping(a)
	stripBookkeeping(b)
	// The server's defaults for these are settings. The diff shows a change to them.
	if *a.Priority == 0 {
		a.Priority = b.Priority
	}
	if *a.NodePool == "" {
		a.NodePool = b.NodePool
	}
	// Only newer servers give a system job the default update block that our library gives it.
	if ours.Update == nil && b.Update == nil && *a.Type == api.JobTypeSystem {
		a.Update = nil
	}
	if len(a.Datacenters) == 0 {
		a.Datacenters = []string{"*"}
	}
	return a, b
}

// IsEmpty reports whether a plan's diff shows no change. A scaling block counts
// as edited when only its stored indexes differ, and First covers it whole.
func IsEmpty(diff *api.JobDiff) bool {
	if diff == nil {
		return false
	}
	unchanged := func(kind string, fields []*api.FieldDiff, objects []*api.ObjectDiff) bool {
		return (kind == "None" || kind == "Edited") &&
			!slices.ContainsFunc(fields, func(f *api.FieldDiff) bool { return f.Type != "None" }) &&
			!slices.ContainsFunc(objects, func(o *api.ObjectDiff) bool { return o.Type != "None" && o.Name != "Scaling" })
	}
	return unchanged(diff.Type, diff.Fields, diff.Objects) && !slices.ContainsFunc(diff.TaskGroups, func(g *api.TaskGroupDiff) bool {
		return !unchanged(g.Type, g.Fields, g.Objects) || slices.ContainsFunc(g.Tasks, func(t *api.TaskDiff) bool { return t.Type != "None" })
	})
}

// stripBookkeeping clears what is no part of a canonical job's definition, and
// fills in the defaults that only the server does.
func stripBookkeeping(job *api.Job) {
	job.Region, job.Namespace, job.NomadTokenID, job.VersionTag = nil, nil, nil, nil
	job.Status, job.StatusDescription, job.Stable, job.Version, job.SubmitTime = nil, nil, nil, nil, nil
	job.CreateIndex, job.ModifyIndex, job.JobModifyIndex = nil, nil, nil
	if p := job.ParameterizedJob; p != nil {
		p.Payload = cmp.Or(p.Payload, "optional")
	}
	// These have been merged into the groups, and the server keeps only this much.
	job.Reschedule, job.Migrate = nil, nil
	if u := job.Update; u != nil && u.MaxParallel != nil && *u.MaxParallel > 0 {
		job.Update = &api.UpdateStrategy{Stagger: u.Stagger, MaxParallel: u.MaxParallel}
	} else {
		job.Update = nil
	}
	for _, group := range job.TaskGroups {
		policies, networks := []*api.ScalingPolicy{group.Scaling}, slices.Clone(group.Networks)
		for _, task := range group.Tasks {
			policies, networks = append(policies, task.ScalingPolicies...), append(networks, task.Resources.Networks...)
		}
		for _, network := range networks {
			for _, ports := range [][]api.Port{network.ReservedPorts, network.DynamicPorts} {
				for i := range ports {
					ports[i].HostNetwork = cmp.Or(ports[i].HostNetwork, "default")
				}
			}
		}
		for _, policy := range policies {
			if policy != nil {
				policy.ID, policy.Namespace, policy.Target, policy.CreateIndex, policy.ModifyIndex = "", "", nil, 0, 0
			}
		}
	}
}

// adoptAdditions takes from stored what a server adds on admission: implied
// constraints, identities, and the tasks and ports of Connect. The plan's diff
// is made after the same additions, so it sees every real change to them.
func adoptAdditions(group, stored *api.TaskGroup) {
	group.Constraints = adoptExtra(group.Constraints, stored.Constraints)
	group.Consul = cmp.Or(group.Consul, stored.Consul)
	if slices.ContainsFunc(group.Services, func(s *api.Service) bool { return s.Connect != nil }) {
		group.Networks = stored.Networks
		for _, task := range stored.Tasks {
			if strings.HasPrefix(task.Kind, "connect-") && jobspec.Task(group, task.Name) == nil {
				group.Tasks = append(group.Tasks, task)
			}
		}
	}
	adoptServices(group.Services, stored.Services)
	for _, task := range group.Tasks {
		if storedTask := jobspec.Task(stored, task.Name); storedTask != nil && storedTask != task {
			task.Constraints = adoptExtra(task.Constraints, storedTask.Constraints)
			task.Identity, task.Identities = storedTask.Identity, storedTask.Identities
			task.Kind = cmp.Or(task.Kind, storedTask.Kind)
			adoptServices(task.Services, storedTask.Services)
		}
	}
}

// adoptExtra returns stored if that is ours with more at the end.
func adoptExtra[T any](ours, stored []T) []T {
	if len(stored) > len(ours) && Same(ours, stored[:len(ours)]) {
		return stored
	}
	return ours
}

func adoptServices(services, stored []*api.Service) {
	for i, service := range services[:min(len(services), len(stored))] {
		// The server fills ${JOB} and its like into names.
		service.Name, service.Identity, service.TaskName = stored[i].Name, stored[i].Identity, cmp.Or(service.TaskName, stored[i].TaskName)
		if service.Connect != nil {
			service.Connect, service.PortLabel, service.Checks = adoptConnect(service.Connect, stored[i].Connect), stored[i].PortLabel, stored[i].Checks
		}
		for k := range min(len(service.Checks), len(stored[i].Checks)) {
			check := &service.Checks[k]
			check.Name, check.TaskName = cmp.Or(check.Name, stored[i].Checks[k].Name), cmp.Or(check.TaskName, stored[i].Checks[k].TaskName)
			check.CheckRestart = cmp.Or(check.CheckRestart, stored[i].Checks[k].CheckRestart)
		}
		// The server keeps it only on the checks, to which it has been copied.
		service.CheckRestart, stored[i].CheckRestart = nil, nil
	}
}

// adoptConnect keeps our sidecar's tags and meta, as the plan's diff sees a change to them but does not name it.
func adoptConnect(ours, stored *api.ConsulConnect) *api.ConsulConnect {
	if ours.SidecarService == nil || stored == nil || stored.SidecarService == nil {
		return stored
	}
	adopted, sidecar := *stored, *stored.SidecarService
	sidecar.Tags, sidecar.Meta = ours.SidecarService.Tags, ours.SidecarService.Meta
	adopted.SidecarService = &sidecar
	return &adopted
}

// difference compares two values of one type. Unset equals zero and empty,
// since the server does not keep them apart, except inside free-form config.
func difference(a, b reflect.Value, path string) string {
	switch a.Kind() {
	case reflect.Pointer:
		if a.IsNil() && b.IsNil() {
			return ""
		}
		return difference(target(a), target(b), path)
	case reflect.Struct:
		for i := range a.NumField() {
			if found := difference(a.Field(i), b.Field(i), path+"."+a.Type().Field(i).Name); found != "" {
				return found
			}
		}
	case reflect.Slice:
		if a.Len() != b.Len() {
			return path + "[]"
		}
		for i := range a.Len() {
			if found := difference(a.Index(i), b.Index(i), fmt.Sprintf("%s[%d]", path, i)); found != "" {
				return found
			}
		}
	case reflect.Map:
		if a.Len() != b.Len() {
			return path + "[]"
		}
		for key, value := range a.Seq2() {
			keyPath := fmt.Sprintf("%s[%v]", path, key)
			if !b.MapIndex(key).IsValid() {
				return keyPath
			}
			if found := difference(value, b.MapIndex(key), keyPath); found != "" {
				return found
			}
		}
	default:
		if !reflect.DeepEqual(a.Interface(), b.Interface()) {
			return cmp.Or(path, ".")
		}
	}
	return ""
}

func target(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		return reflect.Zero(pointer.Type().Elem())
	}
	return pointer.Elem()
}
