package jobspec

import "github.com/hashicorp/nomad/api"

// Ref names a job, or a volume, in a cluster. An empty Region is the region of
// the agent that we call.
type Ref struct{ ID, Namespace, Region string }

// TaskName names a task within a job.
type TaskName struct{ Group, Task string }

// IsParent reports whether a job only starts children, by schedule or by dispatch.
func IsParent(job *api.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// Value returns what a field of a job points to, and zero for one that is unset.
func Value[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
