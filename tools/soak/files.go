package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

const (
	manifestFile = "nomad-deploy.yml"
	configName   = "LEVEL"
	secretName   = "TOKEN"
	// crashCode is the exit code of every task that crashes.
	crashCode = 42
)

// A service's template reads a Nomad Variable as it starts. If that names one build, all others crash.
//
// The deadlines are long, so that a busy machine fails no good release. A bad one
// still fails soon, as it has no restarts and no reschedules.
const jobTemplate = `job "[[.ID]]" {
  type = "[[if .IsService]]service[[else]]batch[[end]]"
  [[- if .IsPeriodic]]
  periodic { crons = ["0 0 29 2 *"] }
  [[- end]]
  group "app" {
    count = [[.Count]]
    ephemeral_disk { size = 10 }
    [[- if .Scales]]
    scaling {
      min = 1
      max = 5
    }
    [[- end]]
    [[- if .IsService]]
    update {
      max_parallel      = 5
      canary            = [[if .HasCanary]]1[[else]]0[[end]]
      auto_revert       = [[.AutoReverts]]
      min_healthy_time  = "500ms"
      healthy_deadline  = "2m"
      progress_deadline = "3m"
    }
    [[- end]]
    restart {
      attempts = 0
      mode     = "fail"
    }
    reschedule {
      attempts  = 0
      unlimited = false
    }
    task "main" {
      driver = "mock_driver"
      env { BUILD = "[[.Build]]" }
      [[- if .IsService]]
      config {
        run_for   = "[[if .Crashes]]1ms[[else]]${RUN_FOR}[[end]]"
        exit_code = [[.CrashCode]]
      }
      template {
        destination = "local/env"
        env         = true
        change_mode = "noop"
        data        = <<-END
          {{ with nomadVar "soak/[[.ID]]" }}
          RUN_FOR={{ if eq .starts.Value "any" "[[.Build]]" }}24h{{ else }}1ms{{ end }}
          {{ end }}
        END
      }
      [[- else]]
      config { run_for = "200ms" }
      [[- end]]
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

func (w *world) jobFile(r role, file spec) (string, error) {
	var text strings.Builder
	err := template.Must(template.New("job").Delims("[[", "]]").Parse(jobTemplate)).Execute(&text, struct {
		ID, Build                                                      string
		Count, Memory, CrashCode                                       int
		IsService, IsPeriodic, Scales, HasCanary, AutoReverts, Crashes bool
	}{
		ID: w.id(r), Build: file.build, Count: file.count, Memory: file.memory, CrashCode: crashCode,
		IsService: r.isService(), IsPeriodic: r == report, Scales: r == web,
		HasCanary: r == web && w.shape.hasCanary, AutoReverts: w.shape.autoReverts, Crashes: file.crashes(),
	})
	return text.String(), err
}

// checkOut writes a commit's job files and its manifest.
func (w *world) checkOut(files commit) error {
	settings := map[role]string{
		migrate: when(w.shape.isNamed, "once: true"),
		backend: when(w.shape.hasMigration, "needs: migrate"),
		web:     fmt.Sprintf("needs: backend, secrets: %s, config: {%s: %s}", secretName, configName, files[web].config),
	}
	manifest := "version: 1\n" + when(w.shape.isNamed, "name: "+w.name+"\n") + "jobs:\n"
	for _, r := range w.shape.jobs() {
		text, err := w.jobFile(r, files[r])
		if err != nil {
			return err
		}
		err = os.WriteFile(filepath.Join(w.dir, r.String()+".nomad.hcl"), []byte(text), 0o600)
		if err != nil {
			return err
		}
		manifest += fmt.Sprintf("  %s: {file: %[1]s.nomad.hcl, %s}\n", r, settings[r])
	}
	return os.WriteFile(filepath.Join(w.dir, manifestFile), []byte(manifest), 0o600)
}
