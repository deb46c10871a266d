package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// evidence is gathered while waiting, because it vanishes: checks go when an
// allocation stops, and logs when it is collected.
type evidence struct {
	checks map[string][]api.AllocCheckStatus
	// checked is when each allocation's checks were last asked for.
	checked map[string]time.Time
	// logs has an entry for each problem that has been reported, by its key.
	logs map[string][]result.Evidence
}

func newEvidence() evidence {
	return evidence{checks: map[string][]api.AllocCheckStatus{}, checked: map[string]time.Time{}, logs: map[string][]result.Evidence{}}
}

// maxCauses bounds a report, and the requests behind it.
const maxCauses = 5

// readChecks refreshes the checks of a few running allocations that no
// deployment has vouched for in this run. Those that fail come first.
func (w *watch) readChecks(ctx context.Context) map[string][]api.AllocCheckStatus {
	e, job := w.evidence, w.snapshot.Job
	var due []string
	for _, a := range w.snapshot.Allocs {
		if job == nil || a.JobVersion != w.target.Version || a.ClientStatus != api.AllocClientStatusRunning || a.DesiredStatus != api.AllocDesiredStatusRun {
			continue
		}
		if group := job.LookupTaskGroup(a.TaskGroup); verdict.Marked(a, true) && !w.target.Existing {
			delete(e.checks, a.ID)
		} else if group != nil && verdict.HasChecks(group, "nomad") && time.Since(e.checked[a.ID]) > time.Second {
			due = append(due, a.ID)
		}
	}
	slices.SortStableFunc(due, func(a, b string) int { return e.checked[a].Compare(e.checked[b]) })
	unmet := slices.DeleteFunc(slices.Clone(due), func(id string) bool {
		return !slices.ContainsFunc(e.checks[id], func(c api.AllocCheckStatus) bool { return c.Status != "success" })
	})
	if len(unmet) > 0 {
		due = unmet
	}
	for _, id := range due[:min(len(due), 2)] {
		e.checked[id] = time.Now()
		if checks, err := w.Cluster.Checks(ctx, w.unit.Ref, id); err == nil && len(checks) > 0 {
			e.checks[id] = checks
		}
	}
	return maps.Clone(e.checks)
}

// reportProblems tells of each problem when it first shows.
func (w *watch) reportProblems(ctx context.Context) {
	for _, p := range w.verdict.Problems {
		if _, told := w.evidence.logs[p.Key]; told || p.Early || len(w.evidence.logs) >= 2*maxCauses || w.verdict.Status != "" {
			continue
		}
		w.evidence.logs[p.Key] = w.readLogs(ctx, p)
		text := p.Summary
		if p.Where != "" {
			text += " (" + p.Where + ")"
		}
		w.Observer.Event(result.Event{Job: w.unit.Ref.ID, Text: text, Evidence: w.evidence.logs[p.Key]})
	}
}

func (w *watch) readLogs(ctx context.Context, p verdict.Problem) []result.Evidence {
	if !p.HasLogs {
		return nil
	}
	return w.taskLogs(ctx, p.AllocID, p.Task)
}

// taskLogs says why, where it has no lines to show.
func (w *watch) taskLogs(ctx context.Context, allocID, task string) (logs []result.Evidence) {
	limit := w.unit.Options.LogLines
	if limit == 0 {
		return []result.Evidence{{Title: "logs are not shown, as log-lines is 0"}}
	}
	for _, stream := range []string{"stdout", "stderr"} {
		lines, err := w.Cluster.Logs(ctx, w.unit.Ref, allocID, task, stream, limit)
		switch {
		case cluster.Is(err, cluster.Denied):
			return []result.Evidence{{Title: "logs are not shown, as the token lacks read-logs"}}
		case err != nil:
			return append(logs, result.Evidence{Title: fmt.Sprintf("logs could not be read: %v", err)})
		case len(lines) > 0:
			logs = append(logs, result.Evidence{Title: stream, Lines: lines})
		}
	}
	if len(logs) == 0 {
		return []result.Evidence{{Title: noLogs}}
	}
	return logs
}

// noLogs does not say that the task wrote none: see mayHaveLostLogs.
const noLogs = "Nomad has no logs of the task"

// mayHaveLostLogs is true for a container that exited and left no logs. Nomad's
// docker driver loses those of a short life at times, and they never arrive later.
func (w *watch) mayHaveLostLogs(p verdict.Problem, logs []result.Evidence) bool {
	if p.Kind != verdict.Exited || len(logs) != 1 || logs[0].Title != noLogs || w.snapshot.Job == nil {
		return false
	}
	group := w.snapshot.Job.LookupTaskGroup(p.Group)
	return group != nil && slices.ContainsFunc(group.Tasks, func(t *api.Task) bool { return t.Name == p.Task && t.Driver == "docker" })
}

// explain turns the problems into the job's causes, and puts the first one at
// the head of its message.
func (w *watch) explain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	problems := w.verdict.Problems
	for _, p := range problems[:min(len(problems), maxCauses)] {
		logs := w.evidence.logs[p.Key]
		if ctx.Err() == nil && w.job.Status != result.Unknown {
			if fresh := w.readLogs(ctx, p); hasLines(fresh) || !hasLines(logs) {
				logs = fresh
			}
		}
		cause := result.Cause{Summary: p.Summary, Where: p.Where, Evidence: slices.Concat(p.Evidence, logs)}
		if fileMB, kept := w.keptMemory[[2]string{p.Group, p.Task}]; kept && p.Kind == verdict.OutOfMemory {
			cause.Next = []string{fmt.Sprintf("preserve-resources kept that limit, where the file says %d MB. To apply the file's, set preserve-resources to false.", fileMB)}
		} else if p.Advice != "" {
			cause.Next = []string{p.Advice}
		} else if w.mayHaveLostLogs(p, logs) {
			cause.Next = []string{"Nomad can lose the output of a container that exits at once. To see it, run again, or begin the command with `sleep 1`."}
		}
		if id := result.ShortID(p.AllocID); p.HasLogs {
			cause.Next = append(cause.Next, "More: "+nomadCommand(w.unit.Ref, "alloc logs", "-stderr", id, p.Task))
		} else if id != "" {
			cause.Next = append(cause.Next, "More: "+nomadCommand(w.unit.Ref, "alloc status", id))
		}
		w.job.Causes = append(w.job.Causes, cause)
	}
	if more := len(problems) - maxCauses; more > 0 {
		w.note("Not shown: %s.", result.Count(more, "other cause"))
	}
	if len(problems) > 0 && w.job.Status == result.Failed {
		w.note("%s", w.job.Message)
		w.job.Message = problems[0].Summary
	}
}

func hasLines(logs []result.Evidence) bool {
	return slices.ContainsFunc(logs, func(e result.Evidence) bool { return len(e.Lines) > 0 })
}
