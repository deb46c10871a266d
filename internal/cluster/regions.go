package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// homeRegion remembers the name of the agent's own region.
type homeRegion struct {
	mu   sync.Mutex
	name string
	// all has the names of every region of the cluster.
	all []string
}

// ResolveRegion returns the one spelling that a Ref has for a region. The agent's own region is "",
// whether it was left out, given by its name, or given as "global" where no region has that name.
func (c *Client) ResolveRegion(ctx context.Context, spelt string) (string, error) {
	if spelt == "" {
		return "", nil
	}
	home, err := c.HomeRegion(ctx)
	if err != nil {
		return spelt, err
	}
	if spelt == home || spelt == api.GlobalRegion && !slices.Contains(c.home.all, spelt) {
		return "", nil
	}
	return spelt, nil
}

// HomeRegion returns the name of the agent's own region. It needs no right, and asks only once.
func (c *Client) HomeRegion(ctx context.Context) (_ string, err error) {
	c.home.mu.Lock()
	defer c.home.mu.Unlock()
	if c.home.name == "" {
		c.home.name, err = c.findHomeRegion(ctx)
	}
	return c.home.name, err
}

// findHomeRegion picks the region that has the agent's servers. The agent would name it only to a token that may read its configuration.
func (c *Client) findHomeRegion(ctx context.Context) (string, error) {
	regions, err := c.readNames(ctx, call{what: "list its regions"}, "/v1/regions")
	if err != nil {
		return "", err
	}
	c.home.all = regions
	if len(regions) == 1 {
		return regions[0], nil
	}
	serversOf := func(ctx context.Context, region string) ([]string, error) {
		return c.readNames(ctx, call{ref: Ref{Region: region}, what: "list its servers"}, "/v1/status/peers")
	}
	ownServers, err := serversOf(ctx, "")
	if err != nil {
		return "", err
	}
	// Another region may be down, so the search ends as soon as one matches.
	search, endSearch := context.WithCancel(ctx)
	defer endSearch()
	isHome := make([]bool, len(regions))
	err = parallel.FirstError(len(regions), len(regions), func(i int) error {
		servers, err := serversOf(search, regions[i])
		isHome[i] = slices.ContainsFunc(servers, func(server string) bool { return slices.Contains(ownServers, server) })
		if isHome[i] {
			endSearch()
		}
		return err
	})
	if i := slices.Index(isHome, true); i >= 0 {
		return regions[i], nil
	}
	if err == nil {
		err = &Error{Kind: Misconfigured, message: c.Address() + " belongs to none of the regions that it lists. Check the address."}
	}
	return "", err
}

// readNames reads a list of names that Nomad gives to anyone.
func (c *Client) readNames(ctx context.Context, op call, path string) ([]string, error) {
	op.anonymous = true
	names, _, err := read(ctx, c, op, func(q *api.QueryOptions) (names []string, _ *api.QueryMeta, _ error) {
		body, err := c.api.Raw().Response(path, q)
		if err != nil {
			return nil, nil, err
		}
		defer body.Close()
		err = json.NewDecoder(body).Decode(&names)
		return names, nil, err
	})
	return names, err
}
