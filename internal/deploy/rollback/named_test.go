package rollback_test

import (
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// releaseOf takes jobs such as "a1", which is the job a with the spec 1. A suffix marks one that has not
// passed (!), has failed its checks since it passed (#), is in doubt (?), is an orphan (~) or is a batch job (.).
func releaseOf(status result.Status, jobs ...string) record.Release {
	release := record.Release{Status: status}
	for _, job := range jobs {
		has := func(mark string) bool { return strings.Contains(job, mark) }
		entry := record.Job{
			Name: record.Name{ID: job[:1]}, Spec: record.Blob{ID: job[:2], Parts: 1},
			Passed: !has("!"), InDoubt: has("?"), Orphan: has("~"), RunsToAnEnd: has("."),
		}
		if has("#") {
			entry.Reason = result.CodeVerifyFailed
		}
		release.Jobs = append(release.Jobs, entry)
	}
	return release
}

func good(jobs ...string) record.Release { return releaseOf(result.Healthy, jobs...) }

func failed(jobs ...string) record.Release { return releaseOf(result.Failed, jobs...) }

func started(jobs ...string) record.Release { return releaseOf(result.Started, jobs...) }

// stopped takes the jobs that a stop has left running.
func stopped(jobs ...string) record.Release { return releaseOf(result.Done, jobs...) }

func with(release record.Release, edit func(*record.Release)) record.Release {
	edit(&release)
	return release
}

func restoring(number int, release record.Release) record.Release {
	return with(release, func(r *record.Release) { r.Restores = number })
}

func leaving(number int, release record.Release) record.Release {
	return with(release, func(r *record.Release) { r.Leaves = number })
}

func ofRun(id uint64, release record.Release) record.Release {
	return with(release, func(r *record.Release) { r.Run = receipt.Run{Workflow: "w", ID: id} })
}

func recordOf(releases ...record.Release) record.Record {
	for i := range releases {
		releases[i].Number = i + 1
	}
	return record.Record{Releases: releases}
}

func specsOf(release record.Release) string {
	var specs []string
	for _, job := range release.Jobs {
		specs = append(specs, job.SpecID())
	}
	return strings.Join(specs, " ")
}

func TestWhereARollbackOfANameGoes(t *testing.T) {
	const refused = 0
	one, two, three := good("a1"), good("a2"), good("a3")
	both1, both2 := good("a1", "b1"), good("a2", "b2")
	a := []jobspec.Ref{{ID: "a"}}
	takenBackA := with(failed("a2", "b2"), func(r *record.Release) { r.Failure, r.Jobs[0].ModifyIndex = record.TakenBack, 9 })
	for _, c := range []struct {
		name         string
		record       record.Record
		only, edited []jobspec.Ref
		prunes       bool
		want         int
	}{
		{name: "the only release", record: recordOf(one), want: refused},
		{name: "the one before", record: recordOf(one, two, three), want: 2},
		{name: "past a failure", record: recordOf(one, failed("a2!"), three), want: 1},
		{name: "past one that nobody has seen pass", record: recordOf(one, good("a2!"), three), want: 1},
		{name: "past one that has failed its checks since", record: recordOf(one, good("a2#"), three), want: 1},
		{name: "from a failure", record: recordOf(one, two, failed("a3!")), want: 2},
		{name: "from a kill", record: recordOf(one, two, started("a2?")), want: 2},
		{name: "from a failure that was taken back", record: recordOf(one, two, failed("a2")), want: 2},
		{name: "from a retry that has failed", record: recordOf(one, two, with(failed("a2"), func(r *record.Release) { r.Failure = record.Retried })), want: 1},
		{
			name:   "from a second failure that was taken back",
			record: recordOf(one, two, failed("a3!"), with(failed("a2"), func(r *record.Release) { r.Failure = record.TakenBack })), want: 2,
		},
		{name: "from an edit", record: recordOf(one, two), edited: a, want: 2},
		{name: "past one that was left outside the name", record: recordOf(one, with(two, func(r *record.Release) { r.WasLeft = true }), three), want: 1},

		{name: "from a migration alone", record: recordOf(one, good("a2", "m1."), good("a2", "m2.")), want: refused},
		{name: "from a migration that has failed", record: recordOf(one, good("a2", "m1."), failed("a2", "m2.!")), want: 2},
		{name: "from a new job", record: recordOf(one, two, good("a2", "b1")), want: refused},
		{name: "from a new job, with prune", record: recordOf(one, two, good("a2", "b1")), prunes: true, want: 2},
		{name: "from a pruning", record: recordOf(both1, both2, good("a2")), want: 2},

		{name: "from a stop", record: recordOf(both1, both2, stopped("a2")), want: 1},
		{
			name:   "from a failure that was taken back to a stop",
			record: recordOf(both1, both2, stopped("a2"), with(failed("a2"), func(r *record.Release) { r.Failure = record.TakenBack })), want: 2,
		},
		{name: "from a stop of the only release", record: recordOf(one, stopped()), want: 1},
		{name: "past a stop and a start", record: recordOf(both1, both2, stopped("a2"), both2), prunes: true, want: 1},
		{name: "past a start of one job of two", record: recordOf(both1, stopped(), leaving(2, restoring(1, good("a1"))), both2), want: 1},
		{name: "not to a job that was stopped for good", record: recordOf(both1, stopped("a1"), two), want: 2},

		{name: "twice", record: recordOf(one, two, three, restoring(2, two)), want: 2},
		{name: "after a killed rollback", record: recordOf(one, two, three, restoring(2, started("a3?"))), want: 2},
		{name: "after a rollback that auto_revert has undone", record: recordOf(one, two, three, restoring(2, failed("a3"))), want: 2},
		{name: "never to what a rollback has left", record: recordOf(one, two, restoring(1, failed("a1!")), three), want: 1},
		{name: "after a rollback of one job of two", record: recordOf(both1, both2, leaving(2, good("a1", "b2"))), want: 1},
		{name: "past a spec that a rollback of one job has left", record: recordOf(both1, good("a2", "b1"), both2, leaving(3, good("a1", "b2"))), want: 1},

		{
			name:   "after a rollback of one job to a release that had failed",
			record: recordOf(both1, failed("a1", "b2!"), good("a3", "b3"), leaving(3, restoring(2, good("a1", "b3")))), want: 1,
		},

		{name: "of one job that was taken back, and found well since", record: recordOf(both1, both2, takenBackA), only: a, want: 2},
		{name: "of one job that the last release has not changed", record: recordOf(both1, good("a2", "b1"), both2), only: a, want: 1},
		{name: "of one job after that of another", record: recordOf(both1, both2, leaving(2, restoring(1, good("a2", "b1")))), only: a, want: 1},
		{name: "of two steps with a job each", record: recordOf(one, good("a1~", "b1"), good("a2", "b1~"), good("a2~", "b2")), want: 3},
		{
			name:   "of two steps of one run",
			record: recordOf(ofRun(1, one), ofRun(1, good("a1~", "b1")), ofRun(2, good("a2", "b1~")), ofRun(2, good("a2~", "b2"))), want: 2,
		},
		{name: "of a run that deploys one job twice", record: recordOf(ofRun(1, one), ofRun(2, two), ofRun(2, three)), want: 2},
	} {
		step, err := rollback.OfRecord("release shop", c.record, c.only).WithEdits(c.edited).Target(c.prunes)
		if got := jobspec.Value(step).Number; got != c.want || (err != nil) != (c.want == refused) {
			t.Errorf("%s: got release %d and the error %v, want %d", c.name, got, err, c.want)
		}
	}
}

func TestAFailureThatWasTakenBackToAStopLeavesTheReleaseStopped(t *testing.T) {
	takenBack := with(failed(), func(r *record.Release) { r.Failure = record.TakenBack })
	if live := rollback.OfRecord("release shop", recordOf(good("a1"), stopped(), takenBack), nil).Live(); !live.IsStopped {
		t.Errorf("the live step is %+v, want one that is stopped", live)
	}
}

func TestAnOrphanInDoubtLeavesItsReleaseKnown(t *testing.T) {
	if running := recordOf(good("a1", "b1?~"), failed("a1", "b1?~")).Running().Number; running != 1 {
		t.Errorf("release %d is running, want 1", running)
	}
}
