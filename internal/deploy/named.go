package deploy

import (
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// namedPlanner compares the record with the files and the cluster, mostly for a plan. It writes nothing.
type namedPlanner struct{ deployer *Deployer }

// show is Plan with what the record adds. It takes no lock.
func (n namedPlanner) show(ctx context.Context, r CheckedRelease) result.Result {
	d, err := n.deployer.withRecord(ctx)
	n.deployer = d
	knowsRecord := err == nil
	if cluster.Is(err, cluster.Denied) {
		d.Observer.Warn(result.Warnf(result.CodeRecord,
			"%v Without the release's history, the plan cannot show changes made by hand, jobs that have left the release, or jobs that once: true would skip.",
			d.Name.withHintAtNamespace(err)))
	} else if err != nil {
		return notBegun(err)
	}
	once, err := d.onceJobsOf(ctx, r)
	if err != nil && !cluster.Is(err, cluster.Denied) {
		return notBegun(err)
	}
	if err != nil && knowsRecord {
		d.Observer.Warn(result.Warnf(result.CodeRecord,
			"%v The plan cannot tell whether a job with once: true has already run, so it may show a job that a deploy would skip.", err))
	}
	planned, _, haveRun, refused := once.plan(ctx, r)
	if refused != nil {
		return *refused
	}
	n.warnOfDrift(ctx, planned)
	found, err := pruner{deployer: d, leftOut: r.LeftOut}.findOrphans(ctx, n.intendedJobs(r.loadedJobs(), planned))
	if err != nil {
		return notBegun(err)
	}
	return n.showWith(ctx, planned, haveRun, found)
}

// showWith is the result of a plan, with the jobs that need no write and those that would be pruned.
func (n namedPlanner) showWith(ctx context.Context, planned *releasePlan, untouched []result.Job, found orphans) result.Result {
	d := n.deployer
	res := planned.show(ctx, d)
	res.Jobs = slices.Concat(untouched, res.Jobs)
	for _, job := range found.running {
		if d.Name.Prune {
			res.Jobs = slices.Insert(res.Jobs, 0, result.Job{
				ID: job.ID, Namespace: job.Namespace, Version: &job.Version, Status: result.Planned, Changed: true, Pruned: true,
				Message: "The job would be stopped, as the release no longer has it.",
			})
		}
	}
	return withRunningRelease(res, d.record).Settled(false)
}

// intendedJobs returns the release that a deploy begins: the latest one, with what the files say now.
func (n namedPlanner) intendedJobs(files []release.Job, planned *releasePlan) []record.Job {
	willWrite, planOf := map[jobspec.Ref]bool{}, map[jobspec.Ref]*plan.Plan{}
	for _, o := range planned.rollouts {
		willWrite[o.plan.Job.Ref], planOf[o.plan.Job.Ref] = !o.plan.Unchanged || o.run.runsAgainFor != "", o.plan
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
		if p := planOf[file.Ref]; job.InDoubt && p != nil {
			job.Intent = p.Digest()
		}
		if hasFile := file.Spec.File != ""; hasFile {
			job.Said, job.OwnsResources = jobspec.SizesOf(file.Spec.Job), !file.Options.PreserveResources
			job.Once = file.Once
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
	files := r.loadedJobs()
	if err := l.checkNamespacesOf(ctx, files); err != nil {
		return notBegun(err)
	}
	once, err := d.onceJobsOf(ctx, r)
	if err != nil {
		return notBegun(err)
	}
	planned, rest, haveRun, refused := once.plan(ctx, r)
	if refused != nil {
		return *refused
	}
	log := onceLog{onceJobs: once, ledger: l}
	if err := log.noteSkipped(ctx); err != nil {
		return notBegun(err)
	}
	planned.onJobStart = func(o *rollout) error { return log.noteStart(ctx, o) }
	planned.onJobEnd = func(run *jobRun) { log.noteEnd(ctx, run) }
	if !planned.repeatsChecksOf(d.record.Latest()) {
		if err := l.catchUp(ctx); err != nil {
			return notBegun(err)
		}
	}
	if err := l.noteKilledSuccess(ctx, planned); err != nil {
		return notBegun(err)
	}
	l.noteOutsideWaysBack(ctx, planned)
	intended, err := l.withSkippedOnceJobsPassed(ctx, namedPlanner{d}.intendedJobs(files, planned), files, rest.loadedJobs())
	if err != nil {
		return notBegun(err)
	}
	return l.apply(ctx, rest, planned, intended, func() []result.Job { return haveRun })
}

// apply writes a planned release between the two saves of its record.
// A dry run only shows it. untouched is called after the rollouts, and returns the results of the jobs that need no write.
func (l *ledger) apply(ctx context.Context, r CheckedRelease, planned *releasePlan, intended []record.Job, untouched func() []result.Job) result.Result {
	d := l.deployer
	namedPlanner{d}.warnOfDrift(ctx, planned)
	var found orphans
	var err error
	if d.Name.JobID == "" {
		found, err = pruner{deployer: d, leftOut: r.LeftOut}.findOrphans(ctx, intended)
	}
	if err == nil && d.IsDryRun {
		return namedPlanner{d}.showWith(ctx, planned, untouched(), found)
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
		err = l.begin(ctx, intended, planned.holders)
	} else if err == nil {
		// The record lists all of these already.
		err = l.claim(ctx, planned.holders)
	}
	if err != nil {
		return notBegun(err)
	}
	res := d.applyRelease(ctx, r, planned)
	res.Jobs = slices.Concat(untouched(), res.Jobs)
	res, removed := l.pruner().prune(ctx, res.Settled(d.Cluster.Wrote()), found, planned.runs())
	return l.end(ctx, res, ending{jobs: intended, runs: planned.runs(), removed: removed, effect: makesRelease})
}
