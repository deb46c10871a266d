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
	mayHavePassed := slices.Contains([]result.Status{result.AwaitingPromotion, result.Registered, result.TimedOut}, latest.Status)
	if !mayHavePassed || latest.IsGood() || latest.IsInDoubt() || latest.IsUnfinished {
		return d.record, nil
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	for _, job := range latest.Members() {
		if job.Passed {
			continue
		}
		hasPassed, err := n.hasPassedSince(ctx, job)
		if cluster.Is(err, cluster.Denied) || isPurged(err) {
			// The run may be about other jobs alone.
			return d.record, nil
		}
		if err != nil || !hasPassed {
			return d.record, err
		}
	}
	return d.record.Promoted(), nil
}

func (n namedPlanner) hasPassedSince(ctx context.Context, job record.Job) (bool, error) {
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
	return err == nil && of.IsGood, nil
}

// catchUp is not for a run that makes the latest release's probes and queries, since those may yet fail.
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

// editedJobs returns the name's jobs that someone has edited or taken back from outside. If only lists any jobs, it looks at those alone.
func (l *ledger) editedJobs(ctx context.Context, only []jobspec.Ref) (edited []jobspec.Ref, _ error) {
	d := l.deployer
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	jobs := slices.DeleteFunc(d.record.Latest().Members(), func(job record.Job) bool {
		return job.RunsToAnEnd || len(only) > 0 && !slices.Contains(only, job.Ref())
	})
	isEdited := make([]bool, len(jobs))
	err := l.forEach(len(jobs), func(i int) error {
		live, err := d.Cluster.Job(ctx, jobs[i].Ref())
		if err != nil {
			return err
		}
		found, err := d.Name.driftOf(ctx, jobs[i], live)
		if err != nil || found.kept == nil {
			return err
		}
		takers, err := d.takenBy(ctx, jobs[i].Name)
		if isEdited[i] = len(takers) == 0; isEdited[i] {
			l.noteOutsideWayBack(ctx, jobs[i].Ref(), live)
		}
		return err
	})
	d.record = d.record.WithLeft(l.left)
	for i, job := range jobs {
		if isEdited[i] {
			edited = append(edited, job.Ref())
		}
	}
	return edited, err
}

// repeatsChecksOf reports whether a deploy will make the checks of a version that has not passed in the latest release.
func (p *releasePlan) repeatsChecksOf(latest record.Release) bool {
	return slices.ContainsFunc(p.rollouts, func(o *rollout) bool {
		recorded, _ := latest.Job(o.plan.Job.Ref)
		return o.plan.Unchanged && !recorded.Passed && len(o.plan.Job.Options.Verify.Checks) > 0
	})
}
