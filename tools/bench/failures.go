package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// failure is a job that never becomes healthy, and the targets for reporting that.
type failure struct {
	id, title string
	// job returns the job's HCL. Its task creates the file stamp when the failure begins.
	job func(id, stamp string) string
	// cause is the text that tells a user what is wrong.
	cause                  string
	causeWithin, redWithin time.Duration
}

const crashCause = "DATABASE_URL is not set"

func crashingJob(id, stamp string) string {
	return fmt.Sprintf(`job %q {
  task "main" {
    driver = "raw_exec"
    config {
      command = "/bin/sh"
      args    = ["-c", "[ -e %[2]s ] || touch %[2]s; echo %s >&2; exit 1"]
    }
  }
}`, id, stamp, crashCause)
}

// failingCheckJob runs, but never listens on the port that its check asks.
func failingCheckJob(id, stamp string) string {
	return fmt.Sprintf(`job %[1]q {
  group "app" {
    network {
      port "http" {}
    }
    service {
      name     = %[1]q
      provider = "nomad"
      port     = "http"
      check {
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "2s"
      }
    }
    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "[ -e %[2]s ] || touch %[2]s; exec sleep 3600"]
      }
    }
  }
}`, id, stamp)
}

// failures takes ten minutes, because that is how long the peer takes. Its four runs only wait, so they go side by side.
func (b *bench) failures() {
	address := b.agent().Address
	failures := []failure{
		{"crash", "Crash loop", crashingJob, crashCause, 3 * time.Second, 75 * time.Second},
		{"check", "Failing HTTP check", failingCheckJob, "connection refused", 45 * time.Second, 320 * time.Second},
	}
	ours, theirs := make([]timing, len(failures)), make([]timing, len(failures))
	var runs []func()
	for i, f := range failures {
		runs = append(runs,
			func() { ours[i] = b.timeFailure(f, "ours", address, b.program, "deploy") },
			func() { theirs[i] = b.timeFailure(f, "theirs", address, b.nomad, "job", "run") })
	}
	parallel.Each(len(runs), len(runs), func(i int) { runs[i]() })
	for i, f := range failures {
		row(f.title+" on default settings: from the task's start to the cause", ours[i].causeText(),
			"`nomad job run`: "+theirs[i].causeText(), seconds(f.causeWithin), ours[i].toldCause && ours[i].toCause <= f.causeWithin)
		row(f.title+" on default settings: time to red", seconds(ours[i].toRed), "`nomad job run`: "+seconds(theirs[i].toRed),
			seconds(f.redWithin), ours[i].toRed <= f.redWithin)
	}
}

// timing is how soon one program reported a failure.
type timing struct {
	toldCause      bool
	toCause, toRed time.Duration
}

func (t timing) causeText() string {
	if !t.toldCause {
		return "never"
	}
	return seconds(t.toCause)
}

func (b *bench) timeFailure(f failure, who, address string, command ...string) timing {
	id := who + "-" + f.id
	stamp := filepath.Join(b.dir, id)
	file := b.write(id+".hcl", f.job(id, stamp))
	s := b.measure(run{address: address, args: append(command, file), exit: 1})
	printed := s.printed(f.cause)
	return timing{toldCause: !printed.IsZero(), toCause: printed.Sub(must(os.Stat(stamp)).ModTime()), toRed: s.wall}
}
