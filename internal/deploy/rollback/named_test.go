package rollback_test

import (
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// releaseOf takes jobs such as "a1", which is the job a with the spec 1. A suffix
// marks one that has not passed (!), is in doubt (?), is an orphan (~) or is a batch job (.).
func releaseOf(status result.Status, commit string, jobs ...string) record.Release {
	release := record.Release{Status: status, Origin: record.Origin{Commit: commit}}
	for _, job := range jobs {
		has := func(mark string) bool { return strings.Contains(job, mark) }
		release.Jobs = append(release.Jobs, record.Job{
			Name: record.Name{ID: job[:1]}, Spec: record.Blob{ID: job[:2], Parts: 1}, Said: jobspec.Sizes{{Name: job[:2]}},
			Passed: !has("!"), InDoubt: has("?"), Orphan: has("~"), RunsToAnEnd: has("."),
		})
	}
	return release
}

func good(commit string, jobs ...string) record.Release {
	return releaseOf(result.Healthy, commit, jobs...)
}

func failed(commit string, jobs ...string) record.Release {
	return releaseOf(result.Failed, commit, jobs...)
}

func started(commit string, jobs ...string) record.Release {
	return releaseOf(result.Started, commit, jobs...)
}

func restoring(number int, release record.Release) record.Release {
	release.Restores = number
	return release
}

func recordOf(releases ...record.Release) record.Record {
	for i := range releases {
		releases[i].Number = i + 1
	}
	return record.Record{Releases: releases}
}

func leaving(number int, release record.Release) record.Release {
	release.Leaves = number
	return release
}

func TestTarget(t *testing.T) {
	const refused = 0
	one, two, three := good("", "a1"), good("", "a2"), good("", "a3")
	for _, c := range []struct {
		name   string
		record record.Record
		to     *int
		want   int
	}{
		{"the only release", recordOf(one), nil, refused},
		{"the one before", recordOf(one, two, three), nil, 2},
		{"past a failure", recordOf(one, failed("", "a2!"), three), nil, 1},
		{"past one that nobody waited for", recordOf(one, good("", "a2!"), three), nil, 1},
		{"from a failure", recordOf(one, two, failed("", "a3!")), nil, 2},
		{"from a kill", recordOf(one, two, started("", "a2?")), nil, 2},
		{"past one that differs only in a batch job", recordOf(one, good("", "a2", "m1."), good("", "a2", "m2.")), nil, 1},
		{"twice", recordOf(one, two, three, restoring(2, two)), nil, 4},
		{"after a killed rollback", recordOf(one, two, three, restoring(2, started("", "a3?"))), nil, 2},
		{"never to what a rollback has left", recordOf(one, two, restoring(1, failed("", "a1!")), three), nil, 1},
		{"after a rollback of the only job", recordOf(one, two, three, leaving(3, two)), nil, 4},
		{"after a rollback of one job of two", recordOf(good("", "a1", "b1"), good("", "a2", "b2"), leaving(2, good("", "a1", "b2"))), nil, 1},
		{
			"after a rollback of each job",
			recordOf(good("", "a1", "b1"), good("", "a2", "b2"), leaving(2, good("", "a1", "b2")), leaving(3, good("", "a1", "b1"))), nil, 4,
		},
		{
			"past a spec that a rollback of one job has left",
			recordOf(good("", "a1", "b1"), good("", "a2", "b1"), good("", "a2", "b2"), leaving(3, good("", "a1", "b2"))), nil, 1,
		},
		{"after a rollback that names itself", recordOf(one, two, leaving(3, one)), nil, 3},
		{"to that by its number", recordOf(one, two, restoring(1, one)), new(2), 2},
		{"to an unknown number", recordOf(one, two), new(3), refused},
		{"to an interrupted release", recordOf(one, started("", "a1?"), two), new(2), refused},
	} {
		got, err := rollback.Named{Record: c.record}.Target(c.to)
		if got.Number != c.want || (err != nil) != (c.want == refused) {
			t.Errorf("%s: got release %d and the error %v, want %d", c.name, got.Number, err, c.want)
		}
	}
}

func TestAnOrphanInDoubtLeavesItsReleaseKnown(t *testing.T) {
	r := recordOf(good("x", "a1", "b1?~"), failed("y", "a1", "b1?~"))
	if running := r.Running().Number; running != 1 {
		t.Errorf("release %d is running, want 1", running)
	}
	if target, err := (rollback.Named{Record: r}).Target(new(1)); err != nil || target.Number != 1 {
		t.Errorf("the target is release %d (%v), want 1", target.Number, err)
	}
}
