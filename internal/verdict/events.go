package verdict

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// failure is one attempt of a task that went wrong.
type failure struct {
	group, task, slot string
	alloc             *api.AllocationListStub
	kind              Kind
	// what completes `Task "name" …`.
	what string
}

// readEvents records the task's failures since the last snapshot, and reports
// whether there were any. Restarts would miscount: a template causes them too.
func (j *judge) readEvents(g *group, a *alloc, task *api.Task, state *api.TaskState) (failed bool) {
	key := taskKey{a.ID, task.Name}
	at := j.memory.cursors[key]
	record := func(kind Kind, what string) {
		at.blamed, failed = true, true
		j.memory.failures = append(j.memory.failures, failure{g.name, task.Name, a.slot, a.AllocationListStub, kind, what})
	}
	seen := at.time
	for _, event := range state.Events {
		if event.Time <= seen {
			continue
		}
		at.time = max(at.time, event.Time)
		if kind, what := j.classify(task, event, at); what != "" && !at.blamed {
			record(kind, what)
		}
		switch event.Type {
		case api.TaskStarted, api.TaskRestarting:
			at.stopping, at.blamed = false, false
		case api.TaskKilling, api.TaskRestartSignal, api.TaskLeaderDead, api.TaskSiblingFailed, "Main Tasks Dead":
			at.stopping = true
		}
	}
	if state.Failed && !at.blamed {
		record(SetupFailed, "failed")
	}
	j.memory.cursors[key] = at
	return failed
}

// classify returns an empty description for an event that is no failure.
func (j *judge) classify(task *api.Task, event *api.TaskEvent, at cursor) (Kind, string) {
	message := eventMessage(event)
	switch {
	case event.Type == api.TaskTerminated:
		if at.stopping {
			return 0, ""
		}
		return j.classifyExit(task, event)
	case event.Type == api.TaskRestartSignal && strings.HasPrefix(message, "healthcheck:"):
		return CheckFailing, "was restarted by its check (" + strings.TrimSpace(strings.TrimPrefix(message, "healthcheck:")) + ")"
	case event.Type == api.TaskDriverFailure && strings.Contains(strings.ToLower(message), "failed to pull"):
		return ImageFailed, fmt.Sprintf("could not pull the image %v (%s)", task.Config["image"], message)
	case event.Type == api.TaskDriverFailure:
		return SetupFailed, "could not start: " + message
	case event.Type == api.TaskArtifactDownloadFailed:
		return ArtifactFailed, "could not get its artifact: " + message
	case event.Type == api.TaskFailedValidation:
		return ConfigInvalid, "has a config that its driver refuses: " + message
	case event.FailsTask && strings.HasPrefix(message, "Template failed"):
		return TemplateFailed, "could not render a template: " + strings.TrimPrefix(message, "Template failed: ")
	case event.Type == api.TaskSetupFailure, event.Type == "Task hook failed", event.FailsTask:
		return SetupFailed, "failed: " + message
	}
	return 0, ""
}

func (j *judge) classifyExit(task *api.Task, event *api.TaskEvent) (Kind, string) {
	switch {
	case event.Details["oom_killed"] == "true":
		limit := ""
		if r := task.Resources; r != nil && r.MemoryMB != nil {
			mb := *r.MemoryMB
			if r.MemoryMaxMB != nil {
				mb = max(mb, *r.MemoryMaxMB)
			}
			limit = fmt.Sprintf(" at its limit of %d MB", mb)
		}
		return OutOfMemory, "ran out of memory" + limit
	case event.Signal != 0:
		names := map[int]string{1: " (SIGHUP)", 2: " (SIGINT)", 4: " (SIGILL)", 6: " (SIGABRT)", 9: " (SIGKILL)", 11: " (SIGSEGV)", 15: " (SIGTERM)"}
		return Exited, fmt.Sprintf("was killed by signal %d%s", event.Signal, names[event.Signal])
	case event.ExitCode != 0:
		return Exited, fmt.Sprintf("exited %d", event.ExitCode)
	case RunsForever(j.spec) && runsThroughout(task):
		return ExitedEarly, "exited 0, though it should keep running"
	}
	return 0, ""
}

func eventMessage(event *api.TaskEvent) string {
	return strings.Join(strings.Fields(cmp.Or(event.DisplayMessage, event.Message)), " ")
}

// eventLines shows a task's events, without those that every task has.
func eventLines(state *api.TaskState) (lines []string) {
	if state == nil {
		return nil
	}
	for _, event := range state.Events {
		if event.Type != api.TaskReceived && event.Type != api.TaskSetup {
			lines = append(lines, event.Type+": "+eventMessage(event))
		}
	}
	return lines
}

// awaitedByTemplate returns what a pending task's template is missing, or "".
func awaitedByTemplate(state *api.TaskState) string {
	if state == nil || state.State != "pending" && !state.StartedAt.IsZero() {
		return ""
	}
	missing := ""
	for _, event := range state.Events {
		if rest, ok := strings.CutPrefix(eventMessage(event), "Missing: "); ok && event.Type == "Template" {
			missing = rest
		} else if event.Type == api.TaskStarted {
			missing = ""
		}
	}
	return missing
}
