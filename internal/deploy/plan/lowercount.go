package plan

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// lowering is a group whose count goes down. The zero lowering is one whose count does not.
//
// A failed allocation that waits for its replacement counts toward the total, yet Nomad never picks it
// to be stopped. With two running and one such, a count of 1 stops both that run.
type lowering struct{ count, running, awaitingReplacement int }

func loweringOf(group *api.TaskGroup, now verdict.Snapshot) (l lowering) {
	if !isLowered(group, now.Job) {
		return l
	}
	l.count = *group.Count
	for _, a := range now.Allocs {
		switch {
		case a.TaskGroup != *group.Name:
		case verdict.IsRunning(a):
			l.running++
		case holdsItsSlot(a) && (a.FollowupEvalID != "" || isYetToBeRescheduled(a, now.Job)):
			l.awaitingReplacement++
		}
	}
	return l
}

// isYetToBeRescheduled is for a failed allocation to which the scheduler has given no time for its replacement, as when its deployment failed first.
func isYetToBeRescheduled(a *api.AllocationListStub, live *api.Job) bool {
	return a.RescheduleTracker == nil && verdict.MayReschedule(live.LookupTaskGroup(a.TaskGroup))
}

func isLowered(group *api.TaskGroup, live *api.Job) bool {
	return live != nil && *group.Count < jobspec.Value(jobspec.Value(live.LookupTaskGroup(*group.Name)).Count)
}

func (l lowering) wouldStay() int { return max(0, l.count-l.awaitingReplacement) }

func (l lowering) stopsHealthy() bool { return l.wouldStay() < min(l.running, l.count) }

// checkLowerCounts refuses a lower count that would stop allocations which should stay. A group whose
// allocations are all being replaced, with no canaries to go first, is meant to lose them.
func (pl Planner) checkLowerCounts(ctx context.Context, p *Plan) (findings result.Findings, _ error) {
	job := jobspec.Canonical(p.Spec.Job)
	lowersAny := slices.ContainsFunc(job.TaskGroups, func(group *api.TaskGroup) bool { return isLowered(group, p.Live) })
	if !lowersAny || *job.Type != api.JobTypeService {
		return nil, nil
	}
	now, _, err := pl.Cluster.Snapshot(ctx, p.Job.Ref)
	for i, group := range job.TaskGroups {
		l := loweringOf(group, now)
		if !l.stopsHealthy() || p.updatesOf(*group.Name).DestructiveUpdate > 0 {
			continue
		}
		findings = append(findings, outage(
			"at a count of %d, group %q would keep only %d of its %d running allocations: Nomad counts the %d that failed and wait to be replaced, "+
				"and stops healthy ones first. Deploy again once those have been replaced. To have that tried now: %s.",
			l.count, *group.Name, l.wouldStay(), l.running, l.awaitingReplacement,
			result.NomadCommand(p.Job.Ref.Namespace, "job eval -force-reschedule", p.Job.Ref.ID),
		).At(p.Spec.Place(jobspec.Path("").Item("TaskGroups", i).Field("Count"))))
	}
	return p.Job.Options.Weigh(findings), err
}
