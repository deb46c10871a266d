package record

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// releaseOf takes jobs such as "a1", which is the job a with the spec 1. A suffix
// marks one that has not passed (!), is in doubt (?), is an orphan (~) or is a batch job (.).
func releaseOf(status result.Status, commit string, jobs ...string) Release {
	release := Release{Status: status, Origin: Origin{Commit: commit}}
	for _, job := range jobs {
		has := func(mark string) bool { return strings.Contains(job, mark) }
		release.Jobs = append(release.Jobs, Job{
			Name: Name{ID: job[:1]}, Spec: Blob{ID: job[:2], Parts: 1}, Said: jobspec.Sizes{{Name: job[:2]}},
			Passed: !has("!"), InDoubt: has("?"), Orphan: has("~"), RunsToAnEnd: has("."),
		})
	}
	return release
}

func good(commit string, jobs ...string) Release   { return releaseOf(result.Healthy, commit, jobs...) }
func failed(commit string, jobs ...string) Release { return releaseOf(result.Failed, commit, jobs...) }
func started(commit string, jobs ...string) Release {
	return releaseOf(result.Started, commit, jobs...)
}

func recordOf(releases ...Release) Record {
	for i := range releases {
		releases[i].Number = i + 1
	}
	return Record{Releases: releases}
}

func describe(r Record) string {
	var lines []string
	for _, release := range r.Releases {
		lines = append(lines, fmt.Sprint(release.Number, " ", release.Status, " ", release.Commit))
	}
	return strings.Join(lines, ", ")
}

func TestEnded(t *testing.T) {
	first, awaiting := good("x", "a1"), releaseOf(result.AwaitingPromotion, "y", "a2!")
	for _, c := range []struct {
		name    string
		before  Record
		outcome Outcome
		want    string
	}{
		{"naming what runs", Record{}, Outcome{Release: first}, "1 healthy x"},
		{"a first run that fails and writes nothing", Record{}, Outcome{Release: failed("x")}, ""},
		{"a first run that fails", Record{}, Outcome{Release: failed("x", "a1!"), MadeVersions: true}, "1 failed x"},
		{"no change", recordOf(first), Outcome{Release: good("y", "a1")}, "1 healthy x"},
		{"a forced restart", recordOf(first), Outcome{Release: good("y", "a1"), MadeVersions: true}, "1 healthy x"},
		{"a new spec", recordOf(first), Outcome{Release: good("y", "a2")}, "1 healthy x, 2 healthy y"},
		{"a job becomes an orphan", recordOf(good("x", "a1", "b1")), Outcome{Release: good("y", "a1", "b1~")}, "1 healthy x, 2 healthy y"},
		{"an orphan is pruned", recordOf(good("x", "a1", "b1~")), Outcome{Release: good("y", "a1")}, "1 healthy x"},
		{"a failure that was taken back", recordOf(first), Outcome{Release: failed("y", "a1"), MadeVersions: true}, "1 healthy x, 2 failed y"},
		{"no change after that", recordOf(first, failed("y", "a1")), Outcome{Release: good("z", "a1")}, "1 healthy x, 2 failed y"},
		{"what had failed passes", recordOf(failed("x", "a1!")), Outcome{Release: good("y", "a1")}, "1 failed x, 2 healthy y"},
		{"the same commit after a kill", recordOf(first, started("y", "a1?")), Outcome{Release: good("y", "a2")}, "1 healthy x, 2 healthy y"},
		{
			"the same commit after two kills", recordOf(first, started("y", "a1?"), started("y", "a1?")),
			Outcome{Release: good("y", "a2")}, "1 healthy x, 2 cancelled y, 3 healthy y",
		},
		{
			"the same files fail after a kill", recordOf(first, started("y", "a1?")),
			Outcome{Release: failed("y", "a1"), MadeVersions: true}, "1 healthy x, 2 failed y",
		},
		{
			"other resources of the same commit fail after a kill", recordOf(first, started("y", "a1?")),
			Outcome{Release: failed("y", "a2!"), MadeVersions: true}, "1 healthy x, 2 cancelled y, 3 failed y",
		},
		{"another commit after a kill", recordOf(first, started("y", "a1?")), Outcome{Release: good("z", "a2")}, "1 healthy x, 2 cancelled y, 3 healthy z"},
		{"new canaries after a failure", recordOf(first, failed("y", "a2!")), Outcome{Release: awaiting, MadeVersions: true}, "1 healthy x, 2 failed y, 3 awaiting-promotion y"},
		{"a promotion", recordOf(first, awaiting), Outcome{Release: good("z", "a2"), OnlyFinishes: true}, "1 healthy x, 2 healthy y"},
		{"a failed promotion of a good release", recordOf(first), Outcome{Release: failed("z", "a1"), OnlyFinishes: true}, "1 healthy x"},
	} {
		t.Run(c.name, func(t *testing.T) {
			was := describe(c.before)
			if got := describe(c.before.Ended(c.outcome)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if now := describe(c.before); now != was {
				t.Errorf("the record from before has changed from %q to %q", was, now)
			}
		})
	}
}

func TestARecordKeepsTwentyReleasesAndTheLastGoodOne(t *testing.T) {
	r := recordOf(good("x", "a1"), good("x", "a2"))
	for range 25 {
		r = r.Ended(Outcome{Release: failed("y", "a3!"), MadeVersions: true})
	}
	span := func() string {
		return fmt.Sprint(len(r.Releases), r.Releases[0].Number, r.Releases[1].Number, r.Latest().Number)
	}
	if got, want := span(), "21 2 8 27"; got != want {
		t.Errorf("the length, and the first, second and last number are %s, want %s", got, want)
	}
	r = r.Ended(Outcome{Release: good("z", "a4")})
	if got, want := span(), "20 9 10 28"; got != want {
		t.Errorf("after a good release they are %s, want %s", got, want)
	}
}

func TestRunningAndSaid(t *testing.T) {
	one, two := good("", "a1"), good("", "a2")
	for _, c := range []struct {
		name    string
		record  Record
		running int
		said    []string
	}{
		{"no record", Record{}, 0, nil},
		{"good releases", recordOf(one, two), 2, []string{"a2"}},
		{"a failure", recordOf(one, two, failed("", "a3!")), 3, []string{"a3", "a2"}},
		{"a failure that was taken back", recordOf(one, two, failed("", "a2")), 2, []string{"a2", "a2"}},
		{"a kill", recordOf(one, started("", "a1?")), 2, []string{"a1", "a1"}},
		{"no good release", recordOf(failed("", "a1!"), failed("", "a2!")), 2, []string{"a2", "a1"}},
		{"a job that has left", recordOf(one, good("", "b1")), 2, nil},
	} {
		var said []string
		for _, group := range c.record.Said(Name{ID: "a"}.Ref()) {
			said = append(said, group.Name)
		}
		if running := c.record.Running().Number; running != c.running || !slices.Equal(said, c.said) {
			t.Errorf("%s: release %d runs and the files have said %v, want %d and %v", c.name, running, said, c.running, c.said)
		}
	}
}

func TestReleaseWith(t *testing.T) {
	killed := started("2", "a1?")
	killed.Jobs[0].Intent = "a2"
	for name, c := range map[string]struct {
		record Record
		// want has the releases of the specs a1, a2 and a3.
		want []int
	}{
		"two that have passed":             {recordOf(good("1", "a1"), good("2", "a2")), []int{1, 2, 0}},
		"two that have failed":             {recordOf(good("1", "a1"), failed("2", "a2!"), failed("3", "a3!")), []int{1, 2, 3}},
		"one that was taken back":          {recordOf(good("1", "a1"), failed("2", "a1"), good("3", "a3")), []int{1, 0, 3}},
		"a rollback":                       {recordOf(good("1", "a1"), good("2", "a2"), good("1", "a1")), []int{3, 2, 0}},
		"a job in doubt":                   {recordOf(good("1", "a1"), killed), []int{1, 2, 0}},
		"a job beside one that has failed": {recordOf(good("1", "a1", "b1"), failed("2", "a1", "b2!")), []int{1, 0, 0}},
	} {
		var got []int
		for _, spec := range []string{"a1", "a2", "a3"} {
			got = append(got, c.record.ReleaseWith(jobspec.Ref{ID: "a"}, spec))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got the releases %v, want %v", name, got, c.want)
		}
	}
}

func TestFingerprint(t *testing.T) {
	// Records hold fingerprints, so another value here would run every once job again.
	// It is the start of the SHA-256 of [{"ID":"migrate","Type":"batch"},{"STEP":"1"}].
	const known = "c5029f14e5b3d95445750db2"
	config := map[string]string{"STEP": "1"}
	for _, c := range []struct {
		name   string
		job    api.Job
		config map[string]string
		isSame bool
	}{
		{"the job itself", api.Job{}, config, true},
		{"empty values", api.Job{Meta: map[string]string{}, Stop: new(false), Priority: new(0), Datacenters: []string{}}, config, true},
		{"another job", api.Job{Priority: new(1)}, config, false},
		{"another config", api.Job{}, map[string]string{"STEP": "2"}, false},
	} {
		c.job.ID, c.job.Type = new("migrate"), new("batch")
		if got := Fingerprint(&c.job, c.config); (got == known) != c.isSame {
			t.Errorf("%s: got %s beside %s, and being the same should be %t", c.name, got, known, c.isSame)
		}
	}
}
