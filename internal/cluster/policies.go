package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// ownToken returns the run's token, which is nil if Nomad will not say.
func (c *Client) ownToken(ctx context.Context, at Ref) (_ *api.ACLToken, hasACLs bool) {
	token, _, err := read(ctx, c, call{ref: at, what: "read the token", once: true, limit: evidenceLimit}, c.api.ACLTokens().Self)
	if err != nil {
		return nil, !strings.Contains(err.Error(), "ACL support disabled")
	}
	return token, token.AccessorID != "acls-disabled"
}

// mayHaveFinerRights is false for a token whose policies name none of the rights to write. Such a token has
// all of them or none, and needs no probes. A token may read its own roles and policies.
func (c *Client) mayHaveFinerRights(ctx context.Context, at Ref, token *api.ACLToken) bool {
	if token == nil {
		return true
	}
	names := slices.Clone(token.Policies)
	for _, link := range token.Roles {
		role, err := get(ctx, c, call{ref: at, what: "read a role", once: true, limit: evidenceLimit}, c.api.ACLRoles().Get, link.ID)
		if err != nil {
			return true
		}
		for _, policy := range role.Policies {
			names = append(names, policy.Name)
		}
	}
	firstWrites := []Right{RegisterJob, DeregisterJob, PromoteDeployment}
	return slices.ContainsFunc(names, func(name string) bool {
		policy, err := c.policy(ctx, at, name)
		return err != nil || slices.ContainsFunc(firstWrites, func(right Right) bool { return strings.Contains(policy.Rules, string(right)) })
	})
}

func (c *Client) policy(ctx context.Context, at Ref, name string) (*api.ACLPolicy, error) {
	return get(ctx, c, call{ref: at, what: "read a policy", once: true, limit: evidenceLimit}, c.api.ACLPolicies().Info, name)
}

// HasNoWorkloadPolicy reports whether ACLs are on, and no policy is bound to a job's tasks. Only a management token can know that.
func (c *Client) HasNoWorkloadPolicy(ctx context.Context, job Ref) bool {
	if token, hasACLs := c.ownToken(ctx, job); !hasACLs || jobspec.Value(token).Type != "management" {
		return false
	}
	op := call{ref: job, what: "read the ACL policies", once: true}
	stubs, _, err := read(ctx, c, op, c.api.ACLPolicies().List)
	mayBeBound := make([]bool, len(stubs))
	// The list of an older Nomad does not say what a policy is bound to.
	parallel.Each(len(stubs), DefaultParallel, func(i int) {
		policy, err := c.policy(ctx, job, stubs[i].Name)
		bound := jobspec.Value(jobspec.Value(policy).JobACL)
		mayBeBound[i] = err != nil || bound.Namespace == job.Namespace && cmp.Or(bound.JobID, job.ID) == job.ID
	})
	return err == nil && !slices.Contains(mayBeBound, true)
}
