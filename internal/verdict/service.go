package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// decideService judges service and system jobs.
func (j *judge) decideService() {
	d := j.v.Deployment
	// Any status but "successful", even one that we do not know, is not the end.
	rolling := d != nil && d.Status != api.DeploymentStatusSuccessful
	j.v.Failing = j.anyAlloc(func(g *group, a *alloc) bool {
		return a.isOver() || Marked(a.AllocationListStub, false) || a.failed && !a.stable ||
			!rolling && (j.failsCheck(g, a) || a.ClientStatus == api.AllocClientStatusUnknown)
	})
	j.v.Message = j.serviceProgress()

	switch {
	case !rolling && j.atFullCount():
		j.end(result.Healthy, "", "%s.", j.healthySummary())
		j.warnOfSuccess()
	case rolling && d.Status == api.DeploymentStatusRunning && j.canariesReady():
		j.end(result.AwaitingPromotion, "", "The canaries are healthy, and wait for promote.")
		j.warnOfSuccess()
	case j.failedTooOften():
		j.giveUp(result.CodeTaskFailed, "Gave up, as max-failures is %d.", j.MaxFailures)
	case j.unplacedTooLong():
		j.giveUp(result.CodeUnplaceable, "Gave up, as placement-timeout is %s.", j.PlacementTimeout)
	case j.scheduling():
		j.v.Watch = Evaluations
	case rolling:
		if d.Status != api.DeploymentStatusRunning || !j.anyAlloc(func(_ *group, a *alloc) bool { return !Marked(a.AllocationListStub, true) }) {
			j.v.Watch = Deployments
		}
	case j.unhealthyTooLong():
		j.giveUp(result.CodeUnhealthy, "Gave up at the group's healthy_deadline.")
	case !j.moreToCome() && j.shortForGood():
		if j.v.Failing = true; j.confirmed(j.allocsClaim()) {
			j.end(result.Failed, "", "Too few allocations are running, and Nomad will not replace them.")
		}
	}
}

func (j *judge) anyAlloc(matches func(*group, *alloc) bool) bool {
	return slices.ContainsFunc(j.groups, func(g *group) bool {
		return slices.ContainsFunc(g.current, func(a *alloc) bool { return matches(g, a) })
	})
}

func (j *judge) failsCheck(g *group, a *alloc) bool {
	return slices.ContainsFunc(j.unmetChecks(g, a.ID), func(c api.AllocCheckStatus) bool { return c.Status != "pending" })
}

func isStable(a *alloc) bool { return a.stable }

// wanted is how many allocations a group should have. For a system job only
// the scheduler knows, and it has placed one on each node that fits.
func (j *judge) wanted(g *group) int {
	if RunsEverywhere(j.spec) {
		return len(g.current)
	}
	return *g.spec.Count
}

func (j *judge) atFullCount() bool {
	if j.scheduling() || RunsEverywhere(j.spec) && (j.moreToCome() || len(j.unplaced()) > 0) {
		return false
	}
	for _, g := range j.groups {
		// A system job's old allocations stay on nodes that are ineligible.
		if g.count(isStable) < j.wanted(g) || g.old > 0 && !RunsEverywhere(j.spec) {
			return false
		}
		if *g.spec.Count == 0 && g.count(func(a *alloc) bool { return !a.isOver() }) > 0 && !RunsEverywhere(j.spec) {
			return false
		}
	}
	return true
}

func (j *judge) canariesReady() bool {
	waiting := false
	for _, g := range j.groups {
		need := j.wanted(g)
		if s := g.state; s != nil && s.DesiredCanaries > 0 && !s.Promoted {
			if need = s.DesiredCanaries; s.HealthyAllocs < need {
				return false
			}
			// Nomad promotes by itself only if every group with canaries asks it to.
			u := g.spec.Update
			waiting = waiting || u == nil || u.AutoPromote == nil || !*u.AutoPromote
		}
		if g.count(func(a *alloc) bool { return a.stable && (g.state == nil || Marked(a.AllocationListStub, true)) }) < need {
			return false
		}
	}
	return waiting
}

// failedTooOften holds back while another allocation of the group is healthy,
// or has a clean record and may yet be: one bad node is not a bad version.
func (j *judge) failedTooOften() bool {
	if j.MaxFailures < 0 {
		return false
	}
	type slotTask struct{ slot, task string }
	counts, troubled, hopeless := map[slotTask]int{}, map[string]bool{}, map[string]bool{}
	for _, f := range j.memory.failures {
		key := slotTask{f.slot, f.task}
		counts[key]++
		troubled[f.slot] = true
		hopeless[f.group] = hopeless[f.group] || counts[key] > j.MaxFailures
	}
	return slices.ContainsFunc(j.groups, func(g *group) bool {
		return hopeless[g.name] && g.count(func(a *alloc) bool {
			// In a drain the others are healthy because they have not moved.
			if j.moving && !troubled[a.slot] {
				return false
			}
			return a.stable || !troubled[a.slot] && !a.isOver() && !Marked(a.AllocationListStub, false)
		}) == 0
	})
}

// unhealthyTooLong stands in for the deadline that a deployment would enforce.
func (j *judge) unhealthyTooLong() bool {
	return j.MaxFailures >= 0 && j.anyAlloc(func(g *group, a *alloc) bool {
		deadline := 5 * time.Minute
		if u := g.spec.Update; u != nil && u.HealthyDeadline != nil && *u.HealthyDeadline > 0 {
			deadline = *u.HealthyDeadline
		}
		return !a.isUp() && !a.isOver() && !a.failed && j.now.Sub(a.firstSeen) > deadline
	})
}

func (j *judge) shortForGood() bool {
	return len(j.unplaced()) == 0 && slices.ContainsFunc(j.groups, func(g *group) bool {
		return g.count(func(a *alloc) bool { return !a.isOver() && !Marked(a.AllocationListStub, false) }) < j.wanted(g)
	})
}

// allocsClaim changes whenever an allocation comes, goes or changes its status.
func (j *judge) allocsClaim() string {
	var claim strings.Builder
	claim.WriteString("settled")
	for _, a := range j.v.Allocs {
		claim.WriteString(a.ID + a.ClientStatus)
	}
	return claim.String()
}

func (j *judge) healthySummary() string {
	running := 0
	for _, g := range j.groups {
		running += g.count(isStable)
	}
	if running == 0 {
		return fmt.Sprintf("Version %d has a count of 0, so nothing runs", j.Version)
	}
	return fmt.Sprintf("Version %d is running, with %s", j.Version, result.Count(running, "allocation"))
}

func (j *judge) warnOfSuccess() {
	warn := func(code result.Code, format string, args ...any) {
		j.v.Warnings = append(j.v.Warnings, result.Warnf(code, "%s: "+format, append([]any{*j.spec.ID}, args...)...))
	}
	if !j.Existing {
		for _, p := range j.taskProblems() {
			warn(result.CodeRecovered, "it passed, but not at the first try. %s (%s)", p.Summary, p.Where)
		}
	}
	if !RunsEverywhere(j.spec) {
		return
	}
	for _, g := range j.groups {
		if len(g.current) == 0 && *g.spec.Count > 0 {
			warn(result.CodePartial, "group %q fits no node, and does not run. Check its constraints.", g.name)
		}
		if g.old > 0 && j.v.Status == result.Healthy {
			warn(result.CodePartial, "group %q still has %s of an older version, which Nomad leaves alone on ineligible nodes.", g.name, result.Count(g.old, "allocation"))
		}
	}
}

func (j *judge) serviceProgress() string {
	var parts []string
	for _, g := range j.groups {
		want, noun := j.wanted(g), "healthy"
		if s := g.state; s != nil && s.DesiredCanaries > 0 && !s.Promoted {
			want, noun = s.DesiredCanaries, "canaries healthy"
		} else if s != nil {
			want = max(want, s.DesiredTotal)
		}
		healthy := func(a *alloc) bool {
			return a.stable && (g.state == nil || !j.deploying() || Marked(a.AllocationListStub, true))
		}
		parts = append(parts, fmt.Sprintf("%s %d/%d %s", g.name, g.count(healthy), want, noun)+tally(
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusRunning && !healthy(a) }), "running"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusPending && !a.failed }), "starting"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusPending && a.failed }), "restarting"},
			counted{g.count(func(a *alloc) bool { return a.ClientStatus == api.AllocClientStatusUnknown }), "disconnected"},
			counted{g.count((*alloc).isOver), "failed"},
			counted{g.old, "old"},
		))
	}
	if d := j.v.Deployment; j.deploying() && d.Status != api.DeploymentStatusRunning {
		parts = append(parts, "the deployment is "+d.Status)
	}
	return j.progress(parts)
}

func (j *judge) deploying() bool {
	return j.v.Deployment != nil && j.v.Deployment.Status != api.DeploymentStatusSuccessful
}

func (j *judge) progress(parts []string) string {
	if len(j.v.Allocs) == 0 && j.scheduling() {
		return "waiting for the scheduler"
	}
	if len(j.unplaced()) > 0 {
		parts = append(parts, "waiting for a node with room")
	}
	return strings.Join(parts, "; ")
}

type counted struct {
	n    int
	noun string
}

func tally(counts ...counted) (text string) {
	for _, c := range counts {
		if c.n > 0 {
			text += fmt.Sprintf(", %d %s", c.n, c.noun)
		}
	}
	return text
}
