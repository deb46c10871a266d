package cluster

import (
	"context"

	"github.com/hashicorp/nomad/api"
)

// VariableExists fails for a token that may not read the path. The API's Peek would take that for a missing variable.
func (c *Client) VariableExists(ctx context.Context, ref Ref, path string) (bool, error) {
	_, _, err := read(ctx, c, onVariable(ref, "read", "read", path), func(q *api.QueryOptions) (*api.VariableMetadata, *api.QueryMeta, error) {
		var metadata api.VariableMetadata
		meta, err := c.api.Raw().Query("/v1/var/"+path, &metadata, q)
		return &metadata, meta, err
	})
	if Is(err, NotFound) {
		return false, nil
	}
	return err == nil, err
}
