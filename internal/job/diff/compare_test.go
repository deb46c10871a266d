package diff_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// A job is unchanged only if First and IsEmpty both say so, and each has to see what the other misses.
func TestFirstAndIsEmpty(t *testing.T) {
	const group, task = ".TaskGroups[0]", ".TaskGroups[0].Tasks[0]"
	for _, test := range []struct {
		change    string
		wantFirst string
		wantEmpty bool
	}{
		// What the server adds to a job is no change.
		{"web-unchanged", "", true},
		{"connect-unchanged", "", true},
		{"report-unchanged", "", true},

		// Only First sees these.
		{"job-spread", ".Spreads[0].Weight", true},
		{"scaling", group + ".Scaling.Max", true},

		// Only the plan sees this.
		{"connect-port", "", false},

		// Both see these.
		{"priority", ".Priority", false},
		{"meta", ".Meta[team]", false},
		{"count", group + ".Count", false},
		{"renamed-group", group + ".Name", false},
		{"service-tag", group + ".Services[0].Tags[0]", false},
		{"added-task", group + ".Tasks[]", false},
		{"kill-timeout", task + ".KillTimeout", false},
		{"memory", task + ".Resources.MemoryMB", false},
		{"password", task + ".Config[args]", false},
		{"template", task + ".Templates[0].EmbeddedTmpl", false},
	} {
		t.Run(test.change, func(t *testing.T) {
			r := load(t, test.change)
			if got := diff.First(r.ours, r.stored); got != test.wantFirst {
				t.Errorf("First = %q, want %q", got, test.wantFirst)
			}
			if got := diff.IsEmpty(r.planned); got != test.wantEmpty {
				t.Errorf("IsEmpty = %t, want %t", got, test.wantEmpty)
			}
		})
	}
}

func TestIsEmptyIsFalseForANewJob(t *testing.T) {
	if diff.IsEmpty(load(t, "new-job").planned) {
		t.Error("the plan of a new job counts as empty")
	}
}

func TestIsEmptyIsFalseWithoutADiff(t *testing.T) {
	if diff.IsEmpty(nil) {
		t.Error("a missing diff counts as empty")
	}
}

func TestSame(t *testing.T) {
	env := func(name, value string) *api.Task { return &api.Task{Env: map[string]string{name: value}} }
	config := func(value any) *api.Task { return &api.Task{Config: map[string]any{"key": value}} }
	cpu := func(mhz int) *api.Task { return &api.Task{Resources: &api.Resources{CPU: &mhz}} }
	services := func(first, second string) *api.Task {
		return &api.Task{Services: []*api.Service{{Name: first}, {Name: second}}}
	}
	for _, test := range []struct {
		name string
		a, b *api.Task
		want bool
	}{
		{"both unset", nil, nil, true},
		{"unset and an empty block", nil, &api.Task{}, true},
		{"unset and zero", &api.Task{}, cpu(0), true},
		{"unset and an empty map", &api.Task{}, &api.Task{Env: map[string]string{}}, true},
		{"unset and an empty list", &api.Task{}, &api.Task{Services: []*api.Service{}}, true},
		{"equal values behind two pointers", cpu(100), cpu(100), true},
		{"equal lists in config", config([]any{"a"}), config([]any{"a"}), true},
		{"unset and a value", &api.Task{}, cpu(100), false},
		{"two values", cpu(100), cpu(200), false},
		{"no key and a key with an empty value", &api.Task{}, env("A", ""), false},
		{"two keys with empty values", env("A", ""), env("B", ""), false},
		{"one key with two values", env("A", "1"), env("A", "2"), false},
		{"a list in another order", services("a", "b"), services("b", "a"), false},
		{"an empty list and an empty map in config", config([]any{}), config(map[string]any{}), false},
		{"a number and its text in config", config(1.0), config("1"), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := diff.Same(test.a, test.b); got != test.want {
				t.Errorf("Same(a, b) = %t, want %t", got, test.want)
			}
			if got := diff.Same(test.b, test.a); got != test.want {
				t.Errorf("Same(b, a) = %t, want %t", got, test.want)
			}
		})
	}
}

// The caller goes on to register the job that it had compared.
func TestArgumentsAreNotChanged(t *testing.T) {
	used, fresh := load(t, "scaling"), load(t, "scaling")
	diff.First(used.ours, used.stored)
	diff.SameRelease(used.ours, used.stored)
	diff.Lines(used.ours, used.stored, used.planned, diff.Options{})
	if changed := cmp.Diff(fresh, used, cmp.AllowUnexported(recording{})); changed != "" {
		t.Errorf("the arguments changed (-before +after):\n%s", changed)
	}
}

func TestSameRelease(t *testing.T) {
	for _, test := range []struct {
		name string
		edit func(*api.Job)
		want bool
	}{
		{"another version number", func(j *api.Job) { j.Version = new(uint64(7)) }, true},
		{"another modify index", func(j *api.Job) { j.JobModifyIndex = new(uint64(900)) }, true},
		{"another submit time", func(j *api.Job) { j.SubmitTime = new(int64(1)) }, true},
		{"another token", func(j *api.Job) { j.NomadTokenID = new("accessor") }, true},
		{"marked stable", func(j *api.Job) { j.Stable = new(true) }, true},
		{"tagged", func(j *api.Job) { j.VersionTag = &api.JobVersionTag{Name: "good"} }, true},
		{"another scaling policy ID", func(j *api.Job) { j.TaskGroups[0].Scaling.ID = "other" }, true},
		{"the rollout marker is added", func(j *api.Job) { j.Meta[jobspec.RolloutMarker] = "2" }, true},
		{"a meta key is added", func(j *api.Job) { j.Meta["rollout"] = "2" }, false},
		{"stopped", func(j *api.Job) { j.Stop = new(true) }, false},
		{"another image", func(j *api.Job) { j.TaskGroups[0].Tasks[0].Config["image"] = "web:2" }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			original, edited := storedJob(t, "web"), storedJob(t, "web")
			test.edit(edited)
			if got := diff.SameRelease(original, edited); got != test.want {
				t.Errorf("SameRelease(original, edited) = %t, want %t", got, test.want)
			}
			if got := diff.SameRelease(edited, original); got != test.want {
				t.Errorf("SameRelease(edited, original) = %t, want %t", got, test.want)
			}
		})
	}
}
