package cluster

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const evidenceLimit = 5 * time.Second

// Logs returns the last lines of a task's "stdout" or "stderr". It goes through
// the server: the API module's own call would dial the node, with the token.
func (c *Client) Logs(ctx context.Context, ref Ref, allocID, task, stream string, lines int) ([]string, error) {
	size := min(max(lines, 32), 4096) * 512
	op := call{ref: ref, what: "read logs", needs: "read-logs", once: true, limit: evidenceLimit}
	data, _, err := read(ctx, c, op, func(q *api.QueryOptions) ([]byte, *api.QueryMeta, error) {
		q.Params = map[string]string{"task": task, "type": stream, "origin": "end", "offset": strconv.Itoa(size), "plain": "true"}
		body, err := c.api.Raw().Response("/v1/client/fs/logs/"+allocID, q)
		if err != nil {
			return nil, nil, err
		}
		defer body.Close()
		data, err := io.ReadAll(io.LimitReader(body, int64(2*size)))
		return data, nil, err
	})
	text := strings.TrimRight(string(data), "\r\n")
	if err != nil || text == "" {
		return nil, err
	}
	if len(data) >= size {
		// The cut may run through a secret, whose rest would not be recognised.
		cut := strings.IndexByte(text, '\n')
		if cut < 0 {
			cut = len(text) / 2
		}
		text = text[cut+1:]
	}
	all := strings.Split(text, "\n")
	return all[max(0, len(all)-lines):], nil
}

// Checks returns the state of an allocation's checks, for Nomad's own provider.
func (c *Client) Checks(ctx context.Context, ref Ref, allocID string) ([]api.AllocCheckStatus, error) {
	op := call{ref: ref, what: "read checks", needs: "read-job", once: true, limit: evidenceLimit}
	checks, _, err := read(ctx, c, op, func(q *api.QueryOptions) (api.AllocCheckStatuses, *api.QueryMeta, error) {
		checks, err := c.api.Allocations().Checks(allocID, q)
		return checks, nil, err
	})
	return slices.SortedFunc(maps.Values(checks), func(a, b api.AllocCheckStatus) int { return strings.Compare(a.Check, b.Check) }), err
}

// Endpoints returns the ports of a job's allocations, by allocation ID.
func (c *Client) Endpoints(ctx context.Context, ref Ref) (map[string][]result.Endpoint, error) {
	allocs, _, err := read(ctx, c, reading(ref, "the ports of job"), func(q *api.QueryOptions) ([]*api.AllocationListStub, *api.QueryMeta, error) {
		q.Params = map[string]string{"resources": "true", "task_states": "false"}
		q.Filter = "JobID == " + strconv.Quote(ref.ID) + ` and ClientStatus == "running"`
		return c.listAllocs("/v1/allocations", q)
	})
	endpoints := map[string][]result.Endpoint{}
	for _, alloc := range allocs {
		if alloc.AllocatedResources == nil {
			continue
		}
		add := func(label, address string, port int) {
			endpoints[alloc.ID] = append(endpoints[alloc.ID], result.Endpoint{AllocationID: alloc.ID, Group: alloc.TaskGroup, Label: label, Address: address, Port: port})
		}
		for _, port := range alloc.AllocatedResources.Shared.Ports {
			add(port.Label, port.HostIP, port.Value)
		}
		for _, name := range slices.Sorted(maps.Keys(alloc.AllocatedResources.Tasks)) {
			for _, network := range alloc.AllocatedResources.Tasks[name].Networks {
				for _, port := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
					add(port.Label, network.IP, port.Value)
				}
			}
		}
	}
	return endpoints, err
}

// LogPart names a task's stdout or stderr from an offset on. With Follows, that includes what the task has yet to write.
type LogPart struct {
	AllocID, Task, Stream string
	Offset                int64
	Follows               bool
}

// CopyLog writes a part of a log as it comes. It tries once, and its failure does not count as a loss of contact.
func (c *Client) CopyLog(ctx context.Context, ref Ref, part LogPart, to io.Writer) error {
	op := call{ref: ref, what: "read logs", needs: "read-logs", once: true, limit: 24 * time.Hour}
	_, _, err := read(ctx, c, op, func(q *api.QueryOptions) (int64, *api.QueryMeta, error) {
		q.Params = map[string]string{
			"task": part.Task, "type": part.Stream, "origin": "start", "offset": fmt.Sprint(part.Offset), "follow": fmt.Sprint(part.Follows), "plain": "true",
		}

		body, err := c.api.Raw().Response("/v1/client/fs/logs/"+part.AllocID, q)
		if err != nil {
			return 0, nil, err
		}
		defer body.Close()
		copied, err := io.Copy(to, body)
		return copied, nil, err
	})
	return err
}
