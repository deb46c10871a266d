package deploy

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// formerJobsToPurge returns the jobs that the name has pruned or stopped earlier, if the run purges the name as a whole.
// jobs is what the run acts on anyway, and taken is what it lets go of.
func (l *ledger) formerJobsToPurge(ctx context.Context, e effect, jobs []release.Job, taken []jobspec.Ref) ([]release.Job, error) {
	d := l.deployer
	isOfRun := func(job record.Job) bool {
		return slices.Contains(taken, job.Ref()) || slices.ContainsFunc(jobs, func(j release.Job) bool { return j.Ref == job.Ref() })
	}
	leavesAMember := slices.ContainsFunc(d.record.Latest().Members(), func(job record.Job) bool { return !isOfRun(job) })
	if e != removesJobs || !d.Name.removesRecord() || leavesAMember {
		return nil, nil
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	former := slices.DeleteFunc(d.record.FormerJobs(), isOfRun)
	isOurs := make([]bool, len(former))
	err := l.forEach(len(former), func(i int) (err error) {
		isOurs[i], err = d.isOursToPurge(ctx, former[i])
		return err
	})
	var ours []record.Job
	for i, job := range former {
		if isOurs[i] {
			ours = append(ours, job)
		}
	}
	return d.Name.jobsOf(ours, ours), err
}

// isOursToPurge reports whether something is left of a former job, and nobody has taken it since.
func (d *Deployer) isOursToPurge(ctx context.Context, job record.Job) (bool, error) {
	live, err := d.Cluster.Job(ctx, job.Ref())
	if err != nil {
		return false, err
	}
	isLeft := len(job.Keys) > 0 || job.InDoubt
	if live != nil {
		isOver := *live.Stop || !jobspec.RunsForever(live) && jobspec.HasEnded(live)
		readsOthersValues := slices.ContainsFunc(slices.Collect(maps.Values(secrets.KeysOf(live))), func(key string) bool {
			return !slices.Contains(job.Keys, key)
		})
		isLeft = isOver && (job.InDoubt || *live.CreateIndex == job.CreateIndex && !readsOthersValues)
	}
	if !isLeft {
		return false, nil
	}
	takers, err := d.takenBy(ctx, job.Name)
	return len(takers) == 0, err
}

// stopChildren ends what a preview's periodic or parameterized job has started. Nobody would come back for those.
func stopChildren(ctx context.Context, r *jobRun) error {
	d := r.deployer
	children, err := d.Cluster.ActiveChildren(ctx, r.job.Ref)
	for _, child := range children {
		job := r.job
		job.Ref.ID = *child.ID
		childRun := d.newJobRun(job, job.Result())
		if err := deregister(ctx, childRun, false); err != nil {
			return err
		}
		r.log("stopping its child %s", *child.ID)
		awaitEnd(ctx, childRun, true)
	}
	return err
}

// finishPurge ends the run of a job that has been purged, and removes its config and secrets. was is the job before this run, or nil.
func finishPurge(ctx context.Context, r *jobRun, was *api.Job) error {
	d := r.deployer
	hasValues := r.mayHaveStoredValues(was)
	// The values can go only once the tasks that read them have ended.
	awaitEnd(ctx, r, r.job.Options.Wait || hasValues)
	if !r.result.Status.OK() {
		return nil
	}
	// Once the parent is purged, a token without list-jobs sees no trace of a child that waits for its schedule.
	mayHaveHiddenChildren := was != nil && was.IsPeriodic() && was.IsParameterized() && r.job.Suffix == ""
	r.hasValuesLeft = hasValues
	if !mayHaveHiddenChildren {
		var err error
		r.hasValuesLeft, err = d.secretsOf(r.job).Purge(ctx)
		// A token needs no right to the variable of a job that has had no values.
		if err != nil && (hasValues || !cluster.Is(err, cluster.Denied)) {
			r.note("The job is purged, but its config and secrets are left. It is safe to run this again.")
			return err
		}
	}
	if r.hasValuesLeft {
		r.note("The config and secrets of its children that still run are kept. Purge again once they have ended.")
	}
	return nil
}

// purged returns the jobs that the run has purged.
func (e ending) purged() (jobs []jobspec.Ref) {
	for _, r := range e.runs {
		if r.purges && r.result.Status.OK() {
			jobs = append(jobs, r.job.Ref)
		}
	}
	return jobs
}

// removePurged deletes what the name keeps of the jobs that the run has purged, or of all its jobs if the record goes too.
func (l *ledger) removePurged(ctx context.Context, purged []jobspec.Ref, isForgotten bool) error {
	if len(purged) == 0 && !isForgotten {
		return nil
	}
	if isOurs, err := l.store.HasLock(ctx); !isOurs {
		return err
	}
	err := l.store.DeleteSpecs(ctx, l.saved, func(job record.Job) bool { return isForgotten || slices.Contains(purged, job.Ref()) })
	if isForgotten {
		err = cmp.Or(err, l.store.ForgetOnceJobs(ctx))
	}
	return err
}

// isGoneForGood reports whether the run has purged its job, and has left nothing of it.
func (r *jobRun) isGoneForGood() bool { return r.purges && r.result.Status.OK() && !r.hasValuesLeft }

// mayHaveStoredValues reports whether anything says that the job has config or secrets. live may be nil.
func (r *jobRun) mayHaveStoredValues(live *api.Job) bool {
	return r.job.ListsValues || len(secrets.KeysOf(live)) > 0 || r.deployer.record.HasHadValues(r.job.Ref)
}
