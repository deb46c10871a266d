package verdict

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// These are the races and timings that a real agent cannot be made to show.

func oneAlloc(kind, client, task string, events ...*api.TaskEvent) Snapshot {
	job := &api.Job{Type: &kind, TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "t"}}}}}
	job.Canonicalize()
	for i, event := range events {
		event.Time = int64(i + 1)
	}
	return Snapshot{Job: job, Allocs: []*api.AllocationListStub{{
		ID: "a", TaskGroup: "g", DesiredStatus: "run", ClientStatus: client,
		TaskStates: map[string]*api.TaskState{"t": {State: task, Failed: client == "failed", Events: events, StartedAt: time.Unix(int64(len(events)), 0)}},
	}}}
}

func TestSequences(t *testing.T) {
	event := func(kind string) *api.TaskEvent { return &api.TaskEvent{Type: kind, ExitCode: 1} }
	running, failed := oneAlloc("service", "running", "running"), oneAlloc("batch", "failed", "dead")
	retrying := oneAlloc("batch", "failed", "dead")
	retrying.Evals = []*api.Evaluation{{Status: "pending", WaitUntil: time.Unix(1, 0)}}
	reloaded := oneAlloc("service", "running", "running", event(api.TaskRestartSignal), event(api.TaskTerminated), event(api.TaskRestarting), event(api.TaskStarted))
	for name, c := range map[string]struct {
		snapshots []Snapshot
		want      result.Status
	}{
		"the window must pass":                     {[]Snapshot{running, running, running}, result.Healthy},
		"a requested restart only resets it":       {[]Snapshot{running, reloaded, reloaded, reloaded}, result.Healthy},
		"a crash counts":                           {[]Snapshot{running, oneAlloc("service", "pending", "pending", event(api.TaskTerminated))}, result.Failed},
		"a failure is final only when seen twice":  {[]Snapshot{failed, failed}, result.Failed},
		"its retry may show one snapshot late":     {[]Snapshot{failed, retrying, retrying, oneAlloc("batch", "complete", "dead", &api.TaskEvent{Type: api.TaskTerminated})}, result.Completed},
		"complete, but killed, is not a success":   {[]Snapshot{oneAlloc("batch", "complete", "dead", event(api.TaskKilling), event(api.TaskTerminated)), oneAlloc("batch", "complete", "dead", event(api.TaskKilling), event(api.TaskTerminated))}, result.Failed},
		"a type that we do not know is no verdict": {[]Snapshot{oneAlloc("novel", "running", "running")}, result.Unknown},
	} {
		var memory Memory
		for i, s := range c.snapshots {
			var v Verdict
			v, memory = Judge(Target{}, memory, s, time.Unix(int64(1e9+6*i), 0))
			if last := i == len(c.snapshots)-1; last && v.Status != c.want || !last && v.Status != "" {
				t.Errorf("%s: snapshot %d gives %q: %s", name, i, v.Status, v.Message)
			}
		}
	}
}

// A real agent passes through these states too quickly for a recording to hold them.
func TestNoVerdictWhileNomadIsNotDone(t *testing.T) {
	awaitPromotion := func(s *Snapshot) {
		s.Allocs[0].DeploymentStatus = &api.AllocDeploymentStatus{Healthy: new(true)}
		s.Deployments = []*api.Deployment{{
			Status:     "running",
			TaskGroups: map[string]*api.DeploymentState{"g": {DesiredCanaries: 1, HealthyAllocs: 1}},
		}}
	}
	for name, c := range map[string]struct {
		change func(s *Snapshot)
		want   result.Status
	}{
		"nothing is left to do": {func(*Snapshot) {}, result.Healthy},
		"an allocation of another version still runs": {func(s *Snapshot) {
			other := *s.Allocs[0]
			other.ID, other.JobVersion = "other", 7
			s.Allocs = append(s.Allocs, &other)
		}, ""},
		"the count is 0, and an allocation still runs": {func(s *Snapshot) { s.Job.TaskGroups[0].Count = new(0) }, ""},
		"the canaries wait for the user":               {awaitPromotion, result.AwaitingPromotion},
		"Nomad is about to promote the canaries": {func(s *Snapshot) {
			awaitPromotion(s)
			s.Job.TaskGroups[0].Update.AutoPromote = new(true)
		}, ""},
	} {
		s := oneAlloc("service", "running", "running")
		c.change(&s)
		v, _ := Judge(Target{StableFor: new(time.Duration(0))}, Memory{}, s, time.Unix(1e9, 0))
		if v.Status != c.want {
			t.Errorf("%s: got %q, want %q: %s", name, v.Status, c.want, v.Message)
		}
	}
}

// A client may report on an allocation again, long after it has ended.
func TestAVersionIsBlamedOnlyForWhatItHasStopped(t *testing.T) {
	submitted := time.Unix(1e9, 0)
	for ended, want := range map[time.Time]string{
		submitted.Add(time.Second):  "0 of 1 running; version 0 was stopped",
		submitted.Add(-time.Second): "0 of 1 running",
	} {
		s := oneAlloc("service", "complete", "dead")
		s.Job.Version, s.Job.SubmitTime = new(uint64(3)), new(submitted.UnixNano())
		old := s.Allocs[0]
		old.DesiredStatus, old.ModifyIndex, old.TaskStates["t"].FinishedAt = "stop", 1, ended
		if v, _ := Judge(Target{Version: 3}, Memory{}, s, submitted); v.Serving != want {
			t.Errorf("with tasks that ended at %s, it says %q, want %q", ended, v.Serving, want)
		}
	}
}

// settle judges one snapshot until there is a verdict, for ten minutes at most.
func settle(s Snapshot) (v Verdict, after time.Duration) {
	var memory Memory
	for ; after <= 10*time.Minute; after += 5 * time.Second {
		v, memory = Judge(Target{MaxFailures: Auto}, memory, s, time.Unix(1e9, 0).Add(after))
		if v.IsFinal() {
			break
		}
	}
	return v, after
}

// Nomad 2.0.5 shows these states, and no older release has max_run_duration.
func TestBatchThatIsCutOffAtItsMaxRunDuration(t *testing.T) {
	const why = "allocation exceeded max_run_duration"
	started, killing := api.TaskEvent{Type: api.TaskStarted}, api.TaskEvent{Type: api.TaskKilling, DisplayMessage: why}
	waiting := api.TaskEvent{Type: "Template", DisplayMessage: "Missing: nomad.var.block(no/such@default.global)"}
	for name, s := range map[string]Snapshot{
		"it still runs":              oneAlloc("batch", "complete", "running", new(started), new(killing)),
		"it has been killed":         oneAlloc("batch", "complete", "dead", new(started), new(killing), &api.TaskEvent{Type: api.TaskTerminated, ExitCode: 137}),
		"it exits 0 when told to":    oneAlloc("batch", "complete", "dead", new(started), new(killing), &api.TaskEvent{Type: api.TaskTerminated}),
		"it has not started":         oneAlloc("batch", "complete", "pending", new(waiting), new(killing)),
		"it ended without any start": oneAlloc("batch", "complete", "dead", new(waiting), new(killing)),
	} {
		s.Allocs[0].ClientDescription = why
		v, _ := settle(s)
		if v.Status != result.Failed || !strings.Contains(v.Problems[0].Summary, why) {
			t.Errorf("%s: the verdict is %q, with %v", name, v.Status, v.Problems)
		}
	}
}

func TestBatchThatNeverStartsIsRedAtTheHealthyDeadline(t *testing.T) {
	s := oneAlloc("batch", "pending", "pending", &api.TaskEvent{Type: "Template", DisplayMessage: "Missing: nomad.var.block(no/such)"})
	s.Allocs[0].TaskStates["t"].StartedAt = time.Time{}
	v, after := settle(s)
	if v.Reason != result.CodeUnhealthy || after != defaultHealthyDeadline+5*time.Second || v.Problems[0].Kind != TemplateWaiting {
		t.Errorf("after %s the verdict is %q, with %v", after, v.Reason, v.Problems)
	}
	if v, _ := settle(oneAlloc("batch", "running", "running")); v.IsFinal() {
		t.Errorf("a task that runs for long ended as %q", v.Status)
	}
}

func TestDeploymentThatWaitsForMoreThanTheCountIsRedAtOnce(t *testing.T) {
	s := oneAlloc("service", "running", "running")
	s.Allocs[0].DeploymentStatus = &api.AllocDeploymentStatus{Healthy: new(true)}
	s.Deployments = []*api.Deployment{{Status: "running", TaskGroups: map[string]*api.DeploymentState{"g": {DesiredTotal: 3, HealthyAllocs: 1}}}}
	v, after := settle(s)
	if v.Reason != result.CodeDeploymentFailed || !v.NeedsForce || after > time.Minute {
		t.Errorf("after %s the verdict is %q: %s", after, v.Reason, v.Message)
	}
}

func TestDeploymentThatIsStuckWithAllHealthyIsNamed(t *testing.T) {
	s := oneAlloc("service", "running", "running")
	s.Allocs[0].DeploymentStatus = &api.AllocDeploymentStatus{Healthy: new(true)}
	s.Deployments = []*api.Deployment{{Status: "running", TaskGroups: map[string]*api.DeploymentState{"g": {DesiredTotal: 1}}}}
	var v Verdict
	var memory Memory
	nudges := 0
	for second := range int64(10) {
		v, memory = Judge(Target{MaxFailures: Auto}, memory, s, time.Unix(1e9+second, 0))
		if v.Nudge != NoRepair {
			nudges++
		}
	}
	if nudges != 1 || v.IsFinal() || !strings.Contains(fmt.Sprint(v.Problems), "does not go on") {
		t.Errorf("after %d nudges the verdict is %q, with %v", nudges, v.Status, v.Problems)
	}
}
