// Command bench measures nomad-deploy beside its peers, on throwaway agents.
// Its arguments are the program, and the benchmarks to run if not all. It needs
// Linux, curl, tar and docker-registry. Run it with `make bench`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// bench is one benchmark's surroundings. Its methods panic on any failure: a
// figure from a run that went wrong must not be printed.
type bench struct {
	ctx                 context.Context
	program, nomad, dir string
	cleanups            []func()
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	program, nomad := must(filepath.Abs(os.Args[1])), must(nomadtest.Binary(ctx, nomadtest.Current))
	fmt.Printf("%d cores, %s/%s, Nomad %s\n\n| Measure | nomad-deploy | Peer | Target |\n|---|---|---|---|\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, nomadtest.Current)
	for _, benchmark := range []struct {
		name string
		run  func(*bench)
	}{
		{"check", (*bench).check}, {"artifact", (*bench).artifact}, {"healthy", (*bench).healthy}, {"many", (*bench).many},
		{"layers", (*bench).layers}, {"placement", (*bench).placement}, {"large", (*bench).large}, {"image", (*bench).image},
		{"images", (*bench).images}, {"unchanged", (*bench).unchanged}, {"probes", (*bench).probes}, {"growth", (*bench).growth}, {"failures", (*bench).failures},
		{"record", (*bench).record},
	} {
		if only := os.Args[2:]; len(only) == 0 || slices.Contains(only, benchmark.name) {
			(&bench{ctx: ctx, program: program, nomad: nomad}).with(benchmark.run)
		}
	}
}

func (b *bench) with(run func(*bench)) {
	b.dir = must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(b.dir)
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
	}()
	run(b)
}

func (b *bench) agent() *nomadtest.Agent {
	agent := must(nomadtest.Start(b.ctx, nomadtest.Options{}))
	b.cleanups = append(b.cleanups, agent.Stop)
	return agent
}

func (b *bench) write(name, text string) string {
	path := filepath.Join(b.dir, name)
	must(0, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// mockJob writes a job of tasks that cost the machine nothing.
func (b *bench) mockJob(id string, count int, inGroup string) string {
	return b.write(id+".hcl", fmt.Sprintf(`job %q {
  group "app" {
    count = %d
    ephemeral_disk { size = 10 }
    %s
    task "main" {
      driver = "mock_driver"
      config { run_for = "1h" }
      logs {
        disabled      = true
        max_files     = 1
        max_file_size = 1
      }
      resources {
        cpu    = 10
        memory = 10
      }
    }
  }
}`, id, count, inGroup))
}

func row(measure, ours, peer, target string, met bool) {
	if !met {
		target += " (MISSED)"
	}
	fmt.Printf("| %s | %s | %s | %s |\n", measure, ours, peer, target)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
