package deploy

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/plan"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// These tests are of the decisions of a name that need no cluster.

func entry(id, spec string) record.Job {
	return record.Job{Name: record.Name{ID: id}, Spec: record.Blob{ID: spec, Parts: 1}, Passed: true, RunsToAnEnd: id == "migrate"}
}

func withReleases(releases ...record.Release) *Deployer {
	return &Deployer{Name: &Name{}, record: record.Record{Releases: releases}}
}

func TestWhichJobsOfANameGoBack(t *testing.T) {
	old := record.Release{Number: 1, Status: result.Healthy, Jobs: []record.Job{entry("migrate", "1"), entry("web", "1"), entry("worker", "1")}}
	latest := record.Release{Number: 2, Status: result.Healthy, Jobs: []record.Job{entry("migrate", "2"), entry("web", "2"), entry("worker", "1")}}
	worker := []jobspec.Ref{entry("worker", "").Ref()}
	for name, c := range map[string]struct {
		back restoration
		want string
	}{
		"only what differs":               {restoration{}, "[web]"},
		"an edited job too":               {restoration{outsideChanges: outsideChanges{edited: worker}}, "[web worker]"},
		"a stopped job, to start it":      {restoration{outsideChanges: outsideChanges{stopped: worker}}, "[web worker]"},
		"no stopped job, with other work": {restoration{outsideChanges: outsideChanges{stopped: worker}, keepsStops: true}, "[web]"},
		"only the jobs that were picked":  {restoration{only: worker}, "[]"},
	} {
		c.back.ledger = &ledger{deployer: withReleases(old, latest), restores: old}
		differing, _, _, err := c.back.partitionJobs(false)
		var ids []string
		for _, job := range differing {
			ids = append(ids, job.ID)
		}
		if fmt.Sprint(ids) != c.want || err != nil {
			t.Errorf("%s: %v go back, with the error %v, want %s", name, ids, err, c.want)
		}
	}
}

func TestAnOlderRunMayNotPruneOrPromoteALaterRunsWork(t *testing.T) {
	ours := receipt.Run{Workflow: "deploy", ID: 2}
	for id, isRefused := range map[uint64]bool{1: false, 3: true} {
		theirs := receipt.Run{Workflow: "deploy", ID: id}
		d := withReleases(record.Release{Number: 1, Origin: record.Origin{Run: theirs}, Jobs: []record.Job{entry("web", "1")}})
		d.Name.Prune, d.Origin.Run = true, ours
		pruning, promoting := d.checkLaterReleases(&releasePlan{}, CheckedRelease{}), checkCanariesRun(jobspec.Ref{}, theirs, ours)
		if pruning.Refused() != isRefused || (promoting != nil) != isRefused {
			t.Errorf("after run %d, pruning gets %v, and promoting %v", id, pruning, promoting)
		}
	}
}

// events is an Observer that expects only events.
type events struct {
	result.Observer
	texts []string
}

func (e *events) Event(event result.Event) { e.texts = append(e.texts, event.Text) }

func TestAJobThatIsLeftOutIsNotPruned(t *testing.T) {
	job, log := entry("web", "1"), &events{}
	p := pruner{deployer: &Deployer{Observer: log}, leftOut: release.LeftOut{Jobs: []jobspec.Ref{job.Ref()}}}
	if isOurs, err := p.isStillOurs(t.Context(), job, &api.Job{}); isOurs || err != nil || len(log.texts) != 1 {
		t.Errorf("its being pruned is %t, with the error %v and the events %q", isOurs, err, log.texts)
	}
}

func TestAOnceJobIsNeitherCutOffNorGuessedAt(t *testing.T) {
	migration := func(live *api.Job) *rollout {
		return &rollout{run: &jobRun{job: release.Job{Once: true}}, plan: &plan.Plan{Live: live}}
	}
	for status, want := range map[string]int{"running": 1, "dead": 0} {
		live := jobspec.Canonical(&api.Job{ID: new("migrate"), Type: new(api.JobTypeBatch)})
		live.Status = &status
		if awaited := withReleases().runningOnceJobs(&releasePlan{rollouts: []*rollout{migration(live)}}); len(awaited) != want {
			t.Errorf("of a %s job, %d are waited for, want %d", status, len(awaited), want)
		}
	}
	if found, err := fateOfAttempt(t.Context(), migration(nil), record.Attempt{}); found != mayHaveCompleted || err != nil {
		t.Errorf("an attempt that Nomad has forgotten has the fate %v, with the error %v", found, err)
	}
}
