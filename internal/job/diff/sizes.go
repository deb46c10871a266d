package diff

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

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
