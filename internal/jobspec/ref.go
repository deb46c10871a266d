package jobspec

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Ref names a job, or a volume, in a cluster. Two Refs are equal if they name the same thing:
// Region is empty for the region of the agent that we call, however the user has spelt that.
type Ref struct{ ID, Namespace, Region string }

// TaskName names a task within a job.
type TaskName struct{ Group, Task string }

// IsParent reports whether a job only starts children, by schedule or by dispatch.
func IsParent(job *api.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// HasEnded reports whether Nomad calls a stored job dead: it is stopped, or all of its allocations have ended.
func HasEnded(job *api.Job) bool { return Value(job.Status) == "dead" }

// Value returns what a field of a job points to, and zero for one that is unset.
func Value[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

// Services returns the services of a group and of its tasks.
func Services(group *api.TaskGroup) []*api.Service {
	services := slices.Clone(group.Services)
	for _, task := range group.Tasks {
		services = append(services, task.Services...)
	}
	return services
}

// HasManualCanaries reports whether a group of the job has canaries that wait for someone to promote them.
func HasManualCanaries(job *api.Job) bool {
	return slices.ContainsFunc(Canonical(job).TaskGroups, func(g *api.TaskGroup) bool {
		return g.Update != nil && *g.Update.Canary > 0 && !*g.Update.AutoPromote
	})
}
