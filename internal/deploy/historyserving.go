package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// releasesThatServe returns the number of each of a name's releases that has a version which serves. A number may repeat.
// The warnings name the jobs that were changed by hand, and those that could not be read.
func (d *Deployer) releasesThatServe(ctx context.Context) ([]int, result.Findings) {
	jobs := d.record.Latest().LastingMembers()
	numbers, warnings := make([][]int, len(jobs)), make([]result.Findings, len(jobs))
	parallel.Each(len(jobs), d.Readers, func(i int) {
		var byHand drift
		var err error
		switch numbers[i], byHand, err = d.releasesServedBy(ctx, jobs[i]); {
		case err != nil:
			warnings[i] = result.Findings{result.Warnf(result.CodeRecord, "it is not known which release job %q serves. %v", jobs[i].ID, err)}
		case byHand.exists():
			warnings[i] = result.Findings{result.Warnf(result.CodeDrift,
				"job %q was %s by hand, outside %s. To see the change, run status.", jobs[i].ID, byHand.what, d.Name.Store.Title())}
		}
	})
	return slices.Concat(numbers...), slices.Concat(warnings...)
}

// releasesServedBy takes a job's entry in the latest release. It also returns how the live job differs from that.
func (d *Deployer) releasesServedBy(ctx context.Context, job record.Job) (numbers []int, _ drift, _ error) {
	live, err := d.Cluster.Job(ctx, job.Ref())
	if err != nil {
		return nil, drift{}, err
	}
	serving, err := d.versionsThatServe(ctx, job.Ref(), live)
	versions := []*api.Job{live}
	if err == nil && slices.ContainsFunc(serving, func(number uint64) bool { return number != *live.Version }) {
		versions, err = d.Cluster.Versions(ctx, job.Ref())
	}
	if err != nil {
		return nil, drift{}, err
	}
	for _, version := range versions {
		if version == nil || !slices.Contains(serving, *version.Version) {
			continue
		}
		number, err := d.releaseOfVersion(ctx, job.Ref(), version)
		if err != nil {
			return nil, drift{}, err
		}
		numbers = append(numbers, number)
	}
	byHand, err := d.Name.driftOf(ctx, job, live)
	return numbers, byHand, err
}

// releaseOfVersion returns the number of the release whose spec a version has, however it was scaled or tuned. It is 0 for an edit by hand.
func (d *Deployer) releaseOfVersion(ctx context.Context, ref jobspec.Ref, version *api.Job) (int, error) {
	written, err := d.planner().ReceiptOf(ctx, ref, version)
	if err != nil {
		return 0, err
	}
	if written.WasWrittenFor(version) {
		if number := d.record.ReleaseWith(ref, written.Digest); number > 0 {
			return number, nil
		}
	}
	for _, release := range slices.Backward(d.record.Releases) {
		entry, _ := release.Job(ref)
		if isLater := entry.ModifyIndex > *version.JobModifyIndex; isLater || entry.InDoubt || !entry.HasSpec() {
			continue
		}
		if byHand, err := d.Name.driftOf(ctx, entry, version); err != nil || !byHand.exists() {
			return d.record.ReleaseWith(ref, entry.SpecID()), err
		}
	}
	return 0, nil
}

// versionsThatServe has the version of each allocation that runs and is not known to be unhealthy.
// Of a job that is meant to have no allocations, the live version serves until it is stopped. live may be nil.
func (d *Deployer) versionsThatServe(ctx context.Context, ref jobspec.Ref, live *api.Job) (versions []uint64, _ error) {
	switch {
	case live == nil, *live.Stop:
		return nil, nil
	case jobspec.IsParent(live):
		return []uint64{*live.Version}, nil
	case jobspec.IsScaledToZero(live):
		past, err := d.planner().HistoryOf(ctx, ref)
		if err != nil || past.PausedGroup() != "" {
			return nil, err
		}
		return []uint64{*live.Version}, nil
	}
	allocs, _, err := d.Cluster.Allocs(ctx, ref)
	for _, a := range allocs {
		if verdict.IsRunning(a) && !verdict.Marked(a, false) {
			versions = append(versions, a.JobVersion)
		}
	}
	return versions, err
}
