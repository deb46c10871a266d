package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// state is what Nomad's API shows of the job at one moment.
type state struct {
	// job is nil if Nomad does not have it.
	job *api.Job
	// versions has the newest first.
	versions []*api.Job
	// deployment is the live version's, or nil.
	deployment *api.Deployment
	allocs     []allocation
	evals      []*api.Evaluation
	readyNodes int
	// stored has the items of the job's Nomad Variable.
	stored api.VariableItems
	// index grows with every change to an allocation.
	index uint64
}

// allocation is one that has not ended, or that the scheduler still wants.
type allocation struct {
	*api.AllocationListStub
	// job is the version that it runs.
	job     *api.Job
	release string
}

func (a allocation) hasEnded() bool {
	return a.ClientStatus != api.AllocClientStatusPending && a.ClientStatus != api.AllocClientStatusRunning
}

func (a allocation) isServing() bool {
	return a.DesiredStatus == api.AllocDesiredStatusRun && a.ClientStatus == api.AllocClientStatusRunning
}

func (a allocation) restarts() uint64 {
	task := a.TaskStates["main"]
	if task == nil {
		return 0
	}
	return task.Restarts
}

func releaseOf(job *api.Job) string { return job.Meta["release"] }

// look reads evaluations first, so that work which they do meanwhile shows in what is read later.
func (w *world) look() (state, error) {
	var s state
	nodes, _, err := w.api.Nodes().List(&api.QueryOptions{Filter: `Status == "ready"`})
	if err != nil {
		return s, err
	}
	s.readyNodes = len(nodes)
	s.evals, _, err = w.api.Jobs().Evaluations(w.jobID, nil)
	if err != nil {
		return s, err
	}
	s.versions, _, _, err = w.api.Jobs().Versions(w.jobID, false, nil)
	response, isResponse := errors.AsType[api.UnexpectedResponseError](err)
	if isResponse && response.StatusCode() == http.StatusNotFound {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	s.job = s.versions[0]
	deployment, _, err := w.api.Jobs().LatestDeployment(w.jobID, nil)
	if err != nil {
		return s, err
	}
	if deployment != nil && deployment.JobVersion == *s.job.Version && deployment.JobCreateIndex == *s.job.CreateIndex {
		s.deployment = deployment
	}
	s.stored, err = w.readStored()
	if err != nil {
		return s, err
	}
	s.allocs, s.index, err = w.readAllocations(s.versions)
	return s, err
}

func (w *world) readAllocations(versions []*api.Job) (allocs []allocation, index uint64, err error) {
	stubs, meta, err := w.api.Jobs().Allocations(w.jobID, false, nil)
	if err != nil {
		return nil, 0, err
	}
	slices.SortFunc(stubs, func(a, b *api.AllocationListStub) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.NodeName, b.NodeName))
	})
	for _, stub := range stubs {
		a := allocation{AllocationListStub: stub}
		if a.hasEnded() && a.DesiredStatus != api.AllocDesiredStatusRun {
			continue
		}
		a.job, err = w.jobOfAllocation(stub, versions)
		if err != nil {
			return nil, 0, err
		}
		a.release = releaseOf(a.job)
		allocs = append(allocs, a)
	}
	return allocs, meta.LastIndex, nil
}

// jobOfAllocation reads the allocation's own copy of the job if Nomad has dropped that version.
func (w *world) jobOfAllocation(stub *api.AllocationListStub, versions []*api.Job) (*api.Job, error) {
	for _, version := range versions {
		if *version.Version == stub.JobVersion {
			return version, nil
		}
	}
	alloc, _, err := w.api.Allocations().Info(stub.ID, nil)
	if err != nil {
		return nil, err
	}
	return alloc.Job, nil
}

func (s state) isLive() bool    { return s.job != nil && !*s.job.Stop }
func (s state) isStopped() bool { return s.job != nil && *s.job.Stop }
func (s state) count() int      { return *s.job.TaskGroups[0].Count }

// release is empty if there is no job.
func (s state) release() string {
	if s.job == nil {
		return ""
	}
	return releaseOf(s.job)
}

// wanted is how many allocations the job should have.
func (s state) wanted() int {
	if *s.job.Type == api.JobTypeSystem {
		return s.readyNodes
	}
	return s.count()
}

func (s state) where(matches func(allocation) bool) []allocation {
	return slices.DeleteFunc(slices.Clone(s.allocs), func(a allocation) bool { return !matches(a) })
}

// serving returns the allocations that run and are meant to.
func (s state) serving() []allocation {
	return s.where(allocation.isServing)
}

func (s state) servingOf(release string) []allocation {
	return slices.DeleteFunc(s.serving(), func(a allocation) bool { return a.release != release })
}

// servesOnly reports whether the job's full count is running, all of it from one release.
func (s state) servesOnly(release string) bool {
	return s.isLive() && len(s.serving()) == s.wanted() && len(s.servingOf(release)) == s.wanted()
}

func (s state) deploymentIs(status string) bool {
	return s.deployment != nil && s.deployment.Status == status
}

// isHealthy reports whether the live release has rolled out, and something of it runs.
func (s state) isHealthy() bool {
	hasRolledOut := s.deployment == nil || s.deploymentIs(api.DeploymentStatusSuccessful)
	return hasRolledOut && s.servesOnly(s.release()) && s.wanted() > 0
}

// showsAReturn reports whether the retained versions have the live release before another one.
func (s state) showsAReturn() bool {
	var releases []string
	for _, version := range s.versions {
		releases = append(releases, releaseOf(version))
	}
	return slices.Contains(slices.Compact(releases)[1:], s.release())
}

func (s state) awaitsPromotion() bool {
	if !s.deploymentIs(api.DeploymentStatusRunning) {
		return false
	}
	group := s.deployment.TaskGroups["app"]
	return group.DesiredCanaries > 0 && !group.Promoted && group.HealthyAllocs >= group.DesiredCanaries
}

func (s state) isAtRest() bool {
	if s.readyNodes == 0 {
		return false
	}
	isScheduling := slices.ContainsFunc(s.evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusPending })
	isRollingOut := s.deploymentIs(api.DeploymentStatusRunning) && !s.awaitsPromotion()
	isStartingOrStopping := slices.ContainsFunc(s.allocs, func(a allocation) bool {
		staysUp := a.isServing() && *s.job.Type != api.JobTypeBatch
		return !a.hasEnded() && !staysUp
	})
	return !isScheduling && !isRollingOut && !isStartingOrStopping
}

func (s state) String() string {
	if s.job == nil {
		return "no job"
	}
	var versions, allocs []string
	for _, v := range s.versions {
		count := *v.TaskGroups[0].Count
		versions = append(versions, fmt.Sprintf("v%d %s x%d stable=%t stop=%t", *v.Version, releaseOf(v), count, *v.Stable, *v.Stop))
	}
	for _, a := range s.allocs {
		allocs = append(allocs, fmt.Sprintf("%.8s %s v%d %s/%s", a.ID, a.release, a.JobVersion, a.DesiredStatus, a.ClientStatus))
	}
	deployment := "none"
	if s.deployment != nil {
		deployment = s.deployment.Status
	}
	return fmt.Sprintf("%d ready nodes, deployment: %s\n  versions: %s\n  allocations: %s",
		s.readyNodes, deployment, strings.Join(versions, "; "), strings.Join(allocs, "; "))
}
