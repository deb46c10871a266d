package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

func reading(ref Ref, what string) call {
	return call{ref: ref, what: fmt.Sprintf("read %s %q", what, ref.ID), needs: "read-job"}
}

// Job returns the live job, or nil if there is none.
func (c *Client) Job(ctx context.Context, ref Ref) (*api.Job, error) {
	if err := jobspec.CheckRoutable(ref.ID); err != nil {
		return nil, result.Refusef(result.CodeInvalidJob, "%v.", err)
	}
	job, err := get(ctx, c, reading(ref, "job"), c.api.Jobs().Info, ref.ID)
	if Is(err, NotFound) {
		return nil, nil
	}
	if err == nil && (job == nil || job.Version == nil) {
		return nil, &Error{Kind: Misconfigured, message: c.Address() + " does not answer as Nomad does. Check the address and its path prefix."}
	}
	return job, err
}

// ExistingJob is Job for a job that must exist.
func (c *Client) ExistingJob(ctx context.Context, ref Ref) (*api.Job, error) {
	job, err := c.Job(ctx, ref)
	if err == nil && job == nil {
		return nil, NoSuchJob(ref)
	}
	return job, err
}

// NoSuchJob refuses a run whose job Nomad does not have.
func NoSuchJob(ref Ref) error {
	return result.Refusef(result.CodeNotFound, "Nomad has no job %q in namespace %q. Check the ID and the namespace.", ref.ID, ref.Namespace)
}

// Versions returns the versions that Nomad retains, newest first.
func (c *Client) Versions(ctx context.Context, ref Ref) ([]*api.Job, error) {
	versions, _, err := read(ctx, c, reading(ref, "the versions of job"), func(q *api.QueryOptions) ([]*api.Job, *api.QueryMeta, error) {
		versions, _, meta, err := c.api.Jobs().Versions(ref.ID, false, q)
		return versions, meta, err
	})
	return versions, unless(err, NotFound)
}

// Plan asks what registering job would do. It writes nothing.
func (c *Client) Plan(ctx context.Context, ref Ref, job *api.Job, policyOverride bool) (*api.JobPlanResponse, error) {
	op := submitting(ref, "plan", PlanJob)
	if policyOverride {
		op.needs = "sentinel-override, which policy-override takes, or submit-job"
	}
	return send(ctx, c, op, (*Error).passes, func(q *api.WriteOptions) (*api.JobPlanResponse, *api.WriteMeta, error) {
		return c.api.Jobs().PlanOpts(job, &api.PlanOptions{Diff: true, PolicyOverride: policyOverride}, q)
	})
}

// Register is not repeated after an unknown outcome. The caller must find out
// whether it landed.
func (c *Client) Register(ctx context.Context, ref Ref, job *api.Job, opts *api.RegisterOptions) (*api.JobRegisterResponse, error) {
	return write(ctx, c, submitting(ref, "register", RegisterJob), (*Error).notSent, func(q *api.WriteOptions) (*api.JobRegisterResponse, *api.WriteMeta, error) {
		return c.api.Jobs().RegisterOpts(job, opts, q)
	})
}

// SetStable says whether a version is one to go back to.
func (c *Client) SetStable(ctx context.Context, ref Ref, version uint64, stable bool) error {
	op := submitting(ref, "set the stability of", StableJob)
	op.once, op.limit = true, attemptLimit
	_, err := write(ctx, c, op, nil, func(q *api.WriteOptions) (*api.JobStabilityResponse, *api.WriteMeta, error) {
		return c.api.Jobs().Stable(ref.ID, version, stable, q)
	})
	return err
}

// Stop deregisters a job, and returns the evaluation's ID.
func (c *Client) Stop(ctx context.Context, ref Ref, purge bool) (string, error) {
	right := DeregisterJob
	if purge {
		right = PurgeJob
	}
	return write(ctx, c, submitting(ref, "stop", right), (*Error).passes, func(q *api.WriteOptions) (string, *api.WriteMeta, error) {
		return c.api.Jobs().Deregister(ref.ID, purge, q)
	})
}

// Promote promotes all of a deployment's canaries.
func (c *Client) Promote(ctx context.Context, ref Ref, deploymentID string) error {
	_, err := write(ctx, c, submitting(ref, "promote", PromoteDeployment), (*Error).passes, func(q *api.WriteOptions) (*api.DeploymentUpdateResponse, *api.WriteMeta, error) {
		return c.api.Deployments().PromoteAll(deploymentID, q)
	})
	return err
}

// FailDeployment ends a deployment, which sets off auto_revert.
func (c *Client) FailDeployment(ctx context.Context, ref Ref, deploymentID string) error {
	_, err := write(ctx, c, submitting(ref, "fail the deployment of", FailDeployment), (*Error).passes, func(q *api.WriteOptions) (*api.DeploymentUpdateResponse, *api.WriteMeta, error) {
		return c.api.Deployments().Fail(deploymentID, q)
	})
	return err
}

// Submission returns the source that was stored with a version of a job, or nil.
func (c *Client) Submission(ctx context.Context, ref Ref, version uint64) (*api.JobSubmission, error) {
	source, _, err := read(ctx, c, reading(ref, "the source of job"), func(q *api.QueryOptions) (*api.JobSubmission, *api.QueryMeta, error) {
		return c.api.Jobs().Submission(ref.ID, int(version), q)
	})
	return source, unless(err, NotFound)
}

// NamespacesWith returns the namespaces that have a job with ref's ID, of those whose jobs the token may list.
func (c *Client) NamespacesWith(ctx context.Context, ref Ref) (namespaces []string, _ error) {
	ref.Namespace = api.AllNamespacesNamespace
	op := call{ref: ref, what: "list the jobs", needs: "list-jobs"}
	jobs, _, err := read(ctx, c, op, func(q *api.QueryOptions) ([]*api.JobListStub, *api.QueryMeta, error) {
		q.Prefix = ref.ID
		return c.api.Jobs().List(q)
	})
	for _, job := range jobs {
		if job.ID == ref.ID {
			namespaces = append(namespaces, job.Namespace)
		}
	}
	return namespaces, err
}

// Evaluate has the scheduler look at a job again, and returns the evaluation's ID. It
// makes no version. With reschedule, failed allocations are replaced now, whatever their delay.
func (c *Client) Evaluate(ctx context.Context, ref Ref, reschedule bool) (string, error) {
	return write(ctx, c, submitting(ref, "evaluate", EvaluateJob), (*Error).passes, func(q *api.WriteOptions) (string, *api.WriteMeta, error) {
		return c.api.Jobs().EvaluateWithOpts(ref.ID, api.EvalOptions{ForceReschedule: reschedule}, q)
	})
}
