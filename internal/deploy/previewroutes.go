package deploy

import (
	"context"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/route"
)

// checkPreviewRoutes refuses a copy that asks a proxy for requests that an original gets. The
// originals are read from the cluster, since their routes may come from other values than the run's.
func (d *Deployer) checkPreviewRoutes(ctx context.Context, plans []*jobPlan) (findings result.Findings) {
	if len(plans) == 0 || plans[0].job.Suffix == "" {
		return nil
	}
	originals, errs := make([]*api.Job, len(plans)), make([]error, len(plans))
	parallel.Each(len(plans), d.Parallel, func(i int) {
		ref := plans[i].job.Ref
		ref.ID = strings.TrimSuffix(ref.ID, plans[i].job.Suffix)
		originals[i], errs[i] = d.Cluster.Job(ctx, ref)
	})
	for i, p := range plans {
		routes := route.Of(jobspec.Clone(p.spec.Job))
		if errs[i] != nil && len(routes) > 0 {
			findings = append(findings, result.Warnf(result.CodePreviewConflict,
				"the copy's routes could not be compared with the original's. %v", errs[i]).At(p.job.Place()))
		}
		for _, original := range originals {
			if original != nil && !jobspec.Value(original.Stop) {
				findings = append(findings, p.job.Options.Weigh(takenRoutes(p.spec, routes, original))...)
			}
		}
	}
	return findings.Distinct()
}

func takenRoutes(spec *jobspec.Spec, routes []route.Route, original *api.Job) (findings result.Findings) {
	for _, theirs := range route.Of(original) {
		for _, ours := range routes {
			overlaps, isCertain := ours.Overlap(theirs)
			if !overlaps {
				continue
			}
			finding := result.Errorf(result.CodePreviewConflict,
				"the copy's route %s would take requests from job %q. Give the copy a host or path of its own, through a var.",
				ours.Text, *original.ID)
			if !isCertain {
				finding.Level = result.Warning
			}
			findings = append(findings, finding.At(spec.Place(ours.At)))
		}
	}
	return findings
}
