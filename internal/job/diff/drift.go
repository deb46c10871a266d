package diff

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// HasDrifted reports whether a live job is another release than a kept version of it.
// With tunable, its tasks' resources do not count, as they are preserved.
func HasDrifted(kept, live *api.Job, tunable bool) bool {
	return !SameRelease(kept, asRecorded(kept, live, tunable))
}

// Drift writes what has been changed in the live job, as Lines does. It needs no plan, so a token that only reads can have it.
func Drift(kept, live *api.Job, tunable bool, opts Options) []string {
	before, after := jobspec.Canonical(kept), asRecorded(kept, live, tunable)
	for _, job := range []*api.Job{before, after} {
		stripBookkeeping(job)
		delete(job.Meta, jobspec.RolloutMarker)
	}
	opts.IsStored = true
	w := &writer{opts: opts, before: leavesOf(before), after: leavesOf(after)}
	w.hider = newHider(opts.Secrets, w.before, w.after)

	lines := w.leafLines(scope{})
	for _, group := range unionOf(before, after, groupNames) {
		body := w.leafLines(scope{group: group})
		for _, task := range unionOf(before, after, func(job *api.Job) []string { return taskNames(job.LookupTaskGroup(group)) }) {
			at := scope{group, task}
			body = append(body, block(w.kindOf(at), fmt.Sprintf("task %q", task), w.leafLines(at))...)
		}
		lines = append(lines, block(w.kindOf(scope{group: group}), fmt.Sprintf("group %q", group), body)...)
	}
	return lines
}

// asRecorded returns a canonical copy of live with the values of kept that are no drift.
func asRecorded(kept, live *api.Job, tunable bool) *api.Job {
	kept, live = jobspec.Canonical(kept), jobspec.Canonical(live)
	for _, group := range live.TaskGroups {
		keptGroup := kept.LookupTaskGroup(*group.Name)
		if keptGroup == nil {
			continue
		}
		group.Count = keptGroup.Count
		for _, task := range group.Tasks {
			if keptTask := jobspec.Task(keptGroup, task.Name); keptTask != nil && tunable {
				task.Resources = keptTask.Resources
			}
		}
	}
	return live
}

func (w *writer) kindOf(at scope) string {
	switch {
	case w.before[at] == nil:
		return "Added"
	case w.after[at] == nil:
		return "Deleted"
	}
	return "Edited"
}

// leafLines says nothing of a group or a task that has come or gone as a whole.
func (w *writer) leafLines(at scope) (lines []string) {
	if w.kindOf(at) != "Edited" {
		return nil
	}
	removed, added := without(w.before[at], w.after[at]), without(w.after[at], w.before[at])
	for _, old := range removed {
		change := &api.FieldDiff{Type: "Deleted", Old: old.value}
		if i := slices.IndexFunc(added, func(l leaf) bool { return slices.Equal(l.path, old.path) }); i >= 0 {
			change.Type, change.New = "Edited", added[i].value
			added = slices.Delete(added, i, i+1)
		}
		lines = append(lines, w.field(termAt(term{of: at.goType()}, old.path), old.path, change)...)
	}
	return append(lines, w.omitted(term{of: at.goType()}, "Added", added)...)
}

func unionOf(a, b *api.Job, names func(*api.Job) []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names(a), names(b)))))
}

func groupNames(job *api.Job) (names []string) {
	for _, group := range job.TaskGroups {
		names = append(names, *group.Name)
	}
	return names
}

func taskNames(group *api.TaskGroup) (names []string) {
	for _, task := range jobspec.Value(group).Tasks {
		names = append(names, task.Name)
	}
	return names
}
