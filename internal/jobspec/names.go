package jobspec

import (
	"cmp"
	"iter"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Owner is the group or task that a service or a text belongs to. Task is nil for a group's own.
type Owner struct {
	Job   *api.Job
	Group *api.TaskGroup
	Task  *api.Task
}

// OwnedService is a service, with where it stands in its job.
type OwnedService struct {
	*api.Service
	Owner Owner
}

// EachService yields the services of a job's groups and tasks, each with its path.
func EachService(job *api.Job) iter.Seq2[Path, OwnedService] {
	return func(yield func(Path, OwnedService) bool) {
		for g, group := range job.TaskGroups {
			at := Path("").Item("TaskGroups", g)
			for i, service := range group.Services {
				if !yield(at.Item("Services", i), OwnedService{service, Owner{job, group, nil}}) {
					return
				}
			}
			for t, task := range group.Tasks {
				for i, service := range task.Services {
					if !yield(at.Item("Tasks", t).Item("Services", i), OwnedService{service, Owner{job, group, task}}) {
						return
					}
				}
			}
		}
	}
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

// Interpolate fills in the names and the meta that the job itself decides, and leaves what only a node knows.
func (o Owner) Interpolate(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	pairs := []string{"${NOMAD_JOB_ID}", *o.Job.ID, "${NOMAD_JOB_NAME}", o.jobName(), "${NOMAD_GROUP_NAME}", Value(o.Group.Name)}
	if o.Task != nil {
		pairs = append(pairs, "${NOMAD_TASK_NAME}", o.Task.Name)
	}
	// The first pair for a name wins.
	for _, meta := range []map[string]string{Value(o.Task).Meta, o.Group.Meta, o.Job.Meta} {
		for key, value := range meta {
			pairs = append(pairs, "${NOMAD_META_"+key+"}", value, "${NOMAD_META_"+strings.ToUpper(key)+"}", value)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (o Owner) jobName() string { return cmp.Or(Value(o.Job.Name), *o.Job.ID) }
