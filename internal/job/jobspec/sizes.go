package jobspec

import "github.com/hashicorp/nomad/api"

// Sizes is the counts and resources of a job: the values that others may tune. Records and receipts store its JSON.
type Sizes []GroupSize

// GroupSize is a group's count, and its tasks' resources by their names.
type GroupSize struct {
	Name  string                   `json:"name"`
	Count int                      `json:"count"`
	Tasks map[string]api.Resources `json:"tasks"`
}

// SizesOf returns a job's sizes, with the defaults filled in.
func SizesOf(job *api.Job) (sizes Sizes) {
	for _, group := range Canonical(job).TaskGroups {
		size := GroupSize{Name: *group.Name, Count: *group.Count, Tasks: map[string]api.Resources{}}
		for _, task := range group.Tasks {
			size.Tasks[task.Name] = *task.Resources
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// Counts returns the count of each entry for a group. The sizes of several versions may stand in one list.
func (s Sizes) Counts(group string) (counts []int) {
	for _, size := range s {
		if size.Name == group {
			counts = append(counts, size.Count)
		}
	}
	return counts
}

// Resources returns the resources of each entry for a task.
func (s Sizes) Resources(task TaskName) (all []api.Resources) {
	for _, size := range s {
		if resources, hasTask := size.Tasks[task.Task]; hasTask && size.Name == task.Group {
			all = append(all, resources)
		}
	}
	return all
}
