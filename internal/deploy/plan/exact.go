package plan

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Server answers the doubts of one comparison with a job's live version.
type Server struct {
	ctx     context.Context //nolint:containedctx // It lives for one call, and package diff takes no context.
	cluster *cluster.Client
	job     release.Job
}

// ServerOf returns the Server for one comparison.
func (pl Planner) ServerOf(ctx context.Context, job release.Job) Server {
	return Server{ctx, pl.Cluster, job}
}

// Schema returns the fields that Nomad stores.
func (s Server) Schema() (diff.Schema, error) {
	document, err := s.cluster.JobDocument(s.ctx, s.job.Ref)
	return diff.SchemaOf(document), err
}

// SeesChange reports whether Nomad's plan of a job shows a change.
func (s Server) SeesChange(job *api.Job) (bool, error) {
	planned, err := s.cluster.Plan(s.ctx, s.job.Ref, job, s.job.Options.PolicyOverride)
	if err != nil {
		return false, err
	}
	return !diff.IsEmpty(planned.Diff), nil
}

// isUnchanged reports whether Nomad would store ours as it has stored live, which may be nil.
// planned is the diff between them from Nomad's plan.
func (s Server) isUnchanged(ours, live *api.Job, planned *api.JobDiff) (bool, error) {
	if live == nil {
		return false, nil
	}
	unchanged, err := diff.Unchanged(ours, live, planned, s)
	if cluster.Is(err, cluster.Refused) {
		// Nomad has refused a trial value. The doubt remains, and counts as a change.
		return false, nil
	}
	return unchanged, err
}

// IsStoredAs reports whether a stored version, live or not, is what Nomad makes of ours.
func (s Server) IsStoredAs(ours, stored *api.Job) bool {
	planned, err := s.cluster.Plan(s.ctx, s.job.Ref, ours, s.job.Options.PolicyOverride)
	// A plan can speak only of the live version.
	if err == nil && planned.JobModifyIndex == jobspec.ModifyIndexOf(stored) {
		unchanged, err := s.isUnchanged(ours, stored, planned.Diff)
		if err == nil {
			return unchanged
		}
	}
	if diff.First(ours, stored) == "" {
		return true
	}
	schema, err := s.Schema()
	return err == nil && diff.SameKnown(ours, stored, schema)
}
