package preserve

import (
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Said has what a named release's files have lately said of each task's resources.
// It is nil for a run that has no name, and empty for a job that the record does not know yet.
type Said map[jobspec.TaskName][]api.Resources

// HasEdit reports whether a version differs from a kept one in a resource
// that a file of s has set, and that no file of earlier accounts for.
func (s Said) HasEdit(earlier Said, kept, version *api.Job) bool {
	for name, said := range s {
		was, now := resourcesOf(kept, name), resourcesOf(version, name)
		if was == nil || now == nil {
			continue
		}
		// Each of these takes back to the kept value whatever its files may have set.
		undoneByAll, undoneByEarlier := withEdits(*now, *was, said), withEdits(*now, *was, earlier[name])
		if !diff.Same(undoneByAll, undoneByEarlier) {
			return true
		}
	}
	return false
}

// withEdits returns the live resources, with the file's value in place of each that a file
// of ours has put there. What is then left of the live ones, someone else has set.
func withEdits(live, file api.Resources, said []api.Resources) api.Resources {
	edited := live
	for _, ours := range said {
		// A task has either cores or cpu, so the two are one setting.
		if diff.Same(live.CPU, ours.CPU) && diff.Same(live.Cores, ours.Cores) {
			edited.CPU, edited.Cores = file.CPU, file.Cores
		}
		applyEdit(&edited.MemoryMB, live.MemoryMB, ours.MemoryMB, file.MemoryMB)
		applyEdit(&edited.MemoryMaxMB, live.MemoryMaxMB, ours.MemoryMaxMB, file.MemoryMaxMB)
		applyEdit(&edited.SecretsMB, live.SecretsMB, ours.SecretsMB, file.SecretsMB)
		applyEdit(&edited.Devices, live.Devices, ours.Devices, file.Devices)
		applyEdit(&edited.NUMA, live.NUMA, ours.NUMA, file.NUMA)
	}
	return edited
}

func applyEdit[T any](field *T, live, said, file T) {
	if diff.Same(live, said) {
		*field = file
	}
}
