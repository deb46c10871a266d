package main

import (
	"fmt"
	"strings"
	"text/template"

	"github.com/hashicorp/nomad/api"
)

// shape is what all job files of a sequence have in common.
type shape struct {
	Type        string
	Count       int
	Deployments bool
	Canary      bool
	AutoRevert  bool
	Scaling     bool
	Reschedule  bool
	Secrets     bool
}

func (s shape) runsForever() bool { return s.Type != api.JobTypeBatch }

func (s shape) String() string {
	words := []string{fmt.Sprintf("%s job, count %d", s.Type, s.Count)}
	add := func(has bool, word string) {
		if has {
			words = append(words, word)
		}
	}
	add(s.runsForever() && !s.Deployments, "no deployments")
	add(s.Canary, "canary")
	add(s.AutoRevert, "auto_revert")
	add(s.Scaling, "scaling")
	add(s.Reschedule, "one reschedule")
	add(s.Secrets, "secrets")
	return strings.Join(words, ", ")
}

// quality is how a release behaves.
type quality string

const (
	good quality = "good"
	// slow takes seconds to start.
	slow quality = "slow"
	// late crashes a few times, and starts within the restarts that its job gives it.
	late     quality = "late"
	crashing quality = "crashing"
	// misplaced names a datacenter that does not exist.
	misplaced quality = "misplaced"
	// retyped has another job type, which Nomad refuses only when the job is registered.
	retyped quality = "retyped"
)

// release is one job file. Its name is in the job's meta, so a version or an allocation tells which release it is.
type release struct {
	number  int
	quality quality
	// memory is in MB. Unset, it is the least that Nomad takes.
	memory int
}

func (r release) name() string { return fmt.Sprintf("%s-%02d", r.quality, r.number) }

// crashCode is the exit code of every task that crashes.
const crashCode = 42

// restartAttempts is what every release gets but a crashing one.
const restartAttempts = 10

// A mock task cannot be killed from outside. So its template reads a Nomad Variable, and
// the task crashes for as long as that names its allocation or its release.
//
// The deadlines are long, so that a busy machine fails no good release. A bad one
// still fails soon, as it runs out of restarts and reschedules.
const jobTemplate = `job "[[.ID]]" {
  type        = "[[.Type]]"
  datacenters = ["[[if eq .Quality "misplaced"]]cd1[[else]]dc1[[end]]"]
  meta { release = "[[.Release]]" }
  group "app" {
    count = [[.Count]]
    ephemeral_disk { size = 10 }
    [[- if .Scaling]]
    scaling {
      min = 0
      max = 5
    }
    [[- end]]
    [[- if .Deployments]]
    update {
      max_parallel      = 2
      canary            = [[if .Canary]]1[[else]]0[[end]]
      auto_revert       = [[.AutoRevert]]
      min_healthy_time  = "500ms"
      healthy_deadline  = "2m"
      progress_deadline = "3m"
    }
    [[- else if ne .Type "batch"]]
    update { max_parallel = 0 }
    [[- end]]
    restart {
      attempts = [[if eq .Quality "crashing"]]1[[else]][[.Attempts]][[end]]
      delay    = "250ms"
      interval = "1h"
      mode     = "fail"
    }
    [[- if ne .Type "system"]]
    reschedule {
      attempts       = [[if .Reschedule]]1[[else]]0[[end]]
      delay          = "5s"
      delay_function = "constant"
      interval       = "1h"
      unlimited      = false
    }
    [[- end]]
    task "main" {
      driver = "mock_driver"
      config {
        [[- if eq .Quality "crashing"]]
        run_for   = "1ms"
        exit_code = [[.CrashCode]]
        [[- else if eq .Type "batch"]]
        run_for = "300ms"
        [[- else]]
        run_for   = "${RUN_FOR}"
        exit_code = [[.CrashCode]]
        [[- end]]
        [[- if eq .Quality "slow"]]
        start_block_for = "2s"
        [[- end]]
      }
      template {
        destination = "local/env"
        env         = true
        splay       = "1ms"
        data        = <<-END
          {{ with nomadVar "soak/[[.ID]]" }}{{ $names := .crashing.Value | split " " }}
          RUN_FOR={{ if or (in $names (env "NOMAD_ALLOC_ID")) (in $names "[[.Release]]") }}1ms{{ else }}24h{{ end }}
          {{ end }}
        END
      }
      logs {
        disabled      = true
        max_files     = 1
        max_file_size = 1
      }
      resources {
        cpu    = 10
        memory = [[.Memory]]
      }
    }
  }
}
`

// jobFile returns the HCL of a release.
func jobFile(id string, s shape, r release) (string, error) {
	if r.quality == retyped {
		s = shape{Type: api.JobTypeBatch, Count: 1}
	}
	var text strings.Builder
	err := template.Must(template.New("job").Delims("[[", "]]").Parse(jobTemplate)).Execute(&text, struct {
		shape
		ID, Release                 string
		Quality                     quality
		CrashCode, Attempts, Memory int
	}{s, id, r.name(), r.quality, crashCode, restartAttempts, max(r.memory, 10)})
	return text.String(), err
}
