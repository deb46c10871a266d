package verdict

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// failure is one attempt of a task that went wrong.
type failure struct {
	group, task, slot string
	alloc             *api.AllocationListStub
	kind              Kind
	// what completes `Task "name" …`.
	what string
	// vaultPath is what a template has asked Vault for in vain, if anything.
	vaultPath string
	// at is by the node's clock.
	at time.Time
	// past is true for a failure from before this run.
	past bool
	// relapse is true if the allocation had been healthy before.
	relapse bool
}

// isInTheJob reports whether the job itself is wrong, so that no retry can help.
func (f failure) isInTheJob() bool {
	return f.kind == ConfigInvalid || f.kind == TemplateFailed && strings.Contains(f.what, "parse:")
}

const exitedEarly = "exited 0, though it should keep running"

// readEvents records the task's failures since the last snapshot. The task's count
// of restarts would not do: a template causes restarts too.
func (j *judge) readEvents(g *group, a *alloc, task *api.Task, state *api.TaskState) cursor {
	key := taskKey{a.ID, task.Name}
	read := j.memory.cursors[key]
	record := func(kind Kind, what, message string) {
		f := failure{
			group: g.name, task: task.Name, slot: a.slot, alloc: a.AllocationListStub, kind: kind, what: what,
			at: time.Unix(0, read.time), past: j.Existing && !j.moving && !j.before.hasLooked,
		}
		if paths := vaultPathsIn(message); len(paths) > 0 {
			f.vaultPath = paths[0]
		}
		f.relapse = a.wasStable || a.isMarkedHealthy() && f.at.After(a.DeploymentStatus.Timestamp)
		j.memory.failures = append(j.memory.failures, f)
		read.blamed, read.restartedAfterExitZero = true, false
		a.failed = true
		a.failedInRun = a.failedInRun || !f.past
	}
	seen := read.time
	for _, event := range state.Events {
		if event.Time <= seen {
			continue
		}
		read.time = max(read.time, event.Time)
		kind, what := j.classify(task, event, read)
		switch {
		case kind == noFailure || read.blamed:
		case kind == ExitedEarly && a.isMarkedHealthy():
			// That is no crash, for as long as Nomad starts the task again.
			read.exitedCleanly = true
		case event.FailsTask && read.exitedCleanly:
			record(ExitedEarly, exitedEarly, "")
		default:
			record(kind, what, eventMessage(event))
		}
		read = read.after(event)
	}
	if state.Failed && !read.blamed {
		record(SetupFailed, "failed", "")
	}
	j.memory.cursors[key] = read
	return read
}

// after notes what an event says about the task's starts and stops.
func (c cursor) after(event *api.TaskEvent) cursor {
	switch event.Type {
	case api.TaskStarted:
		return cursor{time: c.time, restartedAfterExitZero: c.exitedCleanly}
	case api.TaskRestarting:
		c.stopping, c.blamed = false, false
		c.restartDelay = time.Duration(event.StartDelay)
	case api.TaskKilling, api.TaskRestartSignal, api.TaskLeaderDead, api.TaskSiblingFailed, "Main Tasks Dead":
		c.stopping = true
	}
	return c
}

// classify returns the kind of failure that an event is, and words for it.
func (j *judge) classify(task *api.Task, event *api.TaskEvent, at cursor) (Kind, string) {
	message := eventMessage(event)
	if event.FailsTask {
		if kind, what := classifyVault(message); kind != noFailure {
			return kind, what
		}
	}
	switch {
	case event.Type == api.TaskTerminated:
		if at.stopping {
			return noFailure, ""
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
	return noFailure, ""
}

func (j *judge) classifyExit(task *api.Task, event *api.TaskEvent) (Kind, string) {
	switch {
	case event.Details["oom_killed"] == "true":
		limit := ""
		if r := task.Resources; r != nil && r.MemoryMB != nil {
			limit = fmt.Sprintf(" at its limit of %d MB", max(*r.MemoryMB, jobspec.Value(r.MemoryMaxMB)))
		}
		return OutOfMemory, "ran out of memory" + limit
	case event.Signal != 0:
		names := map[int]string{1: " (SIGHUP)", 2: " (SIGINT)", 4: " (SIGILL)", 6: " (SIGABRT)", 9: " (SIGKILL)", 11: " (SIGSEGV)", 15: " (SIGTERM)"}
		return Exited, fmt.Sprintf("was killed by signal %d%s", event.Signal, names[event.Signal])
	case event.ExitCode != 0:
		return Exited, fmt.Sprintf("exited %d", event.ExitCode)
	case jobspec.RunsForever(j.spec) && RunsThroughout(task):
		return ExitedEarly, exitedEarly
	}
	return noFailure, ""
}

func eventMessage(event *api.TaskEvent) string {
	return strings.Join(strings.Fields(cmp.Or(event.DisplayMessage, event.Message)), " ")
}

// eventLines shows a task's events, without those that every task has.
func eventLines(state *api.TaskState) (lines []string) {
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
		} else if event.Type == api.TaskStarted || strings.HasPrefix(eventMessage(event), "Template failed") {
			missing = ""
		}
	}
	return missing
}
