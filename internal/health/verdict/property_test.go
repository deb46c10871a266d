package verdict

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// dice favours the first choice, which is always the good one, so that most
// snapshots are a success with one or two things wrong.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T {
	if d.IntN(12) > 0 {
		return choices[0]
	}
	return choices[d.IntN(len(choices))]
}

const ourVersion = 3

func (d dice) job() *api.Job {
	job := &api.Job{ID: new("j"), Type: new([]string{"service", "system", "batch", "sysbatch"}[d.IntN(4)])}
	for g := range 1 + d.IntN(2) {
		count := d.IntN(4)
		if jobspec.RunsEverywhere(job) {
			count = 1
		}
		job.TaskGroups = append(job.TaskGroups, &api.TaskGroup{Name: new(fmt.Sprint("g", g)), Count: &count, Tasks: []*api.Task{{Name: "main"}}})
	}
	job.Canonicalize()
	return job
}

func (d dice) snapshot(spec *api.Job) Snapshot {
	job := *spec
	job.Version, job.CreateIndex, job.Stop = new(pick[uint64](d, ourVersion, 4)), new(pick[uint64](d, 0, 9)), new(pick(d, false, true))
	// Another version is another release.
	job.Meta = map[string]string{"version": fmt.Sprint(*job.Version)}
	s := Snapshot{Job: pick(d, &job, nil), Evals: []*api.Evaluation{{Status: pick(d, "complete", "pending", "blocked", "canceled", "failed", "new")}}}
	deployment := &api.Deployment{
		JobVersion: pick[uint64](d, ourVersion, 2, 4), TaskGroups: map[string]*api.DeploymentState{},
		Status: pick(d, []string{"successful", "running"}[d.IntN(2)], "failed", "cancelled", "paused", "blocked", "new"),
	}
	if jobspec.RunsForever(spec) && d.IntN(3) > 0 {
		s.Deployments = []*api.Deployment{deployment}
	}
	client, task := "running", "running"
	var events []*api.TaskEvent
	if !jobspec.RunsForever(spec) {
		events = []*api.TaskEvent{{Type: api.TaskTerminated, Time: 1}}
		client, task = "complete", "dead"
	}
	for _, group := range spec.TaskGroups {
		deployment.TaskGroups[*group.Name] = &api.DeploymentState{DesiredCanaries: d.IntN(2), HealthyAllocs: pick(d, *group.Count, 0)}
		for i := range *group.Count + pick(d, 0, -1, 1) {
			name := fmt.Sprint(*group.Name, i)
			s.Allocs = append(s.Allocs, &api.AllocationListStub{
				ID: name, Name: name, NodeID: name, TaskGroup: *group.Name, JobVersion: pick[uint64](d, ourVersion, 2, 4),
				DesiredStatus: pick(d, "run", "stop", "evict"), ClientStatus: pick(d, client, "pending", "running", "complete", "failed", "lost", "unknown", "new"),
				DeploymentStatus: &api.AllocDeploymentStatus{Healthy: pick(d, new(true), new(false), nil)},
				TaskStates:       map[string]*api.TaskState{"main": {State: pick(d, task, "pending", "dead"), Failed: pick(d, false, true), Events: events}},
			})
		}
	}
	return s
}

// enough is the promise, written apart from the code that keeps it.
func enough(s Snapshot, v Verdict) bool {
	if s.Job == nil || *s.Job.Version != ourVersion || *s.Job.CreateIndex != 0 || *s.Job.Stop {
		return false
	}
	if d := v.Deployment; d != nil && v.Status == result.Healthy && d.Status != "successful" {
		return false
	}
	total := 0
	for _, group := range s.Job.TaskGroups {
		good, need := 0, *group.Count
		for _, a := range s.Allocs {
			main := a.TaskStates["main"]
			runs := a.ClientStatus == "running" && main.State == "running"
			if a.TaskGroup == *group.Name && a.JobVersion == ourVersion && a.DesiredStatus == "run" && !main.Failed &&
				(v.Status == result.Completed && a.ClientStatus == "complete" || v.Status != result.Completed && runs) {
				good++
			}
		}
		if v.Status == result.AwaitingPromotion && v.Deployment.TaskGroups[*group.Name].DesiredCanaries > 0 {
			need = 1
		} else if jobspec.RunsEverywhere(s.Job) {
			need = 0
		}
		if total += good; good < need {
			return false
		}
	}
	return total > 0 || !jobspec.RunsEverywhere(s.Job)
}

func TestNoSuccessWithoutEnoughAllocations(t *testing.T) {
	seen := map[result.Status]int{}
	for seed := range uint64(10_000) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		job, now, memory := d.job(), time.Unix(1e9, 0), Memory{}
		target := Target{Version: ourVersion, Existing: d.IntN(2) == 0, MaxFailures: FailureLimit(d.IntN(5) - 2), StableFor: pick(d, nil, new(time.Duration(0)))}
		for range 4 {
			s := d.snapshot(job)
			var v Verdict
			v, memory = Judge(target, memory, s, now)
			if seen[v.Status]++; v.Status.OK() && !enough(s, v) {
				state, _ := json.Marshal(s)
				t.Fatalf("seed %d: %s for %s", seed, v.Status, state)
			}
			now = now.Add(11 * time.Second)
		}
	}
	for _, status := range []result.Status{result.Healthy, result.Completed, result.AwaitingPromotion, result.Failed, result.Superseded, ""} {
		if seen[status] < 100 {
			t.Errorf("only %d verdicts were %q, so the test proves too little", seen[status], status)
		}
	}
}
