package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// Dispatch starts a parameterized job once, however often the request has to be
// sent: Nomad answers a repeat of an idempotency token with the first child.
func (c *Client) Dispatch(ctx context.Context, ref Ref, meta map[string]string, payload []byte) (childID string, err error) {
	op := call{ref: ref, what: fmt.Sprintf("dispatch job %q", ref.ID), needs: "dispatch-job"}
	token, refusals := "nomad-deploy-"+rand.Text(), 0
	again := func(e *Error) bool {
		// A proxy's own 500 looks like Nomad's refusal, but only that comes twice.
		if e.Kind == Refused {
			refusals++
		}
		return e.passes() || e.Kind == Refused && refusals == 1
	}
	return write(ctx, c, op, again, func(q *api.WriteOptions) (string, *api.WriteMeta, error) {
		q.IdempotencyToken = token
		resp, wm, err := c.api.Jobs().DispatchOpts(&api.DispatchOptions{JobID: ref.ID, Meta: meta, Payload: payload}, q)
		if err != nil {
			return "", nil, err
		}
		return resp.DispatchedJobID, wm, nil
	})
}

// Launch starts a periodic job now, and returns the evaluation's ID. Nomad has
// no idempotency token for this, so it is not repeated after an unknown outcome.
func (c *Client) Launch(ctx context.Context, ref Ref) (string, error) {
	return write(ctx, c, submitting(ref, "launch", ForcePeriodicJob), (*Error).notSent, func(q *api.WriteOptions) (string, *api.WriteMeta, error) {
		return c.api.Jobs().PeriodicForce(ref.ID, q)
	})
}

// Launches returns the evaluations that started a periodic job's children.
// Listing the children themselves would take another capability.
func (c *Client) Launches(ctx context.Context, ref Ref) ([]*api.Evaluation, error) {
	evals, _, err := read(ctx, c, reading(ref, "the launches of job"), func(q *api.QueryOptions) ([]*api.Evaluation, *api.QueryMeta, error) {
		q.Filter = `TriggeredBy == "periodic-job" and JobID matches ` + strconv.Quote("^"+regexp.QuoteMeta(ref.ID)+"/periodic-[0-9]+$")
		return c.api.Evaluations().List(q)
	})
	return evals, err
}
