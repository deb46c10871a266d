package deploy

import (
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/volume"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// purpose says what a release is planned for.
type purpose int

const (
	toShow purpose = iota
	toDeploy
)

// releasePlan is what a deploy would do with each job and volume of a release.
type releasePlan struct {
	rollouts []*rollout
	volumes  []volume.Plan
	holders  holders
	// onJobEnd, if set, is called as soon as a job's rollout has ended.
	onJobEnd func(*jobRun)
}

func (p *releasePlan) runs() []*jobRun {
	runs := make([]*jobRun, len(p.rollouts))
	for i, o := range p.rollouts {
		runs[i] = o.run
	}
	return runs
}

func (p *releasePlan) hasSucceeded(job jobspec.Ref) bool {
	return slices.ContainsFunc(p.rollouts, func(o *rollout) bool { return o.run.job.Ref == job && o.run.result.Status.OK() })
}

// planRelease writes nothing. It returns the run's result in place of a plan if the run cannot go on.
func (d *Deployer) planRelease(ctx context.Context, r CheckedRelease, purpose purpose) (*releasePlan, *result.Result) {
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	jobPlanner := planner{deployer: d, purpose: purpose}
	volumes, findings := jobPlanner.planVolumes(ctx, r.Volumes)
	jobPlanner.volumes = volumes
	placed, placementFindings := jobPlanner.place(ctx, r.loadedJobs())
	findings = append(findings, placementFindings...)

	planned := &releasePlan{volumes: volumes}
	for i, job := range r.Jobs {
		started := job.Result()
		started.Targets = placed[i].targets
		planned.rollouts = append(planned.rollouts, &rollout{run: d.newJobRun(placed[i].Job, started), planner: jobPlanner})
	}
	// forEachJob returns the errors of step as findings.
	forEachJob := func(step func(o *rollout) error) result.Findings {
		errs := make([]error, len(planned.rollouts))
		parallel.Each(len(errs), d.Readers, func(i int) { errs[i] = step(planned.rollouts[i]) })
		return findingsOf(r.loadedJobs(), errs)
	}
	if !placementFindings.Refused() {
		findings = append(findings, forEachJob(func(o *rollout) (err error) {
			o.plan, err = jobPlanner.plan(ctx, o.run.job)
			return err
		})...)
	}
	for _, o := range planned.rollouts {
		if o.plan == nil {
			continue
		}
		heldPorts := d.checkHeldPorts(ctx, o.plan, r)
		// Where an orphan is in the way, the advice to add a node would mislead.
		misleads := func(f result.Finding) bool { return f.Code == result.CodeUnplaceable && heldPorts.Refused() }
		findings = slices.Concat(findings, slices.DeleteFunc(slices.Clone(o.plan.findings), misleads), heldPorts)
	}
	if !findings.Refused() {
		findings = slices.Concat(findings, jointChecks{d}.checkAll(ctx, planned), jobPlanner.checkAllImages(ctx, planned, r.Jobs))
		var takeovers result.Findings
		planned.holders, takeovers = d.checkTakeovers(ctx, planned.jobsToTake(d))
		if purpose == toShow {
			// A token for plans may have no right to variables. The plan has then said what it cannot know.
			takeovers = slices.DeleteFunc(takeovers, func(f result.Finding) bool { return f.Code == result.CodeAccessDenied })
		}
		findings = append(findings, takeovers...)
	}
	if purpose == toDeploy && !findings.Refused() {
		findings = append(findings, forEachJob(func(o *rollout) error {
			return d.secretsOf(o.run.job).CheckAccess(ctx, o.plan.values)
		})...)
		rehearsals := make([]result.Findings, len(r.Jobs))
		parallel.Each(len(r.Jobs), d.Readers, func(i int) { rehearsals[i] = rehearseChecks(ctx, d.Verifier, r.Jobs[i].Job) })
		findings = append(findings, slices.Concat(rehearsals...)...)
		findings = append(findings, forEachJob(func(o *rollout) error { return jobPlanner.checkRegister(ctx, o.plan, len(r.Jobs) > 1) })...)
		findings = append(findings, d.checkLaterWrites(ctx, planned.laterWrites())...)
	}

	for _, warning := range findings.Only(result.Warning) {
		d.Observer.Warn(warning)
	}
	if findings.Refused() {
		return nil, new(refuse(ctx, planned.runs(), findings))
	}
	return planned, nil
}

func (pl planner) planVolumes(ctx context.Context, volumes []volume.Volume) ([]volume.Plan, result.Findings) {
	plans := make([]volume.Plan, len(volumes))
	findings := make([]result.Findings, len(volumes))
	parallel.Each(len(volumes), pl.deployer.Readers, func(i int) { plans[i], findings[i] = volumes[i].Plan(ctx, pl.deployer.Cluster) })
	return plans, slices.Concat(findings...)
}
