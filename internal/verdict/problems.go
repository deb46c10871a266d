package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Kind sorts problems by the evidence and the advice that they call for.
type Kind int

// The kinds of Problem.
const (
	Exited Kind = iota + 1
	ExitedEarly
	OutOfMemory
	ImageFailed
	ArtifactFailed
	TemplateFailed
	ConfigInvalid
	SetupFailed
	TemplateWaiting
	CheckFailing
	NeverHealthy
	Interrupted
	NoNode
)

// Problem is one cause, however many allocations have it.
type Problem struct {
	Kind   Kind
	Reason result.Code
	// Key stays the same from snapshot to snapshot.
	Key            string
	Summary, Where string
	Advice         string
	Evidence       []result.Evidence

	Group, Task string
	// AllocID is one of the allocations, whose logs stand for all.
	AllocID string
	// HasLogs is true if Task has run, so that its logs may tell more.
	HasLogs bool
	// Early is true for what is normal in an allocation's first moments.
	Early bool
}

// folder folds identical problems, in the order first seen.
type folder struct {
	problems []Problem
	// allocs counts, for each problem's key, how often each allocation had it.
	allocs map[string]map[string]int
	sample map[string]*api.AllocationListStub
}

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b\d{5,}\b`)

func (f *folder) add(p Problem, a *api.AllocationListStub) {
	if f.allocs == nil {
		f.allocs, f.sample = map[string]map[string]int{}, map[string]*api.AllocationListStub{}
	}
	p.Group = a.TaskGroup
	p.Key = p.Group + " " + uuidPattern.ReplaceAllString(p.Summary, "")
	if f.allocs[p.Key] == nil {
		f.allocs[p.Key] = map[string]int{}
		f.problems = append(f.problems, p)
	}
	f.allocs[p.Key][a.ID]++
	f.sample[p.Key] = a
}

func (f *folder) finish(j *judge) []Problem {
	for i := range f.problems {
		p := &f.problems[i]
		a, allocs := f.sample[p.Key], f.allocs[p.Key]
		if at := slices.IndexFunc(j.Allocs, func(b *api.AllocationListStub) bool { return b.ID == a.ID }); at >= 0 {
			a = j.Allocs[at]
		}
		p.Summary = strings.TrimSuffix(p.Summary, ".") + times(slices.Max(slices.Collect(maps.Values(allocs)))) + "."
		p.AllocID = a.ID
		p.Where = fmt.Sprintf("allocation %s on %s, group %q, version %d", result.ShortID(a.ID), a.NodeName, a.TaskGroup, j.Version)
		if len(allocs) > 1 {
			p.Where += ", and " + result.Count(len(allocs)-1, "more allocation")
		}
		if state := a.TaskStates[p.Task]; state != nil {
			p.HasLogs = !state.StartedAt.IsZero()
			p.Evidence = append(p.Evidence, result.Evidence{Title: "events", Lines: eventLines(state)})
		}
	}
	return f.problems
}

func times(n int) string {
	switch n {
	case 1:
		return ""
	case 2:
		return ", twice"
	case 3:
		return ", three times"
	}
	return fmt.Sprintf(", %d times", n)
}

func (j *judge) problems() []Problem {
	if j.spec == nil || j.v.Status.OK() {
		return nil
	}
	var placement []Problem
	unplaced := j.unplaced()
	for _, g := range j.groups {
		if metric, ok := unplaced[g.name]; ok && j.isLive() {
			placement = append(placement, Unplaceable(j.spec, g.spec, metric))
		}
	}
	if j.v.Reason == result.CodeUnplaceable {
		return slices.Concat(placement, j.taskProblems(), j.allocProblems())
	}
	return slices.Concat(j.taskProblems(), j.allocProblems(), placement)
}

func (j *judge) taskProblems() []Problem {
	advice := map[Kind]string{
		ExitedEarly:    `Keep the process in the foreground, or make the job type = "batch".`,
		OutOfMemory:    "Raise memory in the task's resources.",
		ImageFailed:    "Check the image's name and tag, that it has been pushed, and the clients' access to the registry.",
		ArtifactFailed: "Check the artifact's source and checksum, and that the clients can reach it.",
		TemplateFailed: "Mend the template.",
		ConfigInvalid:  "Mend the task's config block. Only a client checks it.",
		SetupFailed:    "Check the task's command, user and mounts on that node.",
	}
	var f folder
	for _, failure := range j.memory.failures {
		f.add(Problem{
			Kind: failure.kind, Reason: result.CodeTaskFailed, Task: failure.task, Advice: advice[failure.kind],
			Summary: fmt.Sprintf("Task %q %s", failure.task, failure.what),
		}, failure.alloc)
	}
	return f.finish(j)
}

// allocProblems covers allocations that are in trouble although no task failed.
func (j *judge) allocProblems() []Problem {
	var f folder
	for _, a := range j.Allocs {
		i := slices.IndexFunc(j.groups, func(g *group) bool { return g.name == a.TaskGroup })
		if i < 0 || a.JobVersion != j.Version {
			continue
		}
		if p, ok := j.allocProblem(j.groups[i], a); ok {
			f.add(p, a)
		}
	}
	if a := j.cutShort(); a != nil && !j.moving && j.v.Status == result.Failed && j.v.Deployment == nil && len(f.problems) == 0 && len(j.memory.failures) == 0 {
		f.add(Problem{Kind: Interrupted, Reason: result.CodeStopped, Summary: "An allocation was stopped before its time: " + cmp.Or(a.DesiredDescription, "no reason given")}, a)
	}
	return f.finish(j)
}

func (j *judge) allocProblem(g *group, a *api.AllocationListStub) (Problem, bool) {
	unhealthy := Marked(a, false)
	if a.ClientStatus == api.AllocClientStatusLost || a.ClientStatus == api.AllocClientStatusUnknown {
		return Problem{Kind: Interrupted, Reason: result.CodeStopped, Summary: fmt.Sprintf("Nomad lost contact with the node %s", a.NodeName), Advice: "Check that node."}, true
	}
	if a.DesiredStatus != api.AllocDesiredStatusRun && !unhealthy && j.isLive() {
		return Problem{}, false
	}
	for _, task := range g.spec.Tasks {
		if missing := awaitedByTemplate(a.TaskStates[task.Name]); missing != "" {
			return Problem{
				Kind: TemplateWaiting, Reason: result.CodeUnhealthy, Task: task.Name,
				Summary: fmt.Sprintf("Task %q cannot start, because a template waits for %s", task.Name, missing),
				Advice:  "Create what the template reads, or let the task's identity read it.",
			}, true
		}
	}
	mainTask := g.spec.Tasks[max(0, slices.IndexFunc(g.spec.Tasks, func(t *api.Task) bool { return t.Lifecycle == nil }))].Name
	for _, check := range j.unmetChecks(g, a.ID) {
		if check.Status == "pending" {
			continue
		}
		status := ""
		if check.StatusCode != 0 {
			status = fmt.Sprintf(" with status %d", check.StatusCode)
		}
		return Problem{
			Kind: CheckFailing, Reason: result.CodeUnhealthy, Task: cmp.Or(check.Task, mainTask), Early: !unhealthy,
			Summary:  fmt.Sprintf("Check %q of service %q fails%s", check.Check, check.Service, status),
			Evidence: []result.Evidence{{Title: "check output", Lines: firstLines(check.Output, 10)}},
			Advice:   "Check the check's port and path, and the address that the task listens on.",
		}, true
	}
	switch {
	case j.memory.allocs[a.ID].failed:
		return Problem{}, false
	case a.ClientStatus == api.AllocClientStatusFailed && len(a.TaskStates) == 0:
		return Problem{Kind: SetupFailed, Reason: result.CodeTaskFailed, Summary: "The allocation failed: " + a.ClientDescription}, true
	case a.ClientStatus == api.AllocClientStatusComplete && a.DesiredStatus == api.AllocDesiredStatusRun && !succeeded(g, &alloc{AllocationListStub: a}):
		return Problem{Kind: Interrupted, Reason: result.CodeStopped, Task: mainTask, Summary: fmt.Sprintf("Task %q was killed before it finished", mainTask)}, true
	case unhealthy && hasConsulCheck(g.spec):
		return Problem{
			Kind: NeverHealthy, Reason: result.CodeUnhealthy, Task: mainTask,
			Summary: "The allocation did not become healthy by its healthy_deadline. Its checks are Consul's, and we cannot see them",
			Advice:  "Look at the service's checks in Consul.",
		}, true
	case unhealthy, j.v.Reason == result.CodeUnhealthy && j.memory.allocs[a.ID].upSince.IsZero():
		return Problem{
			Kind: NeverHealthy, Reason: result.CodeUnhealthy, Task: mainTask,
			Summary: "The allocation did not become healthy by its healthy_deadline",
			Advice:  "If it is only slow to start, raise healthy_deadline in the update block.",
		}, true
	}
	return Problem{}, false
}

func hasConsulCheck(group *api.TaskGroup) bool { return HasChecks(group, "consul") }

// HasChecks reports whether a canonical group has checks with a service provider.
func HasChecks(group *api.TaskGroup, provider string) bool {
	services := slices.Clone(group.Services)
	for _, task := range group.Tasks {
		services = append(services, task.Services...)
	}
	return slices.ContainsFunc(services, func(s *api.Service) bool { return len(s.Checks) > 0 && s.Provider == provider })
}

func firstLines(text string, n int) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[:min(n, len(lines))]
}
