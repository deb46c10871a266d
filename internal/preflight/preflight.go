// Package preflight finds what is wrong with a job, with no cluster.
package preflight

import (
	"context"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Report is what the checks learnt of one job.
type Report struct {
	// Spec is the job to go on with. With pin-artifacts, it has the pins.
	Spec *jobspec.Spec
	// Findings have had the allow and artifacts inputs applied.
	Findings  result.Findings
	Launches  []time.Time
	Artifacts []result.Artifact
}

// Check runs every check on one job.
func Check(ctx context.Context, spec *jobspec.Spec, opts config.Options, fetcher *artifact.Fetcher, now time.Time) Report {
	c := &checker{spec: spec, job: jobspec.Canonical(spec.Job)}
	c.checkCount(opts.MaxCount)
	c.checkJob()
	report := Report{Spec: spec, Launches: c.checkSchedule(now)}
	if opts.Artifacts != config.Skip {
		var findings result.Findings
		report.Spec, report.Artifacts, findings = fetcher.Inspect(ctx, spec, opts.PinArtifacts)
		c.findings = append(c.findings, findings...)
	}
	report.Findings = opts.Weigh(c.findings)
	return report
}
