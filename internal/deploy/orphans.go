package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/record"
	"github.com/nomaddeploy/nomad-deploy/internal/release"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// orphans is what becomes of the jobs that the record has, and the run lacks.
type orphans struct {
	// running has those that are ours to stop.
	running []record.Job
	// gone has those that have ended, or that another name or person has taken. The record lets go of them.
	gone []jobspec.Ref
}

// findOrphans looks at the jobs that are marked as orphans, and warns of those that it will leave running.
func (d *Deployer) findOrphans(ctx context.Context, jobs []record.Job) (found orphans, _ error) {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j record.Job) bool { return !j.Orphan })
	isOurs, errs := make([]bool, len(jobs)), make([]error, len(jobs))
	parallel.Each(len(jobs), d.Readers, func(i int) { isOurs[i], errs[i] = d.isOursToStop(ctx, jobs[i]) })
	for i, job := range jobs {
		if !isOurs[i] {
			found.gone = append(found.gone, job.Ref())
			continue
		}
		found.running = append(found.running, job)
		if !d.Name.Prune {
			d.Observer.Warn(result.Warnf(result.CodeOrphan, "job %q is no longer a part of the release, and still runs. To stop it, set prune.", job.ID))
		}
	}
	return found, cmp.Or(errs...)
}

func (d *Deployer) isOursToStop(ctx context.Context, job record.Job) (bool, error) {
	live, err := d.Cluster.Job(ctx, job.Ref())
	if err != nil || live == nil || *live.Stop || job.RunsToAnEnd && jobspec.Value(live.Status) == "dead" {
		return false, err
	}
	owners, err := d.Name.Store.OtherOwners(ctx, job.Name)
	if err != nil {
		return false, err
	}
	found, err := d.driftOf(ctx, job, live)
	why := ""
	switch isAnother := job.CreateIndex != 0 && job.CreateIndex != *live.CreateIndex && !job.InDoubt; {
	case len(owners) > 0:
		why = "the record " + result.Some(owners) + " has it too"
	case isAnother, found.exists(), jobspec.Value(live.ParentID) != "":
		why = "someone else has changed it since"
	default:
		return true, err
	}
	d.Observer.Warn(result.Warnf(result.CodeOrphan,
		"job %q is no longer a part of the release. It is left running and is forgotten, as %s. If it should go, stop it by its job-id.", job.ID, why))
	return false, err
}

// prune stops the orphans after a release that has passed, and returns res with them, and the jobs that the record lets go of.
func (l *ledger) prune(ctx context.Context, res result.Result, found orphans) (result.Result, []jobspec.Ref) {
	d := l.deployer
	hasPassed := res.Status.OK() && res.Status != result.AwaitingPromotion
	if !d.Name.Prune || len(found.running) == 0 {
		return res, found.gone
	}
	if !hasPassed {
		for _, job := range found.running {
			d.Observer.Warn(result.Warnf(result.CodeOrphan, "job %q was not pruned, as the release has not passed.", job.ID))
		}
		return res, found.gone
	}
	removed, pruned := found.gone, make([]result.Job, len(found.running))
	jobs := d.jobsOf(found.running)
	parallel.InOrder(d.Parallel, release.NeededBy(jobs), func(i int) { pruned[i] = d.pruneJob(ctx, jobs[i], found.running[i]) })
	for i, job := range pruned {
		if job.Status.OK() {
			removed = append(removed, jobs[i].Ref)
		}
	}
	// The outputs about one job describe the last, which must be one of the release.
	res.Jobs = slices.Concat(pruned, res.Jobs)
	return res.Settled(d.Cluster.Wrote()), removed
}

func (d *Deployer) pruneJob(ctx context.Context, job release.Job, recorded record.Job) result.Job {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	r := d.newJobRun(job, job.Result())
	r.finish(func() error {
		// The rollouts may have taken long, and another name may have taken the job meanwhile.
		isOurs, err := d.isOursToStop(ctx, recorded)
		if err != nil || !isOurs {
			r.end(result.Done, "", "It is left as it is.")
			return err
		}
		r.log("pruning, as the release no longer has it")
		r.result.Pruned = true
		if err := deregister(ctx, r, false); err != nil {
			return err
		}
		awaitEnd(ctx, r)
		return nil
	})
	return r.result
}

// jobsOf turns a record's jobs into those of a run, which have no files. It keeps their needs among each other.
func (d *Deployer) jobsOf(recorded []record.Job) []release.Job {
	isAmong := map[record.Name]bool{}
	for _, job := range recorded {
		isAmong[job.Name] = true
	}
	jobs := make([]release.Job, len(recorded))
	for i, job := range recorded {
		jobs[i] = release.Job{Ref: job.Ref(), Options: d.Name.Options, Suffix: d.Name.Suffix}
		for _, need := range job.Needs {
			if isAmong[need] {
				jobs[i].Needs = append(jobs[i].Needs, need.Ref())
			}
		}
	}
	return jobs
}
