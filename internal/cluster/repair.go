package cluster

import (
	"context"

	"github.com/hashicorp/nomad/api"
)

// Evaluate has the scheduler look at a job again, and returns the evaluation's ID. It
// makes no version. With reschedule, failed allocations are replaced now, whatever their delay.
func (c *Client) Evaluate(ctx context.Context, ref Ref, reschedule bool) (string, error) {
	return write(ctx, c, submitting(ref, "evaluate"), (*Error).passes, func(q *api.WriteOptions) (string, *api.WriteMeta, error) {
		return c.api.Jobs().EvaluateWithOpts(ref.ID, api.EvalOptions{ForceReschedule: reschedule}, q)
	})
}
