package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// rollbackCheck is what a job's receipts say of the rollback command that has moved it last.
type rollbackCheck struct {
	// rollback is the command's Deploy. It is empty if no rollback that has succeeded is known.
	rollback string
	// undoesRollback is true if the plan would bring back the release that the rollback has left.
	undoesRollback bool
	// returnsCode is true if it would bring back that release's code, or one that someone has left by other means. That is worth a warning.
	returnsCode bool
}

// undoesRollbackWith reports whether the run would undo the rollback for this job, and for each other job that it has moved.
func (w rollbackCheck) undoesRollbackWith(all []rollbackCheck) bool {
	isAnyMended := w.rollback != "" && slices.ContainsFunc(all, func(other rollbackCheck) bool { return other.rollback == w.rollback && !other.undoesRollback })
	return w.undoesRollback && !isAnyMended
}

// checkRolledBack refuses a deploy that would bring back, unchanged, every job that a rollback has moved.
func (pl Planner) checkRolledBack(ctx context.Context, plans []*Plan) result.Findings {
	found := make([]rollbackCheck, len(plans))
	isDeployOverALiveJob := func(p *Plan) bool { return p.Live != nil && p.Job.WayBack == nil }
	err := parallel.FirstError(len(plans), pl.Readers, func(i int) (err error) {
		if p := plans[i]; isDeployOverALiveJob(p) && !p.Unchanged {
			found[i], err = pl.checkAgainstRollback(ctx, p)
		}
		return err
	})
	if err == nil && slices.ContainsFunc(found, func(w rollbackCheck) bool { return w.undoesRollback }) {
		// Any other job that the rollback has moved shows that someone has dealt with the release: its file
		// now says what the rollback has brought back, or it has been deployed anew since.
		err = parallel.FirstError(len(plans), pl.Readers, func(i int) error {
			if !isDeployOverALiveJob(plans[i]) || found[i].rollback != "" {
				return nil
			}
			past, err := pl.HistoryOf(ctx, plans[i].Job.Ref)
			found[i].rollback = past.LastRollbackCommand()
			return err
		})
	}
	if err != nil {
		return result.Findings{result.FindingOf(err, result.Place{})}
	}
	var findings result.Findings
	for i, p := range plans {
		if found[i].undoesRollbackWith(found) {
			findings = append(findings, p.Job.Options.Weigh(result.Findings{pl.rolledBackSpec(p)})...)
		} else if found[i].returnsCode {
			findings = append(findings, result.Warnf(result.CodeRolledBackSpec,
				"someone has rolled job %q back, and this run brings back what that rollback removed.", p.Job.Ref.ID).At(p.Job.Place()))
		}
	}
	return findings
}

func (pl Planner) rolledBackSpec(p *Plan) result.Finding {
	finding := result.Errorf(result.CodeRolledBackSpec,
		"someone has rolled job %q back, and this run would bring back the very spec that was rolled back.", p.Job.Ref.ID).
		WithAllowAdvice("Revert or fix the commit that made that spec. " +
			"To deploy the spec anyway, start a run by hand, re-run this run on GitHub, or set allow to rolled-back-spec.").
		At(p.Job.Place())
	if !pl.IsUnattended || pl.IsDryRun {
		return finding.Allowed()
	}
	return finding
}

// checkAgainstRollback takes a plan that would change its job.
func (pl Planner) checkAgainstRollback(ctx context.Context, p *Plan) (rollbackCheck, error) {
	ref := p.Job.Ref
	ofLive, err := pl.ReceiptOf(ctx, ref, p.Live)
	// If a deploy has registered what runs and that has passed, or the job has had no other version, the older receipts have nothing to add.
	isLastDeploy := ofLive.WasWrittenFor(p.Live) && ofLive.RollbackFrom == nil && p.Live.Meta[jobspec.RolloutMarker] == ""
	hasPassed := *p.Live.Stable || !jobspec.RunsForever(p.Live) || jobspec.IsScaledToZero(p.Live)
	if err != nil || isLastDeploy && hasPassed || *p.Live.Version == 0 {
		return rollbackCheck{}, err
	}
	past, err := pl.HistoryOf(ctx, ref)
	if err != nil {
		return rollbackCheck{}, err
	}
	back := past.LastWayBack()
	if back == nil {
		return rollbackCheck{}, nil
	}
	var found rollbackCheck
	if left := back.Left(); left != nil {
		found.returnsCode = hasCodeAndConfigOf(p, left.Job()) && !back.RestoresSecrets && !back.HasCodeOf(left.Job())
		found.undoesRollback = found.returnsCode && diff.Same(jobspec.SizesOf(p.unmerged.Job), left.Said())
	}
	if !back.IsRollbackCommand() {
		return rollbackCheck{returnsCode: found.returnsCode}, nil
	}
	found.rollback = past.LastRollbackCommand()
	found.undoesRollback = found.undoesRollback || back.HasLeft(p.Digest())
	found.returnsCode = found.returnsCode || found.undoesRollback
	return found, nil
}

// hasCodeAndConfigOf reports whether a plan's job differs from a stored version in nothing but counts, resources and the values of secrets.
func hasCodeAndConfigOf(p *Plan, version *api.Job) bool {
	job, keys := jobspec.Clone(p.Spec.Job), secrets.KeysOf(p.Spec.Job)
	for _, value := range p.Job.Values {
		if value.Secret {
			keys[value.Name] = secrets.KeysOf(version)[value.Name]
		}
	}
	secrets.Point(job, keys)
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			if old := jobspec.Task(cmp.Or(version.LookupTaskGroup(*group.Name), &api.TaskGroup{}), task.Name); old != nil {
				task.Resources = old.Resources
			}
		}
	}
	return diff.IsRelease(job, version, nil)
}
