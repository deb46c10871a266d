package verdict

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// folder folds identical problems of several allocations into one, in the order first seen.
type folder struct {
	judge  *judge
	byID   map[string]*api.AllocationListStub
	folded []*foldedProblem
	byKey  map[string]*foldedProblem
}

type foldedProblem struct {
	Problem
	// sample is the allocation that had it last.
	sample *api.AllocationListStub
	allocs map[string]bool
	// timesBySlot counts how often each allocation, with its replacements, had it.
	timesBySlot map[string]int
}

var varyingText = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b\d{5,}\b`)

func newFolder(j *judge) *folder {
	f := &folder{judge: j, byID: map[string]*api.AllocationListStub{}, byKey: map[string]*foldedProblem{}}
	for _, a := range j.Allocs {
		f.byID[a.ID] = a
	}
	return f
}

// latest returns an allocation as the snapshot has it, or as it is if Nomad has forgotten it.
func (f *folder) latest(a *api.AllocationListStub) *api.AllocationListStub {
	return cmp.Or(f.byID[a.ID], a)
}

func (f *folder) add(a *api.AllocationListStub, p Problem) {
	p.Group = a.TaskGroup
	p.Key = p.Group + " " + varyingText.ReplaceAllString(p.Summary, "")
	folded := f.byKey[p.Key]
	if folded == nil {
		folded = &foldedProblem{Problem: p, allocs: map[string]bool{}, timesBySlot: map[string]int{}}
		f.byKey[p.Key] = folded
		f.folded = append(f.folded, folded)
	}
	if p.Kind == CheckFailing && !hasLines(folded.Evidence) {
		// Consul may have the output of only some allocations.
		folded.Evidence = p.Evidence
	}
	folded.allocs[a.ID] = true
	folded.lasts = folded.lasts || p.lasts
	folded.Timing = min(folded.Timing, p.Timing)
	if !p.at.Before(folded.at) {
		folded.sample, folded.at = a, p.at
	}
	if !p.at.IsZero() {
		folded.timesBySlot[f.judge.slotOf(a)]++
	}
}

func hasLines(evidence []result.Evidence) bool {
	return len(evidence) > 0 && len(evidence[0].Lines) > 0
}

func (f *folder) finish() (problems []Problem) {
	for _, folded := range f.folded {
		p, a := folded.Problem, folded.sample
		most := 1
		for _, n := range folded.timesBySlot {
			most = max(most, n)
		}
		p.Summary = strings.TrimSuffix(p.Summary, ".") + times(most) + "."
		p.AllocID = a.ID
		p.Where = fmt.Sprintf("allocation %s on %s, group %q", result.ShortID(a.ID), a.NodeName, a.TaskGroup)
		// A drain shows the verdict every allocation as one of the live version.
		if !f.judge.moving {
			p.Where += fmt.Sprintf(", version %d", a.JobVersion)
		}
		if len(folded.allocs) > 1 {
			p.Where += ", and " + result.Count(len(folded.allocs)-1, "more allocation")
		}
		if state := a.TaskStates[p.Task]; state != nil {
			p.HasLogs = !state.StartedAt.IsZero()
			p.Events = eventLines(state)
		}
		problems = append(problems, p)
	}
	return problems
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
