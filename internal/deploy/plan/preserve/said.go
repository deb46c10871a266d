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
	for _, s := range settings() {
		if s.isAmong(live, said) {
			s.copy(&edited, file)
		}
	}
	return edited
}
