package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// We merge the live values in ourselves. Nomad's own flags are ignored by its
// plan, and by servers before 1.11; where they work, they make a new version
// every time, and drop whatever the file adds.

// merge is the file's job with the live values that are kept.
type merge struct {
	job      *api.Job
	findings result.Findings
	// adds is true if a task's resources hold anything that the live task's do not.
	adds bool
	// keptMemory has the file's number, by group and task, where another was kept.
	keptMemory map[[2]string]int
}

func preserve(u *Unit, live *api.Job) merge {
	m := merge{job: jobspec.Clone(u.Spec.Job), keptMemory: map[[2]string]int{}}
	if live == nil {
		return m
	}
	canonical := jobspec.Canonical(m.job)
	for g, group := range m.job.TaskGroups {
		liveGroup, at := live.LookupTaskGroup(*canonical.TaskGroups[g].Name), jobspec.Path("").Item("TaskGroups", g)
		if liveGroup == nil {
			continue
		}
		m.keepCount(u, group, canonical.TaskGroups[g], liveGroup, at)
		for t, task := range group.Tasks {
			liveTask := jobspec.Task(liveGroup, task.Name)
			if !u.Options.PreserveResources || liveTask == nil || liveTask.Resources == nil {
				continue
			}
			file := canonical.TaskGroups[g].Tasks[t].Resources
			merged, kept, adds := mergeResources(*file, *liveTask.Resources)
			task.Resources, m.adds = &merged, m.adds || adds
			if *merged.MemoryMB != *file.MemoryMB {
				m.keptMemory[[2]string{*group.Name, task.Name}] = *file.MemoryMB
			}
			if len(kept) > 0 {
				m.findings = append(m.findings, result.Warnf(result.CodeResourcesPreserved,
					"task %q keeps %s. To apply the file's, set preserve-resources to false.", task.Name, strings.Join(kept, ", and ")).
					At(u.Spec.Place(at.Item("Tasks", t).Field("Resources"))))
			}
		}
	}
	return m
}

func (m *merge) keepCount(u *Unit, group, canonical, live *api.TaskGroup, at jobspec.Path) {
	scaling := canonical.Scaling
	if mode := u.Options.PreserveCounts; mode == "false" || mode == "auto" && (scaling == nil || !*scaling.Enabled) {
		return
	}
	count := int64(*live.Count)
	if scaling != nil {
		// An unset min follows the count, so it must be fixed before the count moves.
		group.Scaling.Min = scaling.Min
		if count = max(count, *scaling.Min); scaling.Max != nil {
			count = min(count, *scaling.Max)
		}
	}
	if group.Count != nil && int64(*group.Count) != count {
		m.findings = append(m.findings, result.Warnf(result.CodeCountPreserved,
			"group %q keeps a count of %d, where the file says %d. To apply the file's, set preserve-counts to false.", *group.Name, count, *group.Count).
			At(u.Spec.Place(at.Field("Count"))))
	}
	group.Count = new(int(count))
}

// mergeResources takes canonical resources. kept describes each live value that
// differs from the file's.
func mergeResources(file, live api.Resources) (merged api.Resources, kept []string, adds bool) {
	merged = file
	keep := func(name, unit string, into **int, liveValue *int) {
		has, wants := valueOf(liveValue), valueOf(*into)
		switch {
		case has == 0:
			adds = adds || wants != 0
		case wants == 0:
			kept, *into = append(kept, fmt.Sprintf("%s = %d%s, where the file has none", name, has, unit)), liveValue
		case wants != has:
			kept, *into = append(kept, fmt.Sprintf("%s = %d%s, where the file says %d%[3]s", name, has, unit, wants)), liveValue
		}
	}
	// A task has either cores or cpu.
	if keep("cores", "", &merged.Cores, live.Cores); valueOf(merged.Cores) > 0 {
		merged.CPU = new(0)
	} else {
		keep("cpu", " MHz", &merged.CPU, live.CPU)
	}
	keep("memory", " MB", &merged.MemoryMB, live.MemoryMB)
	keep("memory_max", " MB", &merged.MemoryMaxMB, live.MemoryMaxMB)
	keep("secrets", " MB", &merged.SecretsMB, live.SecretsMB)
	if limit := valueOf(merged.MemoryMaxMB); limit > 0 && limit < *merged.MemoryMB {
		kept, merged.MemoryMaxMB = append(kept, fmt.Sprintf("no memory_max, as the file's %d MB is below that", limit)), nil
	}

	merged.Devices = slices.Clone(live.Devices)
	for _, device := range live.Devices {
		if !slices.ContainsFunc(file.Devices, func(d *api.RequestedDevice) bool { return diff.Same(d, device) }) {
			kept = append(kept, fmt.Sprintf("its live request for %d of the device %q", valueOf(device.Count), device.Name))
		}
	}
	for _, device := range file.Devices {
		if !slices.ContainsFunc(live.Devices, func(d *api.RequestedDevice) bool { return d.Name == device.Name }) {
			merged.Devices, adds = append(merged.Devices, device), true
		}
	}
	if live.NUMA != nil && !diff.Same(live.NUMA, file.NUMA) {
		kept, merged.NUMA = append(kept, "its live numa block"), live.NUMA
	}
	// A task's old-style network block names ports, not sizes, so the file's applies.
	adds = adds || live.NUMA == nil && file.NUMA != nil || len(file.Networks)+len(live.Networks) > 0
	return merged, kept, adds
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
