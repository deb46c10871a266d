package preserve

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

func resources(t *testing.T, body string) api.Resources {
	t.Helper()
	spec, findings := jobspec.Parse("f", []byte("job \"j\" {\ntask \"t\" {\nresources {\n"+body+"\n}\n}\n}"), jobspec.Options{})
	if spec == nil {
		t.Fatal(findings)
	}
	return *jobspec.Canonical(spec.Job).TaskGroups[0].Tasks[0].Resources
}

func TestMergeResources(t *testing.T) {
	for _, c := range []struct {
		file, live, want string
		kept             int
		adds             bool
	}{
		{"memory = 64", "memory = 64", "memory = 64", 0, false},
		{"memory = 32\ncpu = 1", "memory = 64\ncpu = 2", "memory = 64\ncpu = 2", 2, false},
		{"", "memory_max = 900", "memory_max = 900", 1, false},
		{"memory_max = 900", "memory = 64", "memory = 64\nmemory_max = 900", 1, true},
		{"memory = 32\nmemory_max = 48", "memory = 64", "memory = 64", 2, true},
		{"cores = 2", "cpu = 500", "cores = 2", 0, true},
		{"cpu = 500", "cores = 2", "cores = 2", 1, false},
		{"device \"a\" { count = 2 }\ndevice \"b\" {}", `device "a" {}`, "device \"a\" {}\ndevice \"b\" {}", 1, true},
	} {
		got, kept, adds := mergeResources(resources(t, c.file), resources(t, c.live))
		if diff := cmp.Diff(resources(t, c.want), got); diff != "" || len(kept) != c.kept || adds != c.adds {
			t.Errorf("file %q, live %q: kept %q, adds %t\n%s", c.file, c.live, kept, adds, diff)
		}
	}
}

func TestLimitThatKillsTheTaskGivesWayToAHigherOne(t *testing.T) {
	parse := func(resources string) *jobspec.Spec {
		spec, _ := jobspec.Parse("f", []byte("job \"j\" {\ntask \"t\" {\nresources {\n"+resources+"\n}\n}\n}"), jobspec.Options{})
		return spec
	}
	live := jobspec.Canonical(parse("cpu = 500\nmemory = 64").Job)
	for _, c := range []struct {
		file, oomKilled string
		wantMB          int
	}{
		{"memory = 256", "true", 256},
		{"memory = 256", "false", 64},
		{"memory = 32", "true", 64},
	} {
		exit := &api.TaskEvent{Type: api.TaskTerminated, Details: map[string]string{"oom_killed": c.oomKilled}}
		alloc := &api.AllocationListStub{TaskGroup: "t", TaskStates: map[string]*api.TaskState{"t": {Events: []*api.TaskEvent{exit}}}}
		record := &Record{Versions: []*api.Job{live}, Snapshot: verdict.Snapshot{Allocs: []*api.AllocationListStub{alloc}}}
		merged := Merge(parse(c.file), live, record, Rules{Resources: true}, nil)
		got := merged.Spec.Job.TaskGroups[0].Tasks[0].Resources
		if *got.MemoryMB != c.wantMB || *got.CPU != 500 || merged.ChangesResources != (c.wantMB != 64) {
			t.Errorf("%+v: memory is %d, cpu is %d, and ChangesResources is %t", c, *got.MemoryMB, *got.CPU, merged.ChangesResources)
		}
	}
}

func TestAStableVersionShowsWhatRanOnceItsAllocationsAreCollected(t *testing.T) {
	name := jobspec.TaskName{Group: "g", Task: "t"}
	version := func(number uint64, cpu int, edits ...func(*api.Job)) *api.Job {
		task := &api.Task{Name: name.Task, Resources: &api.Resources{CPU: &cpu}}
		job := &api.Job{
			Version: &number, JobModifyIndex: &number, Stable: new(false), Stop: new(false),
			TaskGroups: []*api.TaskGroup{{Name: &name.Group, Count: new(1), Tasks: []*api.Task{task}}},
		}
		for _, edit := range edits {
			edit(job)
		}
		return job
	}
	stable := func(job *api.Job) { job.Stable = new(true) }
	stopped := func(job *api.Job) { job.Stop = new(true) }
	scaledToZero := func(job *api.Job) { job.TaskGroups[0].Count = new(0) }
	noRoom := []*api.Evaluation{{ModifyIndex: 9, Status: api.EvalStatusComplete, FailedTGAllocs: map[string]*api.AllocationMetric{name.Group: {}}}}
	for _, c := range []struct {
		name     string
		versions []*api.Job
		evals    []*api.Evaluation
		// wantCPU is 0 if the file's values apply.
		wantCPU int
	}{
		{"after a crash", []*api.Job{version(2, 120), version(1, 120, stable), version(0, 10, stable)}, nil, 120},
		{"the crashed version had another value", []*api.Job{version(1, 500), version(0, 120, stable)}, nil, 0},
		{"no version was stable", []*api.Job{version(1, 120), version(0, 120)}, nil, 0},
		{"the job was stopped since", []*api.Job{version(2, 120), version(1, 50, stable, stopped), version(0, 50, stable)}, nil, 0},
		{"the stable version ran nothing", []*api.Job{version(1, 120), version(0, 120, stable, scaledToZero)}, nil, 0},
		{"the values fit no longer", []*api.Job{version(1, 120), version(0, 120, stable)}, noRoom, 0},
	} {
		record := &Record{Versions: c.versions, Snapshot: verdict.Snapshot{Evals: c.evals}}
		if got := jobspec.Value(jobspec.Value(record.resourcesThatRan(c.versions[0], name)).CPU); got != c.wantCPU {
			t.Errorf("%s: got a cpu of %d, want %d", c.name, got, c.wantCPU)
		}
	}

	versions := []*api.Job{version(2, 120), version(1, 120, stable), version(0, 10, stable)}
	lingering := &api.AllocationListStub{TaskGroup: name.Group, JobVersion: 0, ClientStatus: api.AllocClientStatusLost}
	record := &Record{Versions: versions, Snapshot: verdict.Snapshot{Allocs: []*api.AllocationListStub{lingering}}}
	if got := *record.resourcesThatRan(versions[0], name).CPU; got != 120 {
		t.Errorf("beside an older version's allocation: got a cpu of %d, want 120", got)
	}
}

func TestAValueThatNothingShowsToHaveRunGivesWayWithAWarning(t *testing.T) {
	parse := func(memory string) *jobspec.Spec {
		spec, _ := jobspec.Parse("f", []byte("job \"j\" {\ntask \"t\" {\nresources {\nmemory = "+memory+"\n}\n}\n}"), jobspec.Options{})
		return spec
	}
	live := jobspec.Canonical(parse("64").Job)
	ran := verdict.Snapshot{Allocs: []*api.AllocationListStub{{TaskGroup: "t"}}}
	noRoom := verdict.Snapshot{Evals: []*api.Evaluation{{Status: api.EvalStatusComplete, FailedTGAllocs: map[string]*api.AllocationMetric{"t": {}}}}}
	ourOwn := Said{{Group: "t", Task: "t"}: {resources(t, "memory = 64")}}
	for _, c := range []struct {
		name     string
		snapshot verdict.Snapshot
		said     Said
		want     []result.Code
	}{
		{"its allocations are collected", verdict.Snapshot{}, nil, []result.Code{result.CodeResourcesReset}},
		{"it was tuned under a name", verdict.Snapshot{}, Said{}, []result.Code{result.CodeResourcesReset}},
		{"a file of the name has set it", verdict.Snapshot{}, ourOwn, nil},
		{"it fits no node", noRoom, nil, nil},
		{"an allocation has run with it", ran, nil, []result.Code{result.CodeResourcesPreserved}},
	} {
		rules := Rules{Resources: true, OnlyTuning: c.said != nil}
		var got []result.Code
		for _, finding := range Merge(parse("32"), live, &Record{Versions: []*api.Job{live}, Snapshot: c.snapshot}, rules, c.said).Findings {
			got = append(got, finding.Code)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", c.name, diff)
		}
	}
}
