package jobspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Ref names a job, or a volume, in a cluster. Two Refs are equal if they name the same thing:
// Region is empty for the region of the agent that we call, however the user has spelt that.
type Ref struct{ ID, Namespace, Region string }

// TaskName names a task within a job.
type TaskName struct{ Group, Task string }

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

// ModifyIndexOf is 0 for a job that does not exist, as Nomad's own checks have it.
func ModifyIndexOf(job *api.Job) uint64 {
	if job == nil {
		return 0
	}
	return *job.JobModifyIndex
}

// CheckRoutable refuses an ID under which Nomad registers a job, but cannot read or stop it.
// Its API picks an endpoint by the end of the path, which is the end of the ID.
func CheckRoutable(id string) error {
	endpoints := []string{
		"action", "actions", "allocations", "deployment", "deployments", "dispatch", "dispatch/payload", "evaluate", "evaluations",
		"periodic/force", "plan", "revert", "scale", "services", "stable", "submission", "summary", "tag", "versions",
	}
	for _, endpoint := range endpoints {
		if other, found := strings.CutSuffix(id, "/"+endpoint); found {
			return fmt.Errorf("the job's ID %q ends in /%s, so Nomad's API takes it for a request about job %q, "+
				"and can neither read nor stop it. Rename it, as in %q", id, endpoint, other, other+"-"+endpoint)
		}
	}
	return nil
}
