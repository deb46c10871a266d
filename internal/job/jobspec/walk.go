package jobspec

import (
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Tasks yields the tasks of a job, each with its path.
func Tasks(job *api.Job) iter.Seq2[Path, *api.Task] {
	return func(yield func(Path, *api.Task) bool) {
		for g, group := range job.TaskGroups {
			for t, task := range group.Tasks {
				if !yield(Path("").Item("TaskGroups", g).Item("Tasks", t), task) {
					return
				}
			}
		}
	}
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

// PortLabels returns the labels of the networks' ports.
func PortLabels(networks []*api.NetworkResource) (labels []string) {
	for _, network := range networks {
		for _, port := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
			labels = append(labels, port.Label)
		}
	}
	return labels
}

// StaticPorts returns the numbers of the static ports of a group and of its tasks.
func StaticPorts(group *api.TaskGroup) (ports []int) {
	networks := slices.Clone(group.Networks)
	for _, task := range group.Tasks {
		networks = append(networks, Value(task.Resources).Networks...)
	}
	for _, network := range networks {
		for _, port := range network.ReservedPorts {
			ports = append(ports, port.Value)
		}
	}
	return ports
}
