package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

const testFile = "test.nomad.hcl"

// The test asks the same server as the runner's probe would.
const testTemplate = `job %q {
  type = "batch"
  group "test" {
    ephemeral_disk { size = 10 }
    task "curl" {
      driver = "raw_exec"
      config {
        command = "curl"
        args    = ["-sSf", "--noproxy", "*", %q]
      }
      logs {
        max_files     = 1
        max_file_size = 1
      }
      resources {
        cpu    = 10
        memory = 16
      }
    }
  }
}
`

// testID starts the ID of each run of the test.
func (w *world) testID() string { return w.name + "-test" }

func (w *world) writeTest() error {
	return os.WriteFile(filepath.Join(w.dir, testFile), fmt.Appendf(nil, testTemplate, w.testID(), w.probe.URL), 0o600)
}

// testRuns returns the IDs of the test's jobs that Nomad has, each with whether it may still run.
func (w *world) testRuns() (map[string]bool, error) {
	if !w.shape.isTested {
		return nil, nil
	}
	jobs, _, err := w.API.Jobs().PrefixList(w.testID())
	mayRun := map[string]bool{}
	for _, job := range jobs {
		var ended int
		for _, group := range job.JobSummary.Summary {
			ended += group.Complete + group.Failed
		}
		mayRun[job.ID] = !job.Stop && ended == 0
	}
	return mayRun, err
}

// noteTests takes the test's jobs from before a run. It notes those that the run has left running, and takes their writes out of the run's.
func (w *world) noteTests(r *run, before map[string]bool) error {
	after, err := w.testRuns()
	for id, mayRun := range after {
		if _, isOld := before[id]; isOld {
			continue
		}
		if mayRun {
			r.runningTests = append(r.runningTests, id)
		}
		if i := slices.IndexFunc(r.writes, func(write nomadtest.Request) bool { return write.Path == "/v1/jobs" }); i >= 0 {
			r.testWrites, r.writes = append(r.testWrites, r.writes[i]), slices.Delete(r.writes, i, i+1)
		}
	}
	r.writes = slices.DeleteFunc(r.writes, func(write nomadtest.Request) bool { return strings.HasPrefix(path.Base(write.Path), w.testID()) })
	return err
}

func noTestIsLeftRunning(_ observation, r run) error {
	if !r.killed && len(r.runningTests) > 0 {
		return fmt.Errorf("the job %s has neither ended nor been stopped", r.runningTests[0])
	}
	return nil
}
