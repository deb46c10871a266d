package cluster

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Evaluate has the scheduler look at a job again, and returns the evaluation's ID. It
// makes no version. With reschedule, failed allocations are replaced now, whatever their delay.
func (c *Client) Evaluate(ctx context.Context, ref Ref, reschedule bool) (string, error) {
	return write(ctx, c, submitting(ref, "evaluate", EvaluateJob), (*Error).passes, func(q *api.WriteOptions) (string, *api.WriteMeta, error) {
		return c.api.Jobs().EvaluateWithOpts(ref.ID, api.EvalOptions{ForceReschedule: reschedule}, q)
	})
}

// Scalings returns how each group of a job has been scaled lately.
func (c *Client) Scalings(ctx context.Context, ref Ref) (map[string]api.TaskGroupScaleStatus, error) {
	status, _, err := read(ctx, c, reading(ref, "the scaling of job"), func(q *api.QueryOptions) (*api.JobScaleStatusResponse, *api.QueryMeta, error) {
		return c.api.Jobs().ScaleStatus(ref.ID, q)
	})
	return jobspec.Value(status).TaskGroups, err
}
