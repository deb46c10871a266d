package deploy

import (
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/record"
	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// namedPlanner compares the record with the files and the cluster, mostly for a plan. It writes nothing.
type namedPlanner struct{ deployer *Deployer }

// show is Plan with what the record adds. It takes no lock.
func (n namedPlanner) show(ctx context.Context, r CheckedRelease) result.Result {
	d, err := n.deployer.withRecord(ctx)
	n.deployer = d
	if cluster.Is(err, cluster.Denied) {
		d.Observer.Warn(result.Warnf(result.CodeRecord, "%v So the plan knows nothing of drift, orphans, once jobs and edits to resources.", err))
	} else if err != nil {
		return notBegun(err)
	}
	rest, haveRun := n.withoutWhatHasRun(r, result.Planned)
	planned, refused := d.planRelease(ctx, rest, toShow)
	if refused != nil {
		return *refused
	}
	n.warnOfDrift(ctx, planned)
	found, err := pruner{deployer: d}.findOrphans(ctx, n.intendedJobs(r.loadedJobs(), planned))
	if err != nil {
		return notBegun(err)
	}
	res := planned.show(ctx, d)
	res.Jobs = slices.Concat(haveRun, res.Jobs)
	for _, job := range found.running {
		if d.Name.Prune {
			res.Jobs = slices.Insert(res.Jobs, 0, result.Job{
				ID: job.ID, Namespace: job.Namespace, Version: &job.Version, Status: result.Planned, Changed: true, Pruned: true,
				Message: "A deploy would stop it, as the release no longer has it.",
			})
		}
	}
	res.Release = describeRelease(d.record, d.record.Running())
	return res.Settled(false)
}

// intendedJobs returns the release that a deploy begins: the latest one, with what the files say now.
func (n namedPlanner) intendedJobs(files []release.Job, planned *releasePlan) []record.Job {
	willWrite := map[jobspec.Ref]bool{}
	for _, o := range planned.rollouts {
		willWrite[o.plan.job.Ref] = !o.plan.unchanged
	}
	latest := n.deployer.record.Latest()
	isPartial := n.deployer.Name.JobID != ""
	jobs := slices.Clone(latest.Jobs)
	indexOf := map[jobspec.Ref]int{}
	for i := range jobs {
		indexOf[jobs[i].Ref()] = i
		jobs[i].Orphan = jobs[i].Orphan || !isPartial
		if wasTakenBack := !latest.IsGood() && jobs[i].Passed; isPartial && wasTakenBack {
			// The reason is about a version that is gone.
			jobs[i].Reason = ""
		}
	}
	for _, file := range files {
		i, isKnown := indexOf[file.Ref]
		if !isKnown {
			i, jobs = len(jobs), append(jobs, record.Job{Name: record.NameOf(file.Ref)})
		}
		job := &jobs[i]
		// A job that has failed may be taken back, though its file is unchanged.
		mayBeTakenBack := file.Options.Rollback && !job.Passed && job.Reason != "" && !job.RunsToAnEnd
		job.Orphan, job.InDoubt = false, job.InDoubt || willWrite[file.Ref] || mayBeTakenBack
		if hasFile := file.Spec.File != ""; hasFile {
			job.Said, job.OwnsResources = record.SaidBy(file.Spec.Job), !file.Options.PreserveResources
		}
		if !isPartial {
			job.Needs = nil
			for _, need := range file.Needs {
				job.Needs = append(job.Needs, record.NameOf(need))
			}
		}
	}
	return jobs
}

// deploy is Deploy with what the record adds.
func (l *ledger) deploy(ctx context.Context, r CheckedRelease) result.Result {
	d := l.deployer
	rest, haveRun := namedPlanner{d}.withoutWhatHasRun(r, result.Completed)
	planned, refused := d.planRelease(ctx, rest, toDeploy)
	if refused != nil {
		return *refused
	}
	// A script's placement changes a run's job, and the fingerprint is that of the file.
	files := r.loadedJobs()
	planned.onJobEnd = func(run *jobRun) {
		if run.job.Once && run.result.Status == result.Completed {
			l.noteRun(ctx, files[slices.IndexFunc(files, func(file release.Job) bool { return file.Ref == run.job.Ref })])
		}
	}
	if !planned.repeatsChecksOf(d.record.Latest()) {
		if err := l.noteOutsidePromotion(ctx); err != nil {
			return notBegun(err)
		}
	}
	intended, err := l.withSkippedOnceJobsPassed(ctx, namedPlanner{d}.intendedJobs(files, planned), files, rest.loadedJobs())
	if err != nil {
		return notBegun(err)
	}
	return l.apply(ctx, rest, planned, intended, func() []result.Job { return haveRun })
}

// apply writes a planned release between the two saves of its record.
// untouched is called after the rollouts, and returns the results of the jobs that need no write.
func (l *ledger) apply(ctx context.Context, r CheckedRelease, planned *releasePlan, intended []record.Job, untouched func() []result.Job) result.Result {
	d := l.deployer
	namedPlanner{d}.warnOfDrift(ctx, planned)
	var found orphans
	var err error
	if d.Name.JobID == "" {
		found, err = l.pruner().findOrphans(ctx, intended)
	}
	isNewOrChanges := slices.ContainsFunc(intended, func(j record.Job) bool {
		isNew, mayChange := !j.HasSpec(), j.InDoubt
		return !j.Orphan && (isNew || mayChange)
	})
	// Were the run killed after pruning a job that the record has as a member, that would pass for drift.
	prunesAMember := d.Name.Prune && slices.ContainsFunc(found.running, func(j record.Job) bool {
		recorded, _ := d.record.Latest().Job(j.Ref())
		return !recorded.Orphan
	})
	if err == nil && (isNewOrChanges || prunesAMember) {
		err = l.begin(ctx, intended)
	}
	if err != nil {
		return notBegun(err)
	}
	res := d.applyRelease(ctx, r, planned)
	res.Jobs = slices.Concat(untouched(), res.Jobs)
	res, removed := l.pruner().prune(ctx, res.Settled(d.Cluster.Wrote()), found, planned.runs())
	return l.end(ctx, res, ending{jobs: intended, runs: planned.runs(), removed: removed, effect: makesRelease})
}

// perform is Deployer.perform with what the record adds. With no jobs, it takes the record's.
func (l *ledger) perform(ctx context.Context, jobs []release.Job, a action) result.Result {
	d := l.deployer
	if a.effect != finishesRelease {
		if err := l.noteOutsidePromotion(ctx); err != nil {
			return notBegun(err)
		}
	}
	recorded := slices.Clone(d.record.Latest().Jobs)
	var taken []jobspec.Ref
	if len(jobs) == 0 {
		var refused *result.Result
		if jobs, taken, refused = l.recordsJobs(ctx, a.effect); refused != nil {
			return *refused
		}
	} else if a.effect == removesJobs && d.Name.JobID == "" {
		dropped, gone, err := l.orphansToStop(ctx, jobs)
		if err != nil {
			return notBegun(err)
		}
		jobs, taken = slices.Concat(dropped, jobs), gone
	}
	if len(jobs) == 0 {
		// A stop must be safe to run twice.
		d.Observer.Warn(result.Warnf(result.CodeNotFound, "the record %s has no job, so there was none to stop.", l.store.Where()))
		e := ending{jobs: recorded, removed: taken, effect: a.effect, forgets: d.Name.removesRecord()}
		return l.end(ctx, result.Result{Schema: result.Schema, Status: result.Done}, e)
	}
	l.revertsOneJob = a.effect == makesRelease
	prepared, refused := d.prepareAll(ctx, jobs, a)
	if refused != nil {
		return *refused
	}
	if len(recorded) == 0 {
		return d.actOnAll(ctx, prepared)
	}

	var found orphans
	var err error
	if d.Name.Prune && a.effect == finishesRelease {
		found, err = l.pruner().findOrphans(ctx, recorded)
	}
	if err == nil && a.effect != finishesRelease {
		for i, job := range recorded {
			recorded[i].InDoubt = job.InDoubt || slices.ContainsFunc(jobs, func(j release.Job) bool { return j.Ref == job.Ref() })
		}
		err = l.begin(ctx, recorded)
	}
	if err != nil {
		return notBegun(err)
	}
	res, removed := l.pruner().prune(ctx, d.actOnAll(ctx, prepared), found, prepared.runs)
	e := ending{jobs: recorded, runs: prepared.runs, removed: slices.Concat(removed, taken), effect: a.effect}
	for _, r := range prepared.runs {
		if a.effect == removesJobs && r.result.Status.OK() {
			e.removed, e.forgets = append(e.removed, r.job.Ref), r.purges
		}
	}
	return l.end(ctx, res, e)
}

// recordsJobs returns the jobs of a run that was given only a name, and those that another name has taken.
// It returns the run's result if the run cannot go on.
func (l *ledger) recordsJobs(ctx context.Context, e effect) (_ []release.Job, taken []jobspec.Ref, refused *result.Result) {
	d, latest := l.deployer, l.deployer.record.Latest()
	stops, picked := e == removesJobs, latest.Members()
	if stops {
		picked = latest.Jobs
	}
	// A purge has removed the record if it is being run again.
	mayBeRunAgain := stops && (latest.Number > 0 || d.Name.removesRecord())
	picked, taken, err := l.splitByOwner(ctx, picked)
	switch unclear := d.Name.Options.Verify.WithoutAJob(); {
	case err != nil:
		return nil, nil, new(notBegun(err))
	case len(picked) == 0 && !mayBeRunAgain:
		return nil, nil, new(notBegun(d.Name.noRecord()))
	case len(picked) > 1 && unclear.Refused():
		return nil, nil, new(result.Refusal(unclear))
	}
	jobs := d.Name.jobsOf(latest.Jobs, picked)
	for _, check := range d.Name.Options.Verify.Checks {
		if !slices.ContainsFunc(jobs, func(job release.Job) bool { return slices.Contains(job.Options.Verify.Checks, check) }) {
			return nil, nil, new(notBegun(result.Refusef(result.CodeVerify, "the check %q is for the job %q, which the release does not have.", check.Text, check.Job)))
		}
	}
	return jobs, taken, nil
}
