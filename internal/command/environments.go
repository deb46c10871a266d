package command

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkEveryEnvironment checks a manifest once for each of its environments, and reports each job once.
func checkEveryEnvironment(ctx context.Context, r *run, names []string) result.Result {
	var jobs []result.Job
	var findings result.Findings
	foundIn := map[result.Finding][]string{}
	for _, name := range names {
		one := *r
		held := &heldWarnings{Observer: r.host.Observer}
		one.host.Observer = held
		one.settings, one.setupFindings = r.settings.In(name)
		one.cfg = one.settings.Config
		res := checkJobs(ctx, &one)
		if res.Status != result.Checked && res.Status != result.Rejected {
			return res
		}
		for _, f := range slices.Concat(res.Findings, held.findings).Distinct() {
			findings, foundIn[f] = append(findings, f), append(foundIn[f], name)
		}
		for _, job := range res.Jobs {
			if !slices.ContainsFunc(jobs, func(known result.Job) bool { return known.ID == job.ID && known.Place == job.Place }) {
				jobs = append(jobs, job)
			}
		}
	}

	findings = findings.Distinct()
	for i, f := range findings {
		if in := foundIn[f]; len(in) < len(names) {
			findings[i].Message = fmt.Sprintf("in %s: %s", result.Some(in), f.Message)
		}
	}
	r.host.Observer.Event(result.Event{Text: "checked for each environment: " + result.Some(names)})
	if refused, hasEnded := r.earlyResult(ctx, jobs, slices.Concat(r.setupFindings, findings)); hasEnded {
		return refused
	}
	return endAll(jobs, result.Checked)
}

// heldWarnings keeps the warnings back, until it is known which environments have them.
type heldWarnings struct {
	result.Observer
	mu       sync.Mutex
	findings result.Findings
}

func (h *heldWarnings) Warn(f result.Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.findings = append(h.findings, f)
}
