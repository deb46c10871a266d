package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Logs is the end of a task's output, or the reason why it is not shown.
type Logs struct {
	Evidence []result.Evidence
	// Empty is true if Nomad was asked, and has no lines.
	Empty bool
}

func noLogsBecause(reason string) Logs { return Logs{Evidence: []result.Evidence{{Title: reason}}} }

func (l Logs) hasLines() bool {
	return slices.ContainsFunc(l.Evidence, func(e result.Evidence) bool { return len(e.Lines) > 0 })
}

// TaskLogs reads the last lines of a task's stdout and stderr.
func (w *Watch) TaskLogs(ctx context.Context, allocID, task string) (logs Logs) {
	if w.rules.LogLines == 0 {
		return noLogsBecause("logs are not shown, as " + w.rules.WhyNoOutput)
	}
	for _, stream := range []string{"stdout", "stderr"} {
		lines, err := w.cluster.Logs(ctx, w.subject.Ref, allocID, task, stream, w.rules.LogLines)
		switch {
		case cluster.Is(err, cluster.Denied):
			return noLogsBecause("logs are not shown, as the token lacks read-logs")
		case cluster.Is(err, cluster.NotFound):
			// The task's logs are disabled, or Nomad has collected them.
		case err != nil:
			logs.Evidence = append(logs.Evidence, result.Evidence{Title: fmt.Sprintf("logs could not be read: %v", err)})
			return logs
		case len(lines) > 0:
			logs.Evidence = append(logs.Evidence, result.Evidence{Title: stream, Lines: lines})
		}
	}
	if len(logs.Evidence) == 0 {
		// The task may have written some all the same: see mayHaveLostLogs.
		logs = noLogsBecause("Nomad has no logs of the task")
		logs.Empty = true
	}
	return logs
}

func (w *Watch) logsOf(ctx context.Context, p verdict.Problem) Logs {
	if !p.HasLogs {
		return Logs{}
	}
	// A client writes a task's output to disk every 100 ms, so news of the exit may come before it.
	const flushed = 250 * time.Millisecond
	logs := w.TaskLogs(ctx, p.AllocID, p.Task)
	if logs.Empty && poll.Pause(ctx, flushed) == nil {
		return w.TaskLogs(ctx, p.AllocID, p.Task)
	}
	return logs
}

// mayHaveLostLogs is true for a container that exited and left no logs. Nomad's docker
// driver sometimes loses those of a container that exits at once, and they never arrive later.
func (w *Watch) mayHaveLostLogs(p verdict.Problem, logs Logs) bool {
	job := w.latest.Snapshot.Job
	if p.Kind != verdict.Exited || !logs.Empty || job == nil {
		return false
	}
	group := job.LookupTaskGroup(p.Group)
	return group != nil && jobspec.Value(jobspec.Task(group, p.Task)).Driver == "docker"
}
