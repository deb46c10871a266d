// Package preserve merges a live job's resources and counts into the job that
// will replace it. It is pure.
//
// Nomad has flags of its own for this, but its plan ignores them, and so do servers
// before 1.11. Where they work, they make a new version every time, and drop
// whatever the file adds.
package preserve

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Merged is the file's job with the live values that are kept.
type Merged struct {
	Spec *jobspec.Spec
	// Findings has a warning for each kept value that differs from the file's.
	Findings result.Findings
	// AddsResources is true if a task's resources hold anything that the live task's do not.
	AddsResources bool
	// FileMemory has the file's memory, in MB, of each task that keeps another limit.
	FileMemory map[jobspec.TaskName]int
}

// merger is the state of one call of Merge.
type merger struct {
	Merged
	file *jobspec.Spec
	opts config.Options
}

// Merge returns the file's job as it is, if live is nil.
func Merge(file *jobspec.Spec, live *api.Job, opts config.Options) Merged {
	m := &merger{Merged: Merged{Spec: file, FileMemory: map[jobspec.TaskName]int{}}, file: file, opts: opts}
	if live == nil {
		return m.Merged
	}
	canonical := jobspec.Canonical(file.Job)
	m.Spec = file.Edit(jobspec.KeepSource, func(job *api.Job) {
		for i, group := range job.TaskGroups {
			inFile := canonical.TaskGroups[i]
			liveGroup := live.LookupTaskGroup(*inFile.Name)
			if liveGroup == nil {
				continue
			}
			at := jobspec.Path("").Item("TaskGroups", i)
			m.keepCount(group, inFile, liveGroup, at)
			if opts.PreserveResources {
				m.keepResources(group, inFile, liveGroup, at)
			}
		}
	})
	return m.Merged
}

// keepCount changes group. inFile is the same group with its defaults filled in.
func (m *merger) keepCount(group, inFile, live *api.TaskGroup, at jobspec.Path) {
	scaling := inFile.Scaling
	isScaled := scaling != nil && *scaling.Enabled
	keeps := m.opts.PreserveCounts == "true" || m.opts.PreserveCounts == "auto" && isScaled
	if !keeps {
		return
	}
	count := int64(*live.Count)
	if scaling != nil {
		// An unset min follows the count, so it must be fixed before the count moves.
		group.Scaling.Min = scaling.Min
		count = max(count, *scaling.Min)
		if scaling.Max != nil {
			count = min(count, *scaling.Max)
		}
	}
	if group.Count != nil && int64(*group.Count) != count {
		m.Findings = append(m.Findings, result.Warnf(result.CodeCountPreserved,
			"group %q keeps a count of %d, where the file says %d. To apply the file's, set preserve-counts to false.",
			*group.Name, count, *group.Count).At(m.file.Place(at.Field("Count"))))
	}
	group.Count = new(int(count))
}

// keepResources changes the tasks of group. inFile is the same group with its defaults filled in.
func (m *merger) keepResources(group, inFile, live *api.TaskGroup, at jobspec.Path) {
	for i, task := range group.Tasks {
		liveTask := jobspec.Task(live, task.Name)
		if liveTask == nil || liveTask.Resources == nil {
			continue
		}
		asked := inFile.Tasks[i].Resources
		merged, kept, adds := mergeResources(*asked, *liveTask.Resources)
		task.Resources = &merged
		m.AddsResources = m.AddsResources || adds
		if *merged.MemoryMB != *asked.MemoryMB {
			m.FileMemory[jobspec.TaskName{Group: *inFile.Name, Task: task.Name}] = *asked.MemoryMB
		}
		if len(kept) > 0 {
			m.Findings = append(m.Findings, result.Warnf(result.CodeResourcesPreserved,
				"task %q keeps %s. To apply the file's, set preserve-resources to false.",
				task.Name, strings.Join(kept, ", and ")).At(m.file.Place(at.Item("Tasks", i).Field("Resources"))))
		}
	}
}
