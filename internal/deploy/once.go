package deploy

import (
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/record"
	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

func fingerprintOf(job release.Job) string {
	config := map[string]string{}
	for _, value := range job.Values {
		if !value.Secret {
			config[value.Name] = value.Text
		}
	}
	return record.Fingerprint(job.Spec.Job, config)
}

// withoutWhatHasRun takes the once jobs that have run out of a release, and returns their results.
func (d *Deployer) withoutWhatHasRun(r CheckedRelease, status result.Status) (rest CheckedRelease, haveRun []result.Job) {
	hasRun := map[jobspec.Ref]bool{}
	for _, job := range r.Jobs {
		// force is for every job of a run, so it counts only for a job that was picked.
		isForced := job.Options.Force && d.Name.JobID != ""
		if job.Once && !isForced && slices.Contains(d.record.Ran, fingerprintOf(job.Job)) {
			hasRun[job.Ref] = true
			recorded, _ := d.record.Latest().Job(job.Ref)
			ended := job.Result()
			ended.Status, ended.Version, ended.Message = status, &recorded.Version, "This spec has run before, and once keeps it from running again."
			haveRun = append(haveRun, ended)
		}
	}
	rest.Volumes = r.Volumes
	remaining := release.Without(r.loadedJobs(), func(ref jobspec.Ref) bool { return hasRun[ref] })
	rest.Jobs = slices.DeleteFunc(slices.Clone(r.Jobs), func(job preflight.Job) bool { return hasRun[job.Ref] })
	for i := range rest.Jobs {
		rest.Jobs[i].Job = remaining[i]
	}
	return rest, haveRun
}

// settleOnceJobs marks as passed the jobs that once has kept from running. Their entries may
// be those of a later attempt that has failed, or of a run that was killed before it could say more.
func (l *ledger) settleOnceJobs(ctx context.Context, jobs []record.Job, planned *releasePlan, files []release.Job) error {
	ctx, cancel := l.deployer.withDeadline(ctx)
	defer cancel()
	for _, file := range files {
		isSkipped := file.Once && !slices.ContainsFunc(planned.runs(), func(r *jobRun) bool { return r.job.Ref == file.Ref })
		if !isSkipped {
			continue
		}
		job := &jobs[slices.IndexFunc(jobs, func(j record.Job) bool { return j.Ref() == file.Ref })]
		if job.Passed && !job.InDoubt && job.Reason == "" {
			continue
		}
		live, err := l.deployer.Cluster.Job(ctx, file.Ref)
		if err == nil && live != nil && (job.InDoubt || !job.HasSpec()) {
			job.Version, job.CreateIndex, job.ModifyIndex = *live.Version, *live.CreateIndex, *live.JobModifyIndex
			job.Spec, err = l.store.PutSpec(ctx, live)
		}
		if err != nil {
			return err
		}
		job.Passed, job.RanEarlier, job.RunsToAnEnd = true, true, true
		job.InDoubt, job.Reason = false, ""
	}
	return nil
}

// noteRun records at once that a once job has completed, since the run may be killed while later jobs roll out.
func (l *ledger) noteRun(ctx context.Context, job release.Job) {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	if err := l.save(ctx, func(r record.Record) record.Record { return r.WithRun(fingerprintOf(job)) }); err != nil {
		l.deployer.Observer.Warn(result.Warnf(result.CodeRecord,
			"the record does not know that job %q has run. Deploy again before Nomad forgets the job. %v", job.Ref.ID, err))
	}
}
