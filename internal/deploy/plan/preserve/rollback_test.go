package preserve

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestWhatARollbackKeeps(t *testing.T) {
	sized := func(size int) *api.Job {
		task := &api.Task{Name: "t", Resources: &api.Resources{MemoryMB: &size}}
		return jobspec.Canonical(&api.Job{ID: new("j"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Count: &size, Tasks: []*api.Task{task}}}})
	}
	// Each number is a count and a memory alike.
	for _, c := range []struct {
		name                            string
		oldSaid, oldRan, liveSaid, live int
		wantCount, wantMemory           int
	}{
		{"an edit goes back", 10, 10, 20, 20, 10, 10},
		{"tuning stays", 10, 10, 10, 30, 30, 30},
		{"tuning of an edited value stays", 10, 10, 20, 30, 30, 30},
		{"tuning that was undone does not return", 10, 30, 10, 10, 10, 10},
		{"an edit gives way to the memory that ran, and to the file's count", 10, 30, 20, 20, 10, 30},
	} {
		back := release.WayBack{Said: jobspec.SizesOf(sized(c.oldSaid)), LiveSaid: jobspec.SizesOf(sized(c.liveSaid))}
		group := ForWayBack(jobspec.Stored(sized(c.oldRan)), sized(c.live), nil, Rules{Resources: true, Counts: "auto"}, back).Spec.Job.TaskGroups[0]
		if count, memory := *group.Count, *group.Tasks[0].Resources.MemoryMB; count != c.wantCount || memory != c.wantMemory {
			t.Errorf("%s: the count is %d and the memory %d, want %d and %d", c.name, count, memory, c.wantCount, c.wantMemory)
		}
	}
}
