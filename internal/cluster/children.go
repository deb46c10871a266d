package cluster

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// JobOfAlloc returns the version of the job that an allocation runs, also if Nomad retains it nowhere else.
func (c *Client) JobOfAlloc(ctx context.Context, ref Ref, allocID string) (*api.Job, error) {
	alloc, err := get(ctx, c, reading(ref, "an allocation of job"), c.api.Allocations().Info, allocID)
	return jobspec.Value(alloc).Job, unless(err, NotFound)
}

// ActiveChildren returns the dispatched and periodic children of a job that have not ended. The job may have been purged.
func (c *Client) ActiveChildren(ctx context.Context, ref Ref) ([]*api.Job, error) {
	ids, err := c.listChildren(ctx, ref)
	if Is(err, Denied) {
		ids, err = c.childrenAtWork(ctx, ref)
	}
	if err != nil {
		return nil, err
	}
	children := make([]*api.Job, len(ids))
	err = parallel.FirstError(len(ids), DefaultParallel, func(i int) (err error) {
		children[i], err = c.Job(ctx, Ref{ID: ids[i], Namespace: ref.Namespace, Region: ref.Region})
		return err
	})
	return slices.DeleteFunc(children, func(child *api.Job) bool { return child == nil }), err
}

func (c *Client) listChildren(ctx context.Context, ref Ref) (ids []string, _ error) {
	stubs, _, err := read(ctx, c, reading(ref, "the children of job"), func(q *api.QueryOptions) ([]*api.JobListStub, *api.QueryMeta, error) {
		q.Prefix, q.Filter = ref.ID+"/", `Status != "dead" and ParentID != ""`
		return c.api.Jobs().List(q)
	})
	for _, stub := range stubs {
		ids = append(ids, stub.ID)
	}
	return ids, err
}

// childrenAtWork finds children without list-jobs, by their allocations and evaluations. It
// refuses if the job's summary counts more, as it does for a child that waits for its own schedule.
func (c *Client) childrenAtWork(ctx context.Context, ref Ref) ([]string, error) {
	op := reading(ref, "the children of job")
	ofChild := "JobID matches " + strconv.Quote("^"+regexp.QuoteMeta(ref.ID)+"/(dispatch|periodic)-")
	// A child goes from an evaluation to an allocation, and after a failure back again.
	found := map[string]bool{}
	readEvals := func() error {
		evals, _, err := read(ctx, c, op, func(q *api.QueryOptions) ([]*api.Evaluation, *api.QueryMeta, error) {
			q.Filter = ofChild + ` and (Status == "pending" or Status == "blocked")`
			return c.api.Evaluations().List(q)
		})
		for _, eval := range evals {
			found[eval.JobID] = true
		}
		return err
	}
	readAllocs := func() error {
		allocs, _, err := read(ctx, c, op, func(q *api.QueryOptions) ([]*api.AllocationListStub, *api.QueryMeta, error) {
			q.Filter = ofChild + ` and ClientStatus != "complete" and ClientStatus != "failed" and ClientStatus != "lost"`
			return c.api.Allocations().List(q)
		})
		for _, alloc := range allocs {
			found[alloc.JobID] = true
		}
		return err
	}
	for _, readList := range []func() error{readEvals, readAllocs, readEvals} {
		if err := readList(); err != nil {
			return nil, err
		}
	}
	summary, err := get(ctx, c, op, c.api.Jobs().Summary, ref.ID)
	counted := jobspec.Value(jobspec.Value(summary).Children)
	if int(counted.Pending+counted.Running) > len(found) {
		return nil, result.Refusef(result.CodeAccessDenied,
			"Nomad counts more children of job %q than the token can find. Give it list-jobs.", ref.ID)
	}
	return slices.Sorted(maps.Keys(found)), unless(err, NotFound)
}
