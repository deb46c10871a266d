package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/image"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

func (pl planner) checkAllImages(ctx context.Context, planned *releasePlan, jobs []preflight.Job) result.Findings {
	findings := make([]result.Findings, len(jobs))
	parallel.Each(len(jobs), pl.deployer.Readers, func(i int) {
		findings[i] = pl.checkImages(ctx, planned.rollouts[i].plan, jobs[i].Images)
	})
	return slices.Concat(findings...)
}

// checkImages judges what the registries have said, now that it is known which images would newly run.
func (pl planner) checkImages(ctx context.Context, p *jobPlan, uses []image.Use) (findings result.Findings) {
	for _, use := range uses {
		stake := pl.stakeOf(p, use)
		findings = append(findings, use.Findings(stake)...)
		if stake != image.InUse {
			findings = append(findings, pl.checkPlatforms(ctx, p, use, stake)...)
		}
		// Each child of a periodic or parameterized job pulls for itself.
		keepsOldBytes := p.unchanged && !p.job.Options.Force && !jobspec.IsParent(p.live)
		if pl.purpose == toDeploy && keepsOldBytes && use.IsPulledAnew() {
			findings = append(findings, use.Floating())
		}
	}
	return p.job.Options.Weigh(findings)
}

func (pl planner) stakeOf(p *jobPlan, use image.Use) image.Stake {
	switch {
	case !p.pulls(use):
		return image.InUse
	case pl.purpose == toShow:
		return image.Proposed
	}
	return image.AboutToRun
}

// pulls reports whether the deploy would have a client fetch an image, and not use one that the job has there.
func (p *jobPlan) pulls(use image.Use) bool {
	if count := p.spec.Job.LookupTaskGroup(use.Group).Count; count != nil && *count == 0 {
		return false
	}
	if p.live == nil || *p.live.Stop || !hasImage(p.live.LookupTaskGroup(use.Group), use.Registered()) {
		return true
	}
	updates := p.updatesOf(use.Group)
	startsAnew := p.job.Options.Force || !p.unchanged && updates.DestructiveUpdate+updates.Canary > 0
	return startsAnew && use.IsPulledAnew()
}

func hasImage(group *api.TaskGroup, name string) bool {
	return group != nil && slices.ContainsFunc(group.Tasks, func(task *api.Task) bool { return task.Config["image"] == name })
}

// checkPlatforms has Nomad count the nodes that suit the group, and those of them that could
// run the image. So every constraint counts, and the token need not read nodes.
func (pl planner) checkPlatforms(ctx context.Context, p *jobPlan, use image.Use, stake image.Stake) result.Findings {
	builds := use.Builds(ctx)
	if len(builds) == 0 {
		return nil
	}
	suited, err := pl.countNodes(ctx, p, use.Group, nil)
	if err != nil || suited == 0 {
		return nil
	}
	fit, err := pl.countNodes(ctx, p, use.Group, use.Constraints(builds))
	if err != nil || fit >= suited {
		return nil
	}
	return result.Findings{use.Unfit(stake, builds, suited-fit, suited)}
}

// countNodes counts the nodes that a group's constraints allow, with some more.
func (pl planner) countNodes(ctx context.Context, p *jobPlan, group string, more []*api.Constraint) (int, error) {
	failures, err := pl.failuresOf(ctx, p, func(job *api.Job) {
		exhaustEveryNode(job)
		job.LookupTaskGroup(group).Constraints = slices.Concat(job.LookupTaskGroup(group).Constraints, more)
	})
	if jobspec.RunsEverywhere(p.spec.Job) {
		return exhaustedNodes(failures[group]), err
	}
	return jobspec.Value(failures[group]).NodesExhausted, err
}
