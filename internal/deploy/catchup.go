package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Between two runs of a name, a rollout may end well with nobody watching, and someone may take a job back.
// A run that may add a release writes both down first, since nothing would look at the earlier one again.

// withLateSuccess returns the record, with the latest release as good if that was left with no verdict and has been rolled
// out since: after a timeout, with wait: false, or after a promotion in Nomad's UI. Nomad has then marked its versions stable.
func (n namedPlanner) withLateSuccess(ctx context.Context) (record.Record, error) {
	d := n.deployer
	latest := d.record.Latest()
	mayHavePassed := latest.Status.OK() || latest.Status.HasNoVerdict()
	if latest.Number == 0 || latest.IsStop() || !mayHavePassed || latest.IsGood() || latest.IsInDoubt() || latest.IsUnfinished {
		return d.record, nil
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	before := record.Record{Releases: d.record.Releases[:len(d.record.Releases)-1]}.Latest()
	for _, job := range latest.Members() {
		// A spec that has passed in an earlier release may be halfway through a new rollout.
		if was, _ := before.Job(job.Ref()); job.Passed && (job.RunsToAnEnd || job.ModifyIndex == was.ModifyIndex) {
			continue
		}
		hasPassed, err := n.hasPassedSince(ctx, job, latest.Status)
		if cluster.Is(err, cluster.Denied) || isPurged(err) {
			// The run may be about other jobs alone.
			return d.record, nil
		}
		if err != nil || !hasPassed {
			return d.record, err
		}
	}
	return d.record.PromotedWith(latest.Jobs), nil
}

// hasPassedSince takes the status with which the job's run has ended.
func (n namedPlanner) hasPassedSince(ctx context.Context, job record.Job, ended result.Status) (bool, error) {
	d := n.deployer
	if job.RunsToAnEnd {
		live, err := d.Cluster.Job(ctx, job.Ref())
		if err != nil || jobspec.ModifyIndexOf(live) != job.ModifyIndex {
			return false, err
		}
		subject := watch.Subject{Ref: job.Ref(), Version: live, Existing: true}
		outcome, err := watch.New(d.Cluster, d.Observer, subject, watch.RulesOf(d.Name.Options)).Look(ctx)
		return outcome.Status == result.Completed, err
	}
	past, err := d.planner().HistoryOf(ctx, job.Ref())
	if err != nil || *past.LiveJob().CreateIndex != job.CreateIndex {
		return false, err
	}
	_, of, err := past.Named(job.Version)
	isMarkedGood := err == nil && of.IsGood && uint64(of.Number) >= job.Version
	// Nomad's mark says nothing of the probes and queries that an interrupted run had yet to make.
	return isMarkedGood && (ended.OK() || !jobspec.Value(of.Receipt).HasChecks), nil
}

// noteKilledSuccess completes the release of a killed run, if all that it meant to register has landed and passed.
// It is for a deploy that changes a job. One that changes none finishes that release by itself.
func (l *ledger) noteKilledSuccess(ctx context.Context, planned *releasePlan) error {
	d, latest := l.deployer, l.deployer.record.Latest()
	changesAJob := slices.ContainsFunc(planned.rollouts, func(o *rollout) bool { return !o.plan.Unchanged })
	if latest.Status != result.Started || !changesAJob {
		return nil
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	jobs, landed := slices.Clone(latest.Jobs), map[int]*api.Job{}
	for i, job := range jobs {
		if job.Orphan || job.Passed && !job.InDoubt {
			continue
		}
		past, err := d.planner().HistoryOf(ctx, job.Ref())
		if err != nil || job.Intent == "" || !past.HasDeployed(job.Intent) {
			return nil //nolint:nilerr // The release then stays unknown, and is no target.
		}
		landed[i] = past.LiveRelease().Versions[0].Job
		job.CreateIndex, job.Version, job.ModifyIndex = *landed[i].CreateIndex, *landed[i].Version, *landed[i].JobModifyIndex
		job.RunsToAnEnd = jobspec.RunsToAnEnd(landed[i])
		if hasPassed, err := (namedPlanner{d}).hasPassedSince(ctx, job, latest.Status); err != nil || !hasPassed {
			return err
		}
	}
	for i, version := range landed {
		job := jobs[i]
		job.Spec, job.Digest, job.Intent, job.InDoubt, job.Reason = record.Blob{}, job.Intent, "", false, ""
		var err error
		if jobs[i], err = l.recordVersion(ctx, job, version, nil); err != nil {
			return err
		}
	}
	if len(landed) > 0 {
		d.record = d.record.PromotedWith(jobs)
	}
	return nil
}

// catchUp marks the latest release as good if it has rolled out since. It is not for a run that makes that release's checks, which may yet fail.
func (l *ledger) catchUp(ctx context.Context) (err error) {
	l.deployer.record, err = namedPlanner{l.deployer}.withLateSuccess(ctx)
	return err
}

// noteOutsideWayBack notes the releases that someone has left, if the live job is a return to an earlier one.
func (l *ledger) noteOutsideWayBack(ctx context.Context, ref jobspec.Ref, live *api.Job) {
	if entry, isWayBack := l.deployer.revertedTo(ctx, ref, live); isWayBack {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.left = append(l.left, l.deployer.record.ReleasesSince(entry)...)
	}
}

// noteOutsideWaysBack is noteOutsideWayBack for the jobs of a deploy.
func (l *ledger) noteOutsideWaysBack(ctx context.Context, planned *releasePlan) {
	ctx, cancel := l.deployer.withDeadline(ctx)
	defer cancel()
	parallel.Each(len(planned.rollouts), l.deployer.Readers, func(i int) {
		l.noteOutsideWayBack(ctx, planned.rollouts[i].plan.Job.Ref, planned.rollouts[i].plan.Live)
	})
	l.deployer.record = l.deployer.record.WithLeft(l.left)
}

// outsideChanges has the name's jobs that someone has edited or taken back from outside, and those that someone has stopped.
type outsideChanges struct{ edited, stopped []jobspec.Ref }

// changesFromOutside looks at the jobs that only lists, or at all if it lists none.
func (l *ledger) changesFromOutside(ctx context.Context, only []jobspec.Ref) (changes outsideChanges, _ error) {
	d := l.deployer
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	jobs := slices.DeleteFunc(d.record.Latest().LastingMembers(), func(job record.Job) bool {
		return len(only) > 0 && !slices.Contains(only, job.Ref())
	})
	isEdited, isStopped := make([]bool, len(jobs)), make([]bool, len(jobs))
	err := l.forEach(len(jobs), func(i int) error {
		live, err := d.Cluster.Job(ctx, jobs[i].Ref())
		if err != nil {
			return err
		}
		found, err := d.Name.driftOf(ctx, jobs[i], live)
		isDown := found.exists() && live != nil && *live.Stop
		if err == nil && isDown {
			// A stop does not make an edit before it any less of one.
			if live, err = d.asIfStarted(ctx, jobs[i].Ref(), live); err != nil {
				return err
			}
			found, err = d.Name.driftOf(ctx, jobs[i], live)
			isDown = found.kept == nil
		}
		if err != nil || found.kept == nil && !isDown {
			return err
		}
		takers, err := d.takenBy(ctx, jobs[i].Name)
		isOurs := len(takers) == 0
		if isEdited[i], isStopped[i] = isOurs && !isDown, isOurs && isDown; isEdited[i] {
			l.noteOutsideWayBack(ctx, jobs[i].Ref(), live)
		}
		return err
	})
	d.record = d.record.WithLeft(l.left)
	for i, job := range jobs {
		switch {
		case isEdited[i]:
			changes.edited = append(changes.edited, job.Ref())
		case isStopped[i]:
			changes.stopped = append(changes.stopped, job.Ref())
		}
	}
	return changes, err
}

// repeatsChecksOf reports whether a deploy will make the checks of a version that has not passed in the latest release.
func (p *releasePlan) repeatsChecksOf(latest record.Release) bool {
	return slices.ContainsFunc(p.rollouts, func(o *rollout) bool {
		recorded, _ := latest.Job(o.plan.Job.Ref)
		return o.plan.Unchanged && !recorded.Passed && len(o.plan.Job.Options.Verify.Checks) > 0
	})
}
