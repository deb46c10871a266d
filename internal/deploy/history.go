package deploy

import (
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// History lists a name's releases.
func (d *Deployer) History(ctx context.Context) result.Result {
	d, err := d.withExistingRecord(ctx)
	if err != nil {
		return notBegun(err)
	}
	res := result.Result{Schema: result.Schema, Status: result.Done, Release: describeRelease(d.record, d.record.Running())}
	for _, release := range slices.Backward(d.record.Releases) {
		res.Releases = append(res.Releases, *describeRelease(d.record, release))
	}
	return res
}

// describeRelease returns nil for the zero Release.
func describeRelease(r record.Record, release record.Release) *result.Release {
	i := slices.IndexFunc(r.Releases, func(other record.Release) bool { return other.Number == release.Number })
	if i < 0 {
		return nil
	}
	previous := record.Record{Releases: r.Releases[:i]}.Latest()
	described := &result.Release{
		Number: release.Number, Status: release.Status, Restores: release.Restores,
		Time: release.Time, Actor: release.Actor, Commit: release.Commit, URL: release.URL,
	}
	for _, job := range release.Members() {
		was, _ := previous.Job(job.Ref())
		if release.IsGood() {
			// A job that the release has not touched still has the reason of an earlier one.
			job.Reason = ""
		}
		described.Jobs = append(described.Jobs, result.ReleasedJob{
			ID: job.ID, Namespace: job.Namespace, Version: job.Version, Images: job.Images,
			Changed: job.Spec != was.Spec || job.InDoubt, Reason: job.Reason,
		})
	}
	for _, was := range previous.Members() {
		if job, stays := release.Job(was.Ref()); !stays || job.Orphan {
			described.Removed = append(described.Removed, was.ID)
		}
	}
	return described
}
