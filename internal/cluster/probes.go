package cluster

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// impossibleIndex is a modify index that no job reaches. It survives a proxy that reads JSON numbers as floats.
const impossibleIndex = 1<<53 - 1

// TryRegister returns the error with which Nomad would refuse to register a job, and writes
// nothing. Nomad checks the job and the token's rights first, and the modify index after them.
func (c *Client) TryRegister(ctx context.Context, ref Ref, job *api.Job, opts api.RegisterOptions) error {
	opts.EnforceIndex, opts.ModifyIndex = true, impossibleIndex
	request := func(q *api.WriteOptions) (*api.JobRegisterResponse, *api.WriteMeta, error) {
		return c.api.Jobs().RegisterOpts(job, &opts, q)
	}
	_, err := send(ctx, c, submitting(ref, "register", RegisterJob), (*Error).passes, request)
	return unless(err, Conflict)
}

// JobDocument returns the live job as the server writes it, decoded into maps and lists. It is nil if there is no job.
func (c *Client) JobDocument(ctx context.Context, ref Ref) (any, error) {
	document, _, err := read(ctx, c, reading(ref, "job"), func(q *api.QueryOptions) (any, *api.QueryMeta, error) {
		var document any
		meta, err := c.api.Raw().Query("/v1/job/"+url.PathEscape(ref.ID), &document, q)
		return document, meta, err
	})
	return document, unless(err, NotFound)
}

// Decodes reports whether Nomad gets past decoding the JSON of a job, which must have no ID.
// The agent turns such a job down for that lack, so no server and no scheduler sees it.
func (c *Client) Decodes(ctx context.Context, ref Ref, job any) bool {
	op := submitting(ref, "plan", PlanJob)
	op.once, op.limit = true, attemptLimit
	_, err := send(ctx, c, op, nil, func(q *api.WriteOptions) (any, *api.WriteMeta, error) {
		meta, err := c.api.Raw().Write("/v1/job/"+url.PathEscape(ref.ID)+"/plan", map[string]any{"Job": job}, nil, q)
		return nil, meta, err
	})
	refusal, isRefusal := errors.AsType[*Error](err)
	return isRefusal && refusal.status == http.StatusBadRequest && strings.Contains(refusal.message, "must have a valid ID")
}
