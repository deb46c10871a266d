package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// A run that CI starts by itself never undoes a newer decision.

// LaterRunOf returns the receipt of a version that a later run of this run's workflow has deployed, or nil.
func (pl Planner) LaterRunOf(ctx context.Context, ref jobspec.Ref, live *api.Job) (*receipt.Receipt, error) {
	if pl.Run.ID == 0 || live == nil {
		return nil, nil
	}
	ofLive, err := pl.ReceiptOf(ctx, ref, live)
	candidates := []*receipt.Receipt{ofLive}
	// If the workflow's last deploy is what runs, the older versions have nothing to add.
	isLastDeploy := ofLive.WasWrittenFor(live) && ofLive.Run.Workflow == pl.Run.Workflow
	if err == nil && !isLastDeploy && *live.Version > 0 {
		var jobs []*api.Job
		var versions []receipt.Version
		if jobs, err = pl.Cluster.Versions(ctx, ref); err == nil {
			versions, err = pl.withReceipts(ctx, ref, jobs)
		}
		for _, version := range versions {
			candidates = append(candidates, version.Receipt)
		}
	}
	for _, candidate := range candidates {
		if candidate != nil && candidate.Run.IsLaterThan(pl.Run) {
			return candidate, err
		}
	}
	return nil, err
}

// OlderRun is the finding for a run that would undo what a later one has done. subject names what that has deployed.
func (pl Planner) OlderRun(subject string, later receipt.Run, commit string) result.Finding {
	if commit != "" {
		subject += " from commit " + result.ShortCommit(commit)
	}
	finding := result.Errorf(result.CodeOlderRun,
		"run %d of this workflow has deployed or rolled back %s, and is later than this run, %d. This run would overwrite the later run's change.", later.ID, subject, pl.Run.ID).
		WithAllowAdvice("To overwrite it on purpose, start a new run by hand, or set allow to older-run.")
	if pl.IsByHand {
		return finding.Allowed()
	}
	return finding
}

// checkNewerDecisions finds what a change of the job would undo that was decided after this run began, or that its file cannot know of.
func (pl Planner) checkNewerDecisions(ctx context.Context, p *Plan) (findings result.Findings, _ error) {
	if !p.mayUndoADecision() {
		return nil, nil
	}
	later, err := pl.LaterRunOf(ctx, p.Job.Ref, p.Live)
	if later != nil {
		findings = append(findings, pl.OlderRun(fmt.Sprintf("job %q", p.Job.Ref.ID), later.Run, later.Commit).At(p.Job.Place()))
	}
	return p.Job.Options.Weigh(slices.Concat(findings, p.checkKeepsValues(), pl.checkReplacedImages(ctx, p))), err
}

func (p *Plan) mayUndoADecision() bool {
	undoesOwnWork := p.Job.WayBack != nil && p.Job.WayBack.Receipt.IsUndo
	return p.Live != nil && !undoesOwnWork && (!p.Unchanged || p.Job.Options.Force)
}

// checkKeepsValues refuses the bare file of a job that a manifest has given config or secrets.
func (p *Plan) checkKeepsValues() result.Findings {
	names := slices.Sorted(maps.Keys(secrets.KeysOf(p.Live)))
	if len(names) == 0 || p.Spec.File == "" || p.Job.FromManifest {
		return nil
	}
	return result.Findings{result.Errorf(result.CodeOutage,
		"job %q has config or secrets from a manifest: %s. Deployed by its file alone, it would lose them. To keep them, deploy the manifest, with job-id.",
		p.Job.Ref.ID, result.Some(names)).WithAllowAdvice("To drop them, set allow to outage.").At(p.Job.Place())}
}

// checkReplacedImages warns where a file brings back an image that a deploy by job-id has replaced.
func (pl Planner) checkReplacedImages(ctx context.Context, p *Plan) (findings result.Findings) {
	// checkRolledBack reads the same receipt, and reports an error.
	ofLive, _ := pl.ReceiptOf(ctx, p.Job.Ref, p.Live)
	for _, name := range jobspec.Value(ofLive).ReplacedImages {
		isIn := func(job *api.Job) bool {
			return slices.ContainsFunc(job.TaskGroups, func(group *api.TaskGroup) bool { return hasImage(group, name) })
		}
		if p.Spec.File != "" && isIn(p.Spec.Job) && !isIn(p.Live) {
			findings = append(findings, result.Warnf(result.CodeDrift,
				"a deploy by job-id has given job %q another image, and the file brings back %s. To keep that image, put it in the file.",
				p.Job.Ref.ID, name).At(p.Job.Place()))
		}
	}
	return findings
}
