package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sort"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// listAllocs reads a list of allocations, and puts the newest first. The API module's own call
// holds the whole answer's text in memory, which for a large job is more than the allocations take.
func (c *Client) listAllocs(path string, q *api.QueryOptions) ([]*api.AllocationListStub, *api.QueryMeta, error) {
	meta := &api.QueryMeta{}
	body, err := c.api.Raw().Response(path, q.WithContext(context.WithValue(q.Context(), metaKey{}, meta)))
	if err != nil {
		return nil, nil, err
	}
	defer body.Close()
	allocs, err := decodeAllocs(body)
	if err != nil {
		return nil, nil, err
	}
	sort.Sort(api.AllocIndexSort(allocs))
	return allocs, meta, nil
}

// metaKey is the context key of a request's *api.QueryMeta. A raw response has only
// its body, so the transport notes the answer's index there.
type metaKey struct{}

func noteIndex(ctx context.Context, header http.Header) {
	meta, isWanted := ctx.Value(metaKey{}).(*api.QueryMeta)
	if isWanted {
		// The index is 0 if a proxy has stripped it.
		meta.LastIndex, _ = strconv.ParseUint(header.Get("X-Nomad-Index"), 10, 64)
	}
}

// decodeAllocs decodes a JSON list one allocation at a time.
func decodeAllocs(body io.Reader) ([]*api.AllocationListStub, error) {
	decoder := json.NewDecoder(body)
	opening, err := decoder.Token()
	isNull := opening == nil
	if err != nil || isNull {
		return nil, err
	}
	if opening != json.Delim('[') {
		return nil, fmt.Errorf("the answer starts with %v, and is no list", opening)
	}
	var allocs []*api.AllocationListStub
	for decoder.More() {
		alloc := &api.AllocationListStub{}
		if err := decoder.Decode(alloc); err != nil {
			return nil, err
		}
		allocs = append(allocs, alloc)
	}
	// Without its closing bracket, the list was cut short.
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	return allocs, nil
}
