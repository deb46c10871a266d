package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"
)

// Right is a capability that allows one kind of write to a job. Nomad has these from 1.11.2, and submit-job covers them all.
type Right string

// The rights, as a policy names them.
const (
	PlanJob     Right = "plan-job"
	RegisterJob Right = "register-job"

	StableJob         Right = "stable-job"
	EvaluateJob       Right = "evaluate-job"
	DeregisterJob     Right = "deregister-job"
	PurgeJob          Right = "purge-job"
	ForcePeriodicJob  Right = "force-periodic-job"
	FailDeployment    Right = "fail-deployment"
	PromoteDeployment Right = "promote-deployment"
)

func submitting(ref Ref, verb string, right Right) call {
	return call{ref: ref, what: fmt.Sprintf("%s job %q", verb, ref.ID), needs: "submit-job or " + string(right)}
}

// Lacking returns those of the rights that the token is known to lack in a namespace, and writes nothing.
// It aims each write at a job that does not exist, or at a deployment that has ended. Nomad checks the right first.
func (c *Client) Lacking(ctx context.Context, at Ref, rights []Right) (lacking []Right) {
	if token, hasACLs := c.ownToken(ctx, at); !hasACLs || !c.mayHaveFinerRights(ctx, at, token) {
		return nil
	}
	at.ID = "nomad-deploy-probe-" + rand.Text()
	endedDeployment := sync.OnceValue(func() string { return c.endedDeployment(ctx, at) })
	probe := func(right Right, q *api.WriteOptions) (err error) {
		switch jobs, deployments := c.api.Jobs(), c.api.Deployments(); {

		case right == StableJob:
			_, _, err = jobs.Stable(at.ID, 0, false, q)
		case right == DeregisterJob, right == PurgeJob:
			_, _, err = jobs.Deregister(at.ID, right == PurgeJob, q)
		case right == FailDeployment && endedDeployment() != "":
			_, _, err = deployments.Fail(endedDeployment(), q)
		case right == PromoteDeployment && endedDeployment() != "":
			_, _, err = deployments.PromoteAll(endedDeployment(), q)
		}
		return err
	}
	for _, right := range rights {
		_, err := send(ctx, c, submitting(at, "probe", right), (*Error).notSent, func(q *api.WriteOptions) (struct{}, *api.WriteMeta, error) {
			return struct{}{}, nil, probe(right, q)
		})
		if Is(err, Denied) {
			lacking = append(lacking, right)
		}
	}
	return lacking
}

// endedDeployment returns the ID of any deployment in the namespace that has ended, or "".
func (c *Client) endedDeployment(ctx context.Context, at Ref) string {
	deployments, _, _ := read(ctx, c, reading(at, "the deployments beside job"), func(q *api.QueryOptions) ([]*api.Deployment, *api.QueryMeta, error) {
		q.PerPage, q.Filter = 1, `Status == "successful" or Status == "failed" or Status == "cancelled"`
		return c.api.Deployments().List(q)
	})
	ended := []string{api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}
	// A proxy may have dropped the filter, and a probe must never reach a deployment that is under way.
	if len(deployments) == 0 || !slices.Contains(ended, deployments[0].Status) {
		return ""
	}
	return deployments[0].ID
}
