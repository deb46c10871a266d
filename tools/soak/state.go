package main

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// state is what Nomad's API shows of the jobs at one moment.
type state [roleCount]jobState

// jobState is zero if Nomad does not have the job.
type jobState struct {
	// version is the live one, and versions has all that are retained, the newest first.
	version
	versions []version
	// deployment is the live version's, or nil.
	deployment   *api.Deployment
	allocs       []allocation
	isScheduling bool
	// index grows with every change to an allocation.
	index uint64
}

type version struct {
	number    uint64
	spec      spec
	isStopped bool
}

type allocation struct {
	id, status string
	isWanted   bool
	spec       spec
}

func (w *world) look() (s state, err error) {
	for _, r := range w.shape.jobs() {
		s[r], err = w.lookAt(r)
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// lookAt reads evaluations first, so that work which they do meanwhile shows in what is read later.
func (w *world) lookAt(r role) (s jobState, _ error) {
	jobs, id := w.API.Jobs(), w.id(r)
	evals, _, err := jobs.Evaluations(id, nil)
	if err != nil {
		return s, err
	}
	s.isScheduling = slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusPending })
	versions, _, _, err := jobs.Versions(id, false, nil)
	if response, isResponse := errors.AsType[api.UnexpectedResponseError](err); isResponse && response.StatusCode() == http.StatusNotFound {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	variable, _, err := w.API.Variables().Peek("nomad/jobs/"+id, nil)
	if err != nil {
		return s, err
	}
	for _, job := range versions {
		s.versions = append(s.versions, version{*job.Version, specOf(job, variable), *job.Stop})
	}
	s.version = s.versions[0]
	deployment, _, err := jobs.LatestDeployment(id, nil)
	if err != nil {
		return s, err
	}
	if deployment != nil && deployment.JobVersion == s.number {
		s.deployment = deployment
	}
	stubs, meta, err := jobs.Allocations(id, false, nil)
	if err != nil {
		return s, err
	}
	s.index = meta.LastIndex
	for _, stub := range stubs {
		a := allocation{id: stub.ID, status: stub.ClientStatus, isWanted: stub.DesiredStatus == api.AllocDesiredStatusRun}
		if i := slices.IndexFunc(s.versions, func(v version) bool { return v.number == stub.JobVersion }); i >= 0 {
			a.spec = s.versions[i].spec
		}
		s.allocs = append(s.allocs, a)
	}
	return s, nil
}

// specOf has the config and the secret that a task of this version would get from the job's variable.
func specOf(job *api.Job, variable *api.Variable) spec {
	group := job.TaskGroups[0]
	task := group.Tasks[0]
	s := spec{build: task.Env["BUILD"], count: *group.Count, memory: *task.Resources.MemoryMB}
	if variable == nil {
		return s
	}
	values := map[string]string{}
	readsItem := regexp.MustCompile(`(\w+)=\{\{ \.(\w+)\.Value`)
	for _, template := range task.Templates {
		for _, match := range readsItem.FindAllStringSubmatch(*template.EmbeddedTmpl, -1) {
			values[match[1]] = variable.Items[match[2]]
		}
	}
	s.config, s.secret = values[configName], values[secretName]
	return s
}

func (s jobState) exists() bool { return len(s.versions) > 0 }

func (s jobState) where(holds func(allocation) bool) []allocation {
	return slices.DeleteFunc(slices.Clone(s.allocs), func(a allocation) bool { return !holds(a) })
}

func (a allocation) isServing() bool { return a.isWanted && a.status == api.AllocClientStatusRunning }

func (a allocation) hasEnded() bool {
	return a.status != api.AllocClientStatusPending && a.status != api.AllocClientStatusRunning
}

// runs ignores the count, which is none of an allocation's business.
func (a allocation) runs(s spec) bool {
	s.count = a.spec.count
	return a.spec == s
}

func (s jobState) serving() []allocation { return s.where(allocation.isServing) }

func (s jobState) servingOf(wanted spec) int {
	return len(s.where(func(a allocation) bool { return a.isServing() && a.runs(wanted) }))
}

// isHealthy reports whether a service's full count is running, all of it with the live spec.
func (s jobState) isHealthy() bool {
	return s.exists() && !s.isStopped && len(s.serving()) == s.spec.count && s.servingOf(s.spec) == s.spec.count
}

func (s jobState) hasCompleted() bool {
	return len(s.where(func(a allocation) bool { return a.status == api.AllocClientStatusComplete && a.runs(s.spec) })) > 0
}

// rollout is nil unless a deployment is under way.
func (s jobState) rollout() *api.DeploymentState {
	if s.deployment == nil || s.deployment.Status != api.DeploymentStatusRunning {
		return nil
	}
	return s.deployment.TaskGroups["app"]
}

func (s jobState) awaitsPromotion() bool {
	group := s.rollout()
	return group != nil && group.DesiredCanaries > 0 && !group.Promoted && group.HealthyAllocs >= group.DesiredCanaries
}

// isAtRest counts a rollout that can only wait for its deadline as being at rest.
func (s jobState) isAtRest(r role) bool {
	isRollingOut := s.rollout() != nil && !s.awaitsPromotion() && s.rollout().UnhealthyAllocs == 0
	inMotion := s.where(func(a allocation) bool { return !a.hasEnded() && (!a.isServing() || !r.isService()) })
	return !s.isScheduling && !isRollingOut && len(inMotion) == 0
}

func (s state) String() (text string) {
	for r, job := range s {
		text += when(job.exists(), fmt.Sprintf("\n  %s:", role(r)))
		for _, v := range job.versions {
			text += fmt.Sprintf(" v%d %s%s;", v.number, v.spec, when(v.isStopped, " stopped"))
		}
		for _, a := range job.serving() {
			text += fmt.Sprintf("\n    %.8s serves %s", a.id, a.spec.build)
		}
	}
	return text
}
