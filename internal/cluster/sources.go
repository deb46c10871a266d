package cluster

import (
	"context"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// sources has the stored sources that a run has read. That of a version never changes.
type sources struct {
	mu sync.Mutex
	of map[versionName]*api.JobSubmission
}

// versionName tells a version from all others, also from that of the same number before a purge.
type versionName struct {
	job         Ref
	modifyIndex uint64
}

// SourceOf is Submission for a version that has been read. It asks Nomad only once.
func (c *Client) SourceOf(ctx context.Context, ref Ref, version *api.Job) (*api.JobSubmission, error) {
	name := versionName{ref, jobspec.ModifyIndexOf(version)}
	c.sources.mu.Lock()
	source, isRead := c.sources.of[name]
	c.sources.mu.Unlock()
	if isRead {
		return source, nil
	}
	source, err := c.Submission(ctx, ref, *version.Version)
	if err != nil {
		return nil, err
	}
	c.sources.mu.Lock()
	defer c.sources.mu.Unlock()
	if c.sources.of == nil {
		c.sources.of = map[versionName]*api.JobSubmission{}
	}
	c.sources.of[name] = source
	return source, nil
}
