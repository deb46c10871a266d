package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// decideService judges service and system jobs.
func (j *judge) decideService() {
	d := j.v.Deployment
	j.v.Message = j.serviceProgress()
	switch {
	case j.keepsCrashing():
		j.giveUp(result.CodeTaskFailed, "Gave up, as tasks that were healthy keep crashing, and max-failures is %d.", j.MaxFailures)
	case !j.rolling() && j.atFullCount():
		j.end(result.Healthy, "", "%s.", j.healthySummary())
		j.warnOfSuccess()
	case j.rolling() && d.Status == api.DeploymentStatusRunning && j.canariesReady():
		j.end(result.AwaitingPromotion, "", "The canaries are healthy, and wait for promote.")
		j.warnOfSuccess()
	case j.giveUpOnFailures():
	case j.unplacedTooLong():
		j.giveUp(result.CodeUnplaceable, "Gave up, as placement-timeout is %s.", j.PlacementTimeout)
	case j.scheduling():
		j.v.Watch = Evaluations
	case j.MaxFailures != Never && j.anyAlloc(j.isDeadCanary):
		j.giveUp(result.CodeTaskFailed, "Gave up, as Nomad does not replace a canary that fails after it was healthy.")
	case j.MaxFailures != Never && j.anyAlloc(j.isOverdue):
		j.giveUp("", "Gave up at the group's healthy_deadline.")
	default:
		j.awaitService()
	}
}

// awaitService handles a job that has no verdict yet, and no evaluation due.
func (j *judge) awaitService() {
	allMarkedHealthy := !j.anyAlloc(func(_ *group, a *alloc) bool { return !a.isMarkedHealthy() })
	if j.rolling() && (allMarkedHealthy || j.v.Deployment.Status != api.DeploymentStatusRunning) {
		j.v.Watch = Deployments
	}
	if j.nudgeScheduler() {
		return
	}
	switch {
	case j.MaxFailures != Never && j.anyGroup(hasDeadOld) && j.isStuck() && len(j.unplaced()) == 0:
		j.end(result.Failed, result.CodeTaskFailed, "Nomad will not replace the failed allocation.")
		j.v.NeedsForce = true
	case j.anyGroup(j.isMiscounted) && j.isStuck() && j.isIdle() && j.atFullCount():
		j.end(result.Failed, result.CodeDeploymentFailed, "Nomad's deployment waits for more allocations than the job has, so it cannot succeed.")
		j.v.NeedsForce = true
	case j.rolling() && j.isStuck() && j.isIdle() && j.atFullCount() && j.hasStalledFor(hopeless):
		j.giveUp(result.CodeDeploymentFailed, "Gave up, as Nomad does not end its deployment, though every allocation is healthy.")
	case j.anyGroup(j.isHeldAtCanaries) && j.isStuck():
		j.end(result.Failed, "", "Nomad will replace no more allocations.")
	case !j.rolling() && !j.moreToCome() && j.isShort() && j.confirmed(j.allocsFingerprint()):
		j.end(result.Failed, "", "Too few allocations are running, and Nomad will not replace them.")
	}
}

func hasDeadOld(g *group) bool { return len(g.deadOld) > 0 }

// isMiscounted reports whether a service's deployment waits for more healthy allocations than a group has.
// When a count is lowered, Nomad also counts the replacements of failed allocations that it then has no use for.
func (j *judge) isMiscounted(g *group) bool {
	if jobspec.RunsEverywhere(j.spec) || g.state == nil || !j.rolling() {
		return false
	}
	return g.state.DesiredTotal > *g.spec.Count && g.state.HealthyAllocs < g.state.DesiredTotal
}

// rolling is true for any status of the deployment but "successful", even one that we do not know.
func (j *judge) rolling() bool {
	return j.v.Deployment != nil && j.v.Deployment.Status != api.DeploymentStatusSuccessful
}

// wanted is how many allocations a group should have. For a system job only
// the scheduler knows, and it has placed one on each node that fits.
func (j *judge) wanted(g *group) int {
	if jobspec.RunsEverywhere(j.spec) {
		return len(g.current)
	}
	return *g.spec.Count
}

func (j *judge) atFullCount() bool {
	if j.scheduling() {
		return false
	}
	if j.anyGroup(func(g *group) bool { return g.count(isStable) < j.wanted(g) }) {
		return false
	}
	if jobspec.RunsEverywhere(j.spec) {
		// A node may have no allocation of ours because it is ineligible or ruled out. But Nomad
		// also passes over one when an update stalls, and only another evaluation tells the two apart.
		mayReplaceMore := !j.LeavesOld && j.anyGroup(j.passedOverANode) && !j.isStuck()
		wantsAny := j.anyGroup(func(g *group) bool { return *g.spec.Count > 0 })
		runsNowhere := wantsAny && len(j.v.Allocs) == 0
		isHalfDone := mayReplaceMore || j.anyGroup(j.isHeldAtCanaries)
		return !runsNowhere && !isHalfDone && !j.moreToCome() && len(j.unplaced()) == 0
	}
	return !j.anyGroup(func(g *group) bool {
		hasLeftovers := *g.spec.Count == 0 && g.has(func(a *alloc) bool { return !a.isOver() })
		return hasLeftovers || len(g.old) > 0
	})
}

// passedOverANode reports whether a node that ran another version of a system job's group has none of ours.
func (j *judge) passedOverANode(g *group) bool {
	if len(g.old) > 0 || j.Existing {
		return len(g.old) > 0
	}
	served := map[string]bool{}
	for _, a := range g.current {
		served[a.NodeID] = true
	}
	return *g.spec.Count > 0 && slices.ContainsFunc(j.Allocs, func(a *api.AllocationListStub) bool {
		return a.TaskGroup == g.name && !served[a.NodeID] && a.ClientStatus != api.AllocClientStatusLost
	})
}

// isHeldAtCanaries reports whether a system job's update can get no further than its canaries.
// Nomad 1.11 makes no new deployment after a failed one, and still waits for that one to be promoted.
func (j *judge) isHeldAtCanaries(g *group) bool {
	hasCanaries := g.spec.Update != nil && g.spec.Update.Canary != nil && *g.spec.Update.Canary > 0
	if !jobspec.RunsEverywhere(j.spec) || !hasCanaries || j.v.Deployment != nil || j.LeavesOld || len(j.Deployments) == 0 {
		return false
	}
	latest := slices.MaxFunc(j.Deployments, func(a, b *api.Deployment) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
	state := latest.TaskGroups[g.name]
	failedUnpromoted := latest.Status == api.DeploymentStatusFailed && state != nil && !state.Promoted
	return failedUnpromoted && slices.ContainsFunc(g.old, IsRunning)
}

// isHealthy reports whether an allocation is stable, and a deployment that is under way agrees.
func (j *judge) isHealthy(g *group, a *alloc) bool {
	return a.stable && (g.state == nil || !j.rolling() || a.isMarkedHealthy())
}

func (j *judge) canariesReady() bool {
	needsPromote := false
	for _, g := range j.groups {
		need := j.wanted(g)
		if g.awaitsPromotion() {
			need = g.state.DesiredCanaries
			if g.state.HealthyAllocs < need {
				return false
			}
			// Nomad promotes by itself only if every group with canaries asks it to.
			needsPromote = needsPromote || g.spec.Update == nil || !jobspec.Value(g.spec.Update.AutoPromote)
		}
		if g.count(func(a *alloc) bool { return j.isHealthy(g, a) }) < need {
			return false
		}
	}
	return needsPromote
}

// isShort reports whether a group has too few allocations that may still become healthy, though none lacks a node.
func (j *judge) isShort() bool {
	return len(j.unplaced()) == 0 && j.anyGroup(func(g *group) bool {
		return g.count(func(a *alloc) bool { return !a.isOver() && !j.countsAsUnhealthy(g, a) }) < j.wanted(g)
	})
}

// allocsFingerprint changes whenever an allocation comes, goes or changes its status.
func (j *judge) allocsFingerprint() string {
	var claim strings.Builder
	claim.WriteString("settled")
	for _, a := range j.v.Allocs {
		claim.WriteString(a.ID + a.ClientStatus)
	}
	for _, g := range j.groups {
		fmt.Fprint(&claim, " ", len(g.old))
	}
	return claim.String()
}

func (j *judge) healthySummary() string {
	running := 0
	for _, g := range j.groups {
		running += g.count(isStable)
	}
	if running == 0 {
		return fmt.Sprintf("Version %d has a count of 0, so nothing runs", j.Version)
	}
	return fmt.Sprintf("Version %d is running, with %s", j.Version, result.Count(running, "allocation"))
}
