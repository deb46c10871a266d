package cluster

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"
)

// Writes notes whether a run may have changed the cluster. It outlives the Client,
// so that the report of a crash can tell. The zero Writes is ready for use.
type Writes struct {
	// open counts the writes that were sent, less those that are known not to have landed.
	open atomic.Int64
}

// Any reports whether a write has landed, may have, or is on its way.
func (w *Writes) Any() bool { return w.open.Load() > 0 }

// inDoubt is the error of a write that Nomad may have applied all the same.
type inDoubt struct{ error }

func (e inDoubt) Unwrap() error { return e.error }

// MayHaveLanded reports whether the write that returned err may have been applied.
func MayHaveLanded(err error) bool {
	_, doubtful := errors.AsType[inDoubt](err)
	return err == nil || doubtful
}

// write is send for a request that changes the cluster.
func write[T any](ctx context.Context, c *Client, op call, again func(*Error) bool, request writeRequest[T]) (T, error) {
	unanswered := false
	value, err := send(ctx, c, op, again, func(q *api.WriteOptions) (T, *api.WriteMeta, error) {
		c.writes.open.Add(1)
		value, meta, err := request(q)
		switch {
		case err == nil:
		case c.explain(op, err).Kind == Unanswered:
			unanswered = true
		default:
			c.writes.open.Add(-1)
		}
		return value, meta, err
	})
	if err != nil && unanswered {
		err = inDoubt{err}
	}
	return value, err
}
