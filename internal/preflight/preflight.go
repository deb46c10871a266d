// Package preflight finds what is wrong with a job, with no cluster.
package preflight

import (
	"context"
	"slices"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/image"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Report is what the checks learnt of one job.
type Report struct {
	// Spec is the job to go on with. It has the pins of artifacts and images.
	Spec *jobspec.Spec
	// Findings have had the allow and artifacts inputs applied.
	Findings  result.Findings
	Launches  []time.Time
	Artifacts []result.Artifact
	// Images has what the registries have said. What that means depends on the live job, so Findings lacks it.
	Images []image.Use
}

// Remotes reaches what a job's clients would download.
type Remotes struct {
	Artifacts *artifact.Fetcher
	Images    *image.Registries
}

// Check runs every check on one job.
func Check(ctx context.Context, spec *jobspec.Spec, opts config.Options, remotes Remotes, now time.Time) Report {
	c := &checker{spec: spec, job: jobspec.Canonical(spec.Job)}
	c.checkCount(opts.MaxCount)
	c.checkJob()
	report := Report{Spec: spec, Launches: c.checkSchedule(now)}
	var artifactFindings result.Findings
	parallel.Do(
		func() {
			if opts.Artifacts != config.Skip {
				report.Spec, report.Artifacts, artifactFindings = remotes.Artifacts.Inspect(ctx, spec, opts.PinArtifacts)
			}
		},
		func() { report.Images = remotes.Images.Inspect(ctx, spec, opts) },
	)
	report.Spec = image.Pin(report.Spec, report.Images)
	report.Findings = opts.Weigh(slices.Concat(c.findings, artifactFindings, image.NameFindings(report.Images)))
	return report
}
