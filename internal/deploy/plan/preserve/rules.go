package preserve

import "github.com/nomaddeploy/nomad-deploy/internal/input/release"

// Rules says which live values are kept.
type Rules struct {
	// Resources says whether any are kept, and OnlyTuning whether our own edits apply all the same.
	Resources, OnlyTuning bool
	// Counts is the value of preserve-counts.
	Counts string
}

// RulesOf returns the rules that a job's inputs give.
func RulesOf(job release.Job) Rules {
	opts := job.Options
	return Rules{Resources: opts.PreserveResources, OnlyTuning: opts.PreservesOnlyTuning, Counts: opts.PreserveCounts}
}

// afterAStop returns the rules for a job that is stopped. Tuning outlasts a stop, but "true" keeps only what runs.
func (r Rules) afterAStop() Rules {
	r.Resources = r.Resources && r.OnlyTuning
	if r.Counts != "auto" {
		r.Counts = "false"
	}
	return r
}
