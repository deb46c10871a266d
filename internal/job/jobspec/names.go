package jobspec

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/taskenv"
)

// Owner is the group or task that a service or a text belongs to. Task is nil for a group's own.
type Owner struct {
	Job   *api.Job
	Group *api.TaskGroup
	Task  *api.Task
}

// Catalog returns the service's provider: "consul" or "nomad".
func (s OwnedService) Catalog() string { return cmp.Or(s.Provider, api.ServiceProviderConsul) }

// RegisteredName returns the name that the service has in its catalog, as far as the job decides it.
func (s OwnedService) RegisteredName() string {
	job, group, task := s.Owner.jobName(), Value(s.Owner.Group.Name), Value(s.Owner.Task).Name
	base := strings.TrimSuffix(job+"-"+group+"-"+task, "-")
	shorthands := strings.NewReplacer("${JOB}", job, "${TASKGROUP}", group, "${TASK}", task, "${BASE}", base)
	return s.Owner.Interpolate(shorthands.Replace(cmp.Or(s.Name, base)))
}

// Interpolate fills in what the job itself decides, and leaves what only a node knows.
func (o Owner) Interpolate(text string) string {
	if !taskenv.HasNames(text) {
		return text
	}
	return taskenv.AtStart(o.Job, o.Group, cmp.Or(o.Task, &api.Task{})).Expand(text)
}

func (o Owner) jobName() string { return cmp.Or(Value(o.Job.Name), *o.Job.ID) }
