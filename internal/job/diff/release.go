package diff

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// SameRelease reports whether two stored versions of a job are one release. They
// may differ in their counts, as after scaling, and in the rollout marker.
func SameRelease(a, b *api.Job) bool {
	a, b = jobspec.Canonical(a), jobspec.Canonical(b)
	for _, job := range []*api.Job{a, b} {
		stripBookkeeping(job)
		delete(job.Meta, jobspec.RolloutMarker)
		for _, group := range job.TaskGroups {
			group.Count = nil
		}
	}
	return Same(a, b)
}

// IsRelease is SameRelease for a job that we would submit and a stored version. It
// sets aside the fields that the server does not know, if there is a schema to tell.
func IsRelease(ours, stored *api.Job, schema *Schema) bool {
	ours = jobspec.Canonical(ours)
	delete(ours.Meta, jobspec.RolloutMarker)
	if marker, isMarked := stored.Meta[jobspec.RolloutMarker]; isMarked {
		ours.SetMeta(jobspec.RolloutMarker, marker)
	}
	for _, group := range ours.TaskGroups {
		if storedGroup := stored.LookupTaskGroup(*group.Name); storedGroup != nil {
			group.Count = storedGroup.Count
		}
	}
	return SameKnown(ours, stored, jobspec.Value(schema))
}

// SameCounts compares the counts of two canonical jobs that have the same groups.
func SameCounts(a, b *api.Job) bool {
	return slices.EqualFunc(a.TaskGroups, b.TaskGroups, func(a, b *api.TaskGroup) bool { return *a.Count == *b.Count })
}

// Sizes writes how the counts, and the tasks' cpu and memory, differ between two versions.
// Unlike a whole diff, it can show no credential.
func Sizes(before, after *api.Job) (lines []string) {
	add := func(owner, field string, was, now *int) {
		if from, to := jobspec.Value(was), jobspec.Value(now); from != to {
			lines = append(lines, fmt.Sprintf("%s: %s goes from %d to %d", owner, field, from, to))
		}
	}
	for _, group := range jobspec.Canonical(after).TaskGroups {
		oldGroup := before.LookupTaskGroup(*group.Name)
		if oldGroup == nil {
			continue
		}
		add(fmt.Sprintf("group %q", *group.Name), "count", oldGroup.Count, group.Count)
		for _, task := range group.Tasks {
			oldTask := jobspec.Task(oldGroup, task.Name)
			if oldTask == nil {
				continue
			}
			owner, was, now := fmt.Sprintf("group %q, task %q", *group.Name, task.Name), oldTask.Resources, task.Resources
			add(owner, "cpu", was.CPU, now.CPU)
			add(owner, "cores", was.Cores, now.Cores)
			add(owner, "memory", was.MemoryMB, now.MemoryMB)
			add(owner, "memory_max", was.MemoryMaxMB, now.MemoryMaxMB)
		}
	}
	return lines
}
