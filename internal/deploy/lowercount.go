package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// lowerCountStopsHealthy is what a user is told where wouldStopHealthy holds.
const lowerCountStopsHealthy = "If the count went back down, Nomad would stop healthy allocations and keep failed ones. " +
	"Mend what makes those fail, or deploy the lower count to accept that."

// wouldStopHealthy reports whether going back to a lower count would leave too few allocations running.
//
// A failed allocation that waits for its replacement counts toward the total, yet Nomad never picks it
// to be stopped. With two running and one such, a count of 1 stops both that run.
func wouldStopHealthy(old *api.Job, now verdict.Snapshot) bool {
	return slices.ContainsFunc(old.TaskGroups, func(group *api.TaskGroup) bool {
		running, awaitingReplacement := 0, 0
		for _, a := range now.Allocs {
			switch {
			case a.TaskGroup != *group.Name:
			case verdict.IsRunning(a):
				running++
			case holdsItsSlot(a) && a.FollowupEvalID != "":
				awaitingReplacement++
			}
		}
		isLowered := *group.Count < jobspec.Value(jobspec.Value(now.Job.LookupTaskGroup(*group.Name)).Count)
		shouldStay := min(running, *group.Count)
		wouldStay := max(0, *group.Count-awaitingReplacement)
		return isLowered && wouldStay < shouldStay
	})
}

// refuseToStopHealthy guards a reversion that changes only counts.
// One that goes to another release is meant to replace what runs, so it is not held up.
func (v reversion) refuseToStopHealthy(ctx context.Context) error {
	if !diff.SameRelease(v.old, v.live) {
		return nil
	}
	now, _, err := v.run.deployer.Cluster.Snapshot(ctx, v.run.job.Ref)
	if err != nil || now.Job == nil || !wouldStopHealthy(v.spec.Job, now) {
		return err
	}
	return result.Refusef(result.CodeOutage, "job %q is not taken back to version %d. %s", *v.live.ID, *v.old.Version, lowerCountStopsHealthy)
}
