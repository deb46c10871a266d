package consul

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Status is a check's state in Consul.
type Status string

// The states of a check.
const (
	Passing  Status = "passing"
	Warning  Status = "warning"
	Critical Status = "critical"
)

// Check is one check of one service, as Consul's API has it.
type Check struct {
	CheckID, Name          string
	ServiceID, ServiceName string
	Status                 Status
	Output                 string
}

// Nomad gives a service the ID _nomad-task-<allocation>-<task, or group-<group>>-<service>-<port>.
const (
	servicePrefix = "_nomad-task-"
	allocIDLength = 36
)

func (c Check) allocID() string {
	rest := strings.TrimPrefix(c.ServiceID, servicePrefix)
	return rest[:min(len(rest), allocIDLength)]
}

// isDeclared tells the checks of a job from those of Consul's making, such as a maintenance mode.
func (c Check) isDeclared() bool { return strings.HasPrefix(c.CheckID, "_nomad-check-") }

func (c Check) isOfSidecar() bool {
	return strings.HasPrefix(c.CheckID, "service:") && strings.HasSuffix(c.ServiceID, "-sidecar-proxy")
}

// lacksOutput is true for a check that has failed since it was registered. It starts as critical,
// and while its status stays the same, its agent keeps the output from the catalog for minutes.
func (c Check) lacksOutput() bool { return c.Status != Passing && c.Output == "" }

// allocsPerRequest keeps a URL under 4 KB, which any proxy takes.
const allocsPerRequest = 250

// Checks returns the checks of allocations, by their IDs. It finds them by those IDs, since only a node knows
// a service's final name. What the token may not read is left out, and Consul need not say so.
func (c *Client) Checks(ctx context.Context, namespaces, allocIDs []string) (map[string][]Check, error) {
	byAlloc := map[string][]Check{}
	err := c.attempt(ctx, func() error {
		for _, namespace := range namespaces {
			for ids := range slices.Chunk(allocIDs, allocsPerRequest) {
				checks, err := c.checksIn(ctx, namespace, ids)
				if err != nil {
					return err
				}
				for _, check := range checks {
					id := check.allocID()
					isKnown := slices.ContainsFunc(byAlloc[id], func(known Check) bool { return known.CheckID == check.CheckID })
					if !isKnown && (check.isDeclared() || check.isOfSidecar()) {
						byAlloc[id] = append(byAlloc[id], check)
					}
				}
			}
		}
		return nil
	})
	return byAlloc, err
}

func (c *Client) checksIn(ctx context.Context, namespace string, allocIDs []string) (checks []Check, _ error) {
	shortIDs := make([]string, len(allocIDs))
	for i, id := range allocIDs {
		shortIDs[i] = result.ShortID(id)
	}
	query := url.Values{"filter": {fmt.Sprintf(`ServiceID matches "^%s(%s)"`, servicePrefix, strings.Join(shortIDs, "|"))}}
	if namespace != "" {
		query.Set("ns", namespace)
	}
	err := c.get(ctx, "/v1/health/state/any", query, &checks)
	if errors.Is(err, errNoNamespaces) && namespace != "" {
		return c.checksIn(ctx, "", allocIDs)
	}
	if err == nil && slices.ContainsFunc(checks, Check.lacksOutput) {
		c.addLocalOutput(ctx, query, checks)
	}
	return checks, err
}

// addLocalOutput fills in the output of the checks that the agent which we ask runs itself.
func (c *Client) addLocalOutput(ctx context.Context, query url.Values, checks []Check) {
	var local map[string]Check
	// The verdict does not depend on the output, and a proxy may not pass this path.
	_ = c.get(ctx, "/v1/agent/checks", query, &local)
	for i, check := range checks {
		if own := local[check.CheckID]; check.lacksOutput() && own.Status == check.Status {
			checks[i].Output = own.Output
		}
	}
}
