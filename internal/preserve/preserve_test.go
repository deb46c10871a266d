package preserve

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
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
		merged := Merge(parse(c.file), live, record, config.Options{PreserveResources: true}, nil)
		got := merged.Spec.Job.TaskGroups[0].Tasks[0].Resources
		if *got.MemoryMB != c.wantMB || *got.CPU != 500 || merged.ChangesResources != (c.wantMB != 64) {
			t.Errorf("%+v: memory is %d, cpu is %d, and ChangesResources is %t", c, *got.MemoryMB, *got.CPU, merged.ChangesResources)
		}
	}
}
