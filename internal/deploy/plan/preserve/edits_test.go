package preserve

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestTheNewestDecisionWins(t *testing.T) {
	// Each number is a count and a memory alike.
	sized := func(size int) *api.Job {
		task := &api.Task{Name: "t", Resources: &api.Resources{MemoryMB: &size}}
		group := &api.TaskGroup{Name: new("g"), Count: &size, Tasks: []*api.Task{task}, Scaling: &api.ScalingPolicy{Min: new(int64(0)), Max: new(int64(99))}}
		return jobspec.Canonical(&api.Job{ID: new("j"), Stable: new(true), TaskGroups: []*api.TaskGroup{group}})
	}
	auto := Rules{Resources: true, OnlyTuning: true, Counts: "auto"}
	for _, c := range []struct {
		name                  string
		rules                 Rules
		isStopped             bool
		said, live, file      int
		wantCount, wantMemory int
	}{
		{"an edit applies", auto, false, 20, 20, 40, 40, 40},
		{"an edit downwards applies", auto, false, 20, 20, 10, 10, 10},
		{"tuning stays", auto, false, 20, 30, 20, 30, 30},
		{"tuning outlasts a stop", auto, true, 20, 30, 20, 30, 30},
		{"an edit replaces tuning", auto, false, 20, 30, 40, 40, 40},
		{"an edit takes nothing from an autoscaler", auto, false, 20, 30, 10, 30, 10},
		{"true keeps everything", Rules{Resources: true, Counts: "true"}, false, 20, 30, 40, 30, 30},
		{"false keeps nothing", Rules{Counts: "false"}, false, 20, 30, 20, 20, 20},
	} {
		live := sized(c.live)
		live.Stop = &c.isStopped
		past := &Record{Versions: []*api.Job{live}, Baseline: &receipt.Baseline{Said: jobspec.SizesOf(sized(c.said))}}
		group := Merge(&jobspec.Spec{Job: sized(c.file)}, live, past, c.rules, nil).Spec.Job.TaskGroups[0]
		if count, memory := *group.Count, *group.Tasks[0].Resources.MemoryMB; count != c.wantCount || memory != c.wantMemory {
			t.Errorf("%s: the count is %d and the memory %d, want %d and %d", c.name, count, memory, c.wantCount, c.wantMemory)
		}
	}
}
