package deploy

import (
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// History lists a name's releases, or those of some jobs. With neither, it lists the names that the token can see in a namespace, which may be "*".
func (d *Deployer) History(ctx context.Context, jobs []release.Job, names jobspec.Ref) result.Result {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	res := result.Result{Schema: result.Schema, Status: result.Done}
	var err error
	switch {
	case len(jobs) > 0:
		res.Releases, err = d.historyOfJobs(ctx, jobs)
	case d.Name != nil:
		res, err = d.withHistoryOfName(ctx, res)
	default:
		res.Names, err = record.Names(ctx, d.Cluster, names)
	}
	if err != nil {
		return notBegun(err)
	}
	return res
}

func (d *Deployer) withHistoryOfName(ctx context.Context, res result.Result) (result.Result, error) {
	d, err := d.withExistingRecord(ctx)
	if err != nil {
		return res, err
	}
	serving, warnings := d.releasesThatServe(ctx)
	d.warn(warnings)
	for _, release := range slices.Backward(d.record.Releases) {
		described := *describeRelease(d.record, release)
		described.IsServing = slices.Contains(serving, release.Number)
		res.Releases = append(res.Releases, described)
	}
	return withRunningRelease(res, d.record), nil
}

func (d *Deployer) historyOfJobs(ctx context.Context, jobs []release.Job) ([]result.Release, error) {
	byJob := make([][]result.Release, len(jobs))
	err := parallel.FirstError(len(jobs), d.Readers, func(i int) error {
		past, err := d.planner().HistoryOf(ctx, jobs[i].Ref)
		if isPurged(err) && len(jobs) > 1 {
			// Nomad forgets a batch job some time after it has finished.
			return nil
		}
		if err != nil {
			return err
		}
		serving, err := d.versionsThatServe(ctx, jobs[i].Ref, past.LiveJob())
		byJob[i] = describeVersions(past)
		for k, of := range past.Releases() {
			isOfRelease := func(version uint64) bool { return of.Version(version) != nil }
			byJob[i][len(byJob[i])-1-k].IsServing = slices.ContainsFunc(serving, isOfRelease)
		}
		return err
	})
	all := slices.Concat(byJob...)
	if err == nil && len(all) == 0 {
		err = result.Refusef(result.CodeNotFound, "Nomad has none of these jobs, so they have no history. Check the namespace and id-suffix.")
	}
	slices.SortStableFunc(all, func(a, b result.Release) int { return b.Time.Compare(a.Time) })
	return all, err
}

// describeVersions returns a job's releases, newest first, by what its receipts say.
func describeVersions(past rollback.History) (releases []result.Release) {
	for _, of := range slices.Backward(past.Releases()) {
		first, version := of.Versions[0], of.Job()
		job := result.ReleasedJob{ID: *version.ID, Namespace: *version.Namespace, Version: *version.Version, Images: imagesOf(version, nil), Changed: true}
		described := result.Release{Number: of.Number, Status: statusOfVersions(past, of), Time: submitTimeOf(first.Job), Commit: of.Commit}
		if first.HasOwnReceipt() {
			described.Actor, job.Changes = first.Receipt.Actor, first.Receipt.Changes
		}
		switch of.Kind {
		case rollback.Edited:
			job.Changes = []result.Change{result.ChangeByHand}
		case rollback.WayBack:
			job.Changes = []result.Change{result.ChangeReverted}
		case rollback.Deployed:
		}
		if of.IsStopped {
			job.Changes = append(slices.Clone(job.Changes), result.ChangeStopped)
		}
		described.Jobs = []result.ReleasedJob{job}
		releases = append(releases, described)
	}
	return releases
}

// statusOfVersions says no more than the versions show: not how a batch job has ended, nor why a release has not passed.
func statusOfVersions(past rollback.History, of *rollback.Release) result.Status {
	switch {
	case !jobspec.RunsForever(past.LiveJob()):
		return result.Registered
	case of.IsGood && !of.MayHaveFailedChecks:
		return result.Healthy
	case of.HasFailed:
		return result.Failed
	}
	return result.Unknown
}

// withRunningRelease is for the result of a run that has made no release.
func withRunningRelease(res result.Result, r record.Record) result.Result {
	res.Release, res.InService = describeRelease(r, r.Running()), describeRelease(r, r.InService())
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
	if isReplaced := i < len(r.Releases)-1; isReplaced && release.Status == result.AwaitingPromotion {
		described.Status = result.Superseded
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
		wasTried := job.Reason != "" && job.ModifyIndex != was.ModifyIndex
		if job.Spec != was.Spec || wasTried {
			described.Jobs[len(described.Jobs)-1].Changes = job.Changes
		}
	}
	for _, was := range previous.Members() {
		if job, stays := release.Job(was.Ref()); !stays || job.Orphan {
			described.Removed = append(described.Removed, was.ID)
		}
	}
	return described
}
