package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// ReceiptOf returns the receipt in a version's stored source, or nil. It may be a copy of another version's.
func (pl Planner) ReceiptOf(ctx context.Context, ref jobspec.Ref, version *api.Job) (*receipt.Receipt, error) {
	if version == nil {
		return nil, nil
	}
	source, err := pl.Cluster.SourceOf(ctx, ref, version)
	return receipt.In(source), err
}

// withReceipts reads what is stored beside each version.
func (pl Planner) withReceipts(ctx context.Context, ref jobspec.Ref, jobs []*api.Job) ([]receipt.Version, error) {
	versions := make([]receipt.Version, len(jobs))
	return versions, parallel.FirstError(len(jobs), len(jobs), func(i int) error {
		source, err := pl.Cluster.SourceOf(ctx, ref, jobs[i])
		versions[i] = receipt.NewVersion(jobs[i], receipt.In(source))
		if versions[i].Receipt == nil {
			versions[i].InSource = jobspec.StoredSizes(source)
		}
		return err
	})
}

// baselineOf finds out what a job's file said at our last deploy. jobs has the retained versions, newest first.
func (pl Planner) baselineOf(ctx context.Context, ref jobspec.Ref, jobs []*api.Job) (receipt.Baseline, error) {
	versions, err := pl.withReceipts(ctx, ref, jobs)
	if err != nil {
		return receipt.Baseline{}, err
	}
	// Nomad may retain one old version beyond a gap, and what the gap held is newer than that.
	unbroken := 1
	for unbroken < len(jobs) && *jobs[unbroken].Version+1 == *jobs[unbroken-1].Version {
		unbroken++
	}
	var dropped *receipt.Receipt
	if !slices.ContainsFunc(versions[:unbroken], func(v receipt.Version) bool { return jobspec.Value(v.Receipt).Version > 0 }) {
		dropped, err = pl.droppedReceipt(ctx, ref, *jobs[unbroken-1].Version)
	}
	return receipt.BaselineOf(versions, dropped), err
}

// LastSaid returns what a job's file said at our last deploy of it, or nil if that is not known.
func (pl Planner) LastSaid(ctx context.Context, ref jobspec.Ref) jobspec.Sizes {
	jobs, err := pl.Cluster.Versions(ctx, ref)
	if err != nil || len(jobs) == 0 {
		return nil
	}
	baseline, err := pl.baselineOf(ctx, ref, jobs)
	if err != nil || baseline.IsInDoubt {
		return nil
	}
	return baseline.Said
}

// droppedReceipt returns the newest receipt of the versions just below oldest, or nil.
// Nomad keeps sources apart from versions, and an edit through its API stores none. So ours outlives many such edits.
func (pl Planner) droppedReceipt(ctx context.Context, ref jobspec.Ref, oldest uint64) (*receipt.Receipt, error) {
	const reach = 32
	receipts := make([]*receipt.Receipt, min(oldest, reach))
	err := parallel.FirstError(len(receipts), cluster.DefaultParallel, func(i int) error {
		version := oldest - 1 - uint64(i)
		source, err := pl.Cluster.Submission(ctx, ref, version)
		if found := receipt.In(source); found != nil && found.Version == version {
			receipts[i] = found
		}
		return err
	})
	return cmp.Or(receipts...), err
}

// HistoryOf reads a job's versions as releases. It refuses a job that does not exist.
func (pl Planner) HistoryOf(ctx context.Context, ref jobspec.Ref) (rollback.History, error) {
	// A deployment that succeeds meanwhile must not be seen without the mark that it leaves.
	deployments, _, err := pl.Cluster.Deployments(ctx, ref)
	if err != nil {
		return rollback.History{}, err
	}
	jobs, err := pl.Cluster.Versions(ctx, ref)
	if err != nil || len(jobs) == 0 {
		return rollback.History{}, cmp.Or(err, cluster.NoSuchJob(ref))
	}
	versions, err := pl.withReceipts(ctx, ref, jobs)
	if err != nil {
		return rollback.History{}, err
	}
	return rollback.HistoryOf(versions, deployments), nil
}
