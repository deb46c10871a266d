package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const maxDiffLines = 2000

// showsPlan is true where a job's diff is the point of its report. That of a deploy is folded away.
func showsPlan(job result.Job) bool {
	return job.Plan != nil && (job.Status == result.Planned || job.Status == result.Drifted)
}

// planLines writes a plan for the log.
func planLines(plan *result.Plan) []string {
	lines := slices.Clone(plan.Diff[:min(len(plan.Diff), maxDiffLines)])
	if more := len(plan.Diff) - maxDiffLines; more > 0 {
		lines = append(lines, fmt.Sprintf("… %d more lines", more))
	}
	for _, group := range plan.Groups {
		lines = append(lines, group.String())
	}
	for _, preempted := range plan.Preemptions {
		lines = append(lines, "preempts "+preempted)
	}
	return lines
}

func (p *page) plan(plan *result.Plan) {
	lines := plan.Diff
	if p.isPublic() {
		lines = plan.PublicDiff
	}
	if len(lines) > 0 {
		p.block("diff", lines, false)
	}
	if len(plan.Groups) > 0 {
		p.table([]string{"Group", "Create", "Canary", "Replace", "In place", "Stop", "Keep", "No node"}, len(plan.Groups), func(i int) []string {
			g := plan.Groups[i]
			row := []string{p.text(g.Name)}
			for _, n := range []uint64{g.Create, g.Canary, g.Replace, g.InPlace, g.Stop, g.Keep, g.Unplaceable} {
				row = append(row, strings.TrimPrefix(fmt.Sprint(n), "0"))
			}
			return row
		})
	}
	if len(plan.Preemptions) > 0 {
		p.table([]string{"Preempts"}, len(plan.Preemptions), func(i int) []string { return []string{p.text(plan.Preemptions[i])} })
	}
}
