package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// findIgnored warns of the fields that Nomad will drop, as far as that shows before a write.
func (pl planner) findIgnored(ctx context.Context, p *jobPlan) result.Findings {
	if p.unchanged {
		return ignoredFindings(p.spec, diff.Dropped(p.spec.Job, p.live))
	}
	unconfirmed := diff.Unconfirmed(p.spec.Job, p.live, p.response.Diff)
	var schema diff.Schema
	if len(unconfirmed) > 0 && p.live != nil {
		// If this read fails, the warning comes after the write.
		schema, _ = jobServer{ctx, pl.deployer.Cluster, p.job}.Schema()
	}
	var ignored []diff.Field
	for _, field := range unconfirmed {
		isInIgnoredBlock := slices.ContainsFunc(ignored, func(block diff.Field) bool {
			return strings.HasPrefix(field.Name(), block.Name()+".")
		})
		if isInIgnoredBlock {
			continue
		}
		if schema.Lacks(field) || pl.deployer.Cluster.Decodes(ctx, p.job.Ref, field.Mistyped()) {
			ignored = append(ignored, field)
		}
	}
	return ignoredFindings(p.spec, ignored)
}

// warnOfDropped warns of the fields that Nomad has dropped in making a version of spec.
// The observer leaves out those that the plan has warned of.
func (r *jobRun) warnOfDropped(spec *jobspec.Spec, made *api.Job) {
	for _, warning := range ignoredFindings(spec, diff.Dropped(spec.Job, made)) {
		r.deployer.Observer.Warn(warning)
	}
}

func ignoredFindings(spec *jobspec.Spec, fields []diff.Field) (findings result.Findings) {
	for _, field := range fields {
		warning := result.Warnf(result.CodeIgnoredField,
			"this Nomad server drops %s, so it is not in force. Remove it, or use what this version of Nomad has in its place.", field.Name())
		findings = append(findings, warning.At(spec.Place(field.Path)))
	}
	return findings
}
