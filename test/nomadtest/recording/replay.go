package recording

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/command"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Replay judges the steps in order, and returns the last verdict. It returns an
// error if any step gets another status than it should, so a verdict that comes
// too early is as wrong as one that never comes.
func (r Recording) Replay() (verdict.Verdict, error) {
	options, err := r.options()
	if err != nil {
		return verdict.Verdict{}, err
	}
	target := r.target(options)
	memory := verdict.Baseline(r.Baseline).Of(r.Job)

	var got verdict.Verdict
	for i, step := range r.Steps {
		got, memory = verdict.Judge(target, memory, step.Snapshot, step.At)

		// Canaries that were ready before the deploy get a second look before they are promoted.
		isFirstLook := r.Existing && i == 0
		willPromote := options.Promote && got.Status == result.AwaitingPromotion
		if isFirstLook && willPromote && len(r.Steps) > 1 {
			continue
		}

		wantStatus, wantReason := r.wantAt(i)
		if got.Status != wantStatus || got.Reason != wantReason {
			return got, fmt.Errorf("snapshot %d of %d, after %s, is %s, want %s: %s",
				i+1, len(r.Steps), step.At.Sub(r.Steps[0].At),
				describe(got.Status, got.Reason), describe(wantStatus, wantReason), got.Message)
		}

	}
	return got, nil
}

// target must give the verdict the same rules as the program does.
func (r Recording) target(options config.Options) verdict.Target {
	return verdict.Target{
		CreateIndex:      *r.Job.CreateIndex,
		Version:          *r.Job.Version,
		Existing:         r.Existing,
		MaxFailures:      options.MaxFailures,
		PlacementTimeout: options.PlacementTimeout,
		StableFor:        options.StableFor,
	}
}

// options returns the recorded inputs, with today's defaults for the rest.
func (r Recording) options() (config.Options, error) {
	given := config.Values{"command": {"deploy"}, "job": {"recorded.nomad.hcl"}}
	maps.Copy(given, r.Inputs)
	cfg, findings := config.New(command.All(), given, nil, false)
	if findings.Refused() {
		return config.Options{}, fmt.Errorf("the recorded inputs are refused: %v", findings)
	}
	return cfg.Options, nil
}

// wantAt returns an empty status for a step that must leave the outcome open.
func (r Recording) wantAt(step int) (result.Status, result.Code) {
	isLast := step == len(r.Steps)-1
	hadVerdict := r.Want.Status != result.TimedOut && r.Want.Status != result.Cancelled
	switch {
	case r.Steps[step].Promoted:
		return result.AwaitingPromotion, ""
	case isLast && hadVerdict:
		return r.Want.Status, r.Want.Reason
	}
	return "", ""
}

func describe(status result.Status, reason result.Code) string {
	if status == "" {
		return "open"
	}
	return strings.TrimSuffix(string(status)+"/"+string(reason), "/")
}

// Text returns all the words that a verdict gives to a report.
func Text(v verdict.Verdict) string {
	lines := []string{v.Message}
	for _, warning := range v.Warnings {
		lines = append(lines, warning.Message)
	}
	for _, problem := range v.Problems {
		lines = append(lines, problem.Summary, problem.Where, problem.Advice)
		lines = append(lines, problem.Events...)
		for _, evidence := range problem.Evidence {
			lines = append(lines, evidence.Lines...)
		}
	}
	return strings.Join(lines, "\n")
}

// Warns reports whether a verdict has a warning with this code.
func Warns(v verdict.Verdict, code result.Code) bool {
	return slices.ContainsFunc(v.Warnings, func(warning result.Finding) bool { return warning.Code == code })
}
