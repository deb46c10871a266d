package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/hashicorp/nomad/api"
)

func onVariable(ref Ref, verb, capability, path string) call {
	return call{ref: ref, what: fmt.Sprintf("%s the variable %s", verb, path), needs: fmt.Sprintf("%q on that path of variables", capability)}
}

// Variable returns a variable, which has no items and no index if it does not exist.
func (c *Client) Variable(ctx context.Context, ref Ref, path string) (*api.Variable, error) {
	v, err := get(ctx, c, onVariable(ref, "read", "read", path), c.api.Variables().Peek, path)
	if v == nil {
		v = &api.Variable{Namespace: ref.Namespace, Path: path, Items: api.VariableItems{}}
	}
	return v, err
}

// MayWriteVariable learns whether the token may write a variable, by a write
// whose check of the index cannot pass.
func (c *Client) MayWriteVariable(ctx context.Context, ref Ref, path string) error {
	_, err := send(ctx, c, onVariable(ref, "write", "write", path), (*Error).passes, func(q *api.WriteOptions) (*api.Variable, *api.WriteMeta, error) {
		v, meta, err := c.api.Variables().CheckedUpdate(&api.Variable{Namespace: ref.Namespace, Path: path, ModifyIndex: math.MaxInt32 << 20, Items: api.VariableItems{"probe": "probe"}}, q)
		if _, conflict := errors.AsType[api.ErrCASConflict](err); conflict {
			err = nil
		}
		return v, meta, err
	})
	return err
}

// MayDeleteVariable is MayWriteVariable for a deletion.
func (c *Client) MayDeleteVariable(ctx context.Context, ref Ref, path string) error {
	_, err := send(ctx, c, onVariable(ref, "delete", "destroy", path), (*Error).passes, func(q *api.WriteOptions) (struct{}, *api.WriteMeta, error) {
		meta, err := c.api.Variables().CheckedDelete(path, impossibleIndex, q)
		if _, conflict := errors.AsType[api.ErrCASConflict](err); conflict {
			err = nil
		}
		return struct{}{}, meta, err
	})
	return err
}

// EditVariable changes a variable's items, and loses nobody else's change. edit
// may be called several times, and its error ends it. A variable that it leaves empty is deleted.
func (c *Client) EditVariable(ctx context.Context, ref Ref, path string, edit func(items map[string]string) error) error {
	return c.editVariable(ctx, ref, path, write, edit)
}

// variableSender is write, or send for a request that does not count as one.
type variableSender = func(context.Context, *Client, call, func(*Error) bool, writeRequest[*api.Variable]) (*api.Variable, error)

func (c *Client) editVariable(ctx context.Context, ref Ref, path string, submit variableSender, edit func(items map[string]string) error) error {
	for range 10 {
		v, err := c.Variable(ctx, ref, path)
		before := maps.Clone(v.Items)
		if err == nil {
			err = edit(v.Items)
		}
		if err != nil || maps.Equal(before, v.Items) {
			return err
		}
		op := onVariable(ref, "write", "write", path)
		if len(v.Items) == 0 {
			op = onVariable(ref, "delete", "destroy", path)
		}
		_, err = submit(ctx, c, op, (*Error).passes, func(q *api.WriteOptions) (_ *api.Variable, meta *api.WriteMeta, err error) {
			if len(v.Items) == 0 {
				meta, err = c.api.Variables().CheckedDelete(path, v.ModifyIndex, q)
			} else {
				_, meta, err = c.api.Variables().CheckedUpdate(v, q)
			}
			if _, conflict := errors.AsType[api.ErrCASConflict](err); conflict {
				err = &Error{Kind: Conflict}
			}
			return nil, meta, err
		})
		if !Is(err, Conflict) {
			return err
		}
	}
	return &Error{Kind: Conflict, message: fmt.Sprintf("The variable %s keeps being changed by someone else.", path)}
}

// VariableExists fails for a token that may not read the path. The API's Peek would take that for a missing variable.
func (c *Client) VariableExists(ctx context.Context, ref Ref, path string) (bool, error) {
	_, _, err := read(ctx, c, onVariable(ref, "read", "read", path), func(q *api.QueryOptions) (*api.VariableMetadata, *api.QueryMeta, error) {
		var metadata api.VariableMetadata
		meta, err := c.api.Raw().Query("/v1/var/"+path, &metadata, q)
		return &metadata, meta, err
	})
	return err == nil, unless(err, NotFound)
}
