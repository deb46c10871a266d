package cluster

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// These requests keep the record of a named release. They change no job, and so do not count as writes:
// a run that has only taken its lock can still end as rejected.

// PutRecord stores a variable that nobody else writes.
func (c *Client) PutRecord(ctx context.Context, at Ref, path string, items map[string]string) error {
	_, err := send(ctx, c, onVariable(at, "write", "write", path), (*Error).passes, func(q *api.WriteOptions) (*api.Variable, *api.WriteMeta, error) {
		return c.api.Variables().Update(&api.Variable{Namespace: at.Namespace, Path: path, Items: items}, q)
	})
	return err
}

// SwapRecord stores a variable that is still at a modify index, and returns its new one. An index of 0 means that it must not exist.
func (c *Client) SwapRecord(ctx context.Context, at Ref, path string, index uint64, items map[string]string) (uint64, error) {
	stored, err := send(ctx, c, onVariable(at, "write", "write", path), (*Error).passes, func(q *api.WriteOptions) (*api.Variable, *api.WriteMeta, error) {
		stored, meta, err := c.api.Variables().CheckedUpdate(&api.Variable{Namespace: at.Namespace, Path: path, Items: items, ModifyIndex: index}, q)
		conflict, isConflict := errors.AsType[api.ErrCASConflict](err)
		switch {
		case !isConflict:
			return stored, meta, err
		case conflict.Conflict != nil && maps.Equal(conflict.Conflict.Items, items):
			// An earlier attempt has landed, and its reply was lost.
			return conflict.Conflict, meta, nil
		}
		return nil, meta, &Error{Kind: Conflict}
	})
	return jobspec.Value(stored).ModifyIndex, err
}

// EditRecord is EditVariable for a part of a record.
func (c *Client) EditRecord(ctx context.Context, at Ref, path string, edit func(items map[string]string) error) error {
	return c.editVariable(ctx, at, path, send, edit)
}

// DeleteRecord deletes a variable, if it exists.
func (c *Client) DeleteRecord(ctx context.Context, at Ref, path string) error {
	_, err := send(ctx, c, onVariable(at, "delete", "destroy", path), (*Error).passes, func(q *api.WriteOptions) (struct{}, *api.WriteMeta, error) {
		meta, err := c.api.Variables().Delete(path, q)
		return struct{}{}, meta, err
	})
	return err
}

// ListVariables returns the variables whose paths start with prefix, of those that the token may list.
func (c *Client) ListVariables(ctx context.Context, at Ref, prefix string) ([]*api.VariableMetadata, error) {
	return get(ctx, c, onVariable(at, "list", "list", prefix), c.api.Variables().PrefixList, prefix)
}

// AcquireLock returns a Conflict while someone else has the variable's lock.
func (c *Client) AcquireLock(ctx context.Context, at Ref, variable api.Variable) error {
	return c.onLock(ctx, at, variable, "lock-acquire", false)
}

// RenewLock asks once.
func (c *Client) RenewLock(ctx context.Context, at Ref, variable api.Variable) error {
	return c.onLock(ctx, at, variable, "lock-renew", true)
}

// ReleaseLock leaves the variable.
func (c *Client) ReleaseLock(ctx context.Context, at Ref, variable api.Variable) error {
	variable.Items = nil
	return c.onLock(ctx, at, variable, "lock-release", false)
}

func (c *Client) onLock(ctx context.Context, at Ref, variable api.Variable, operation string, once bool) error {
	op := onVariable(at, "lock", "write", variable.Path)
	op.once, op.limit = once, 5*time.Second
	_, err := send(ctx, c, op, (*Error).passes, func(q *api.WriteOptions) (struct{}, *api.WriteMeta, error) {
		meta, err := c.api.Raw().Write("/v1/var/"+variable.Path+"?"+operation, variable, nil, q)
		if reply, ok := errors.AsType[api.UnexpectedResponseError](err); ok && reply.StatusCode() == http.StatusConflict {
			err = &Error{Kind: Conflict}
		}
		return struct{}{}, meta, err
	})
	return err
}
