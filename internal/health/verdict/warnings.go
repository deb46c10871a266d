package verdict

import (
	"slices"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// lately is how long a crash from before this run is worth a warning.
const lately = 15 * time.Minute

// warnOfSuccess says what a user would want to know of a run that passes.
func (j *judge) warnOfSuccess() {
	warn := func(code result.Code, format string, args ...any) {
		j.v.Warnings = append(j.v.Warnings, result.Warnf(code, "%s: "+format, append([]any{*j.spec.ID}, args...)...))
	}
	if j.Existing && jobspec.RunsForever(j.spec) {
		for _, p := range j.taskProblems(func(f failure) bool { return !f.past || j.now.Sub(f.at) < lately }) {
			warn(result.CodeRecovered, "it runs now, but has crashed lately. %s (%s)", p.Summary, p.Where)
		}
	} else {
		for _, p := range j.taskProblems(func(f failure) bool { return !f.past }) {
			warn(result.CodeRecovered, "it passed, but not at the first try. %s (%s)", p.Summary, p.Where)
		}
	}
	for _, g := range j.groups {
		if i := slices.IndexFunc(g.current, func(a *alloc) bool { return a.runningOneShot != "" }); i >= 0 {
			warn(result.CodeStillRunning,
				"the poststart task %q still runs at the healthy_deadline, and may yet fail its allocation. "+
					"If it is meant to keep running, give it sidecar = true.", g.current[i].runningOneShot)
		}
		if !jobspec.RunsEverywhere(j.spec) {
			continue
		}
		if len(g.current) == 0 && *g.spec.Count > 0 {
			warn(result.CodePartial, "group %q fits no node, and does not run. Check its constraints.", g.name)
		}
		if len(g.nodesOutOfContact) > 0 {
			warn(result.CodePartial, "Nomad has lost contact with %s, so group %q may not run there.",
				result.Some(slices.Compact(slices.Sorted(slices.Values(g.nodesOutOfContact)))), g.name)
		}
		if len(g.old) > 0 && j.v.Status == result.Healthy {
			warn(result.CodePartial, "group %q still has %s of an older version, which Nomad leaves alone on ineligible nodes.",
				g.name, result.Count(len(g.old), "allocation"))
		}
	}
}
