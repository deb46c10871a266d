package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// shellJob writes a job whose tasks run a script.
func (b *bench) shellJob(id, kind string, count int, inGroup, script string) string {
	return b.write(id+".hcl", fmt.Sprintf(`job %q {
  type = %q
  group "app" {
    count = %d
    ephemeral_disk { size = 30 }
    %s
    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      logs {
        max_files     = 2
        max_file_size = 5
      }
      resources {
        cpu    = 10
        memory = 10
      }
    }
  }
}`, id, kind, count, inGroup, script))
}

// output measures how soon a task's line is printed, and what tasks that flood their logs cost.
func (b *bench) output() {
	const lines = 20
	ticking := b.shellJob("ticking", "batch", 1, "", fmt.Sprintf(`for i in $(seq %d); do echo "written at $(date +%%s%%N)."; sleep 0.37; done`, lines))
	s := b.measure(run{address: b.agent().Address, args: []string{b.program, "deploy", ticking}})
	var delays []time.Duration
	for _, match := range regexp.MustCompile(`written at (\d+)\.`).FindAllStringSubmatch(string(s.output), -1) {
		delays = append(delays, s.printed(match[0]).Sub(time.Unix(0, must(strconv.ParseInt(match[1], 10, 64)))))
	}
	row("From a batch job's writing a line to its being printed: the longest of 20", seconds(slices.Max(delays)),
		"`nomad job run`: never", "1 s", len(delays) == lines && slices.Max(delays) < time.Second)

	const rounds = 3
	var times [2][]time.Duration
	var memory int64
	for range rounds {
		for i, follows := range []string{"true", "false"} {
			s := b.flood(follows)
			times[i] = append(times[i], s.wall)
			memory = max(memory, s.memory)
		}
	}
	with, without := median(times[0]), median(times[1])
	row("100 allocations that each print 1 MB a second, with `follow-logs: true`, median of 3", seconds(with),
		"with `false`: "+seconds(without), "1.1 times that", 10*with <= 11*without)
	row("The same: peak memory", megabytes(memory), "", "100 MB", memory < 100e6)
}

// flood deploys to an agent of its own, so that no earlier deploy's tasks take its time.
func (b *bench) flood(follows string) *sample {
	agent := must(nomadtest.Start(b.ctx, nomadtest.Options{}))
	defer agent.Stop()
	megabyte := b.write("megabyte", strings.Repeat(strings.Repeat("x", 999)+"\n", 1000))
	file := b.shellJob("flood", "service", 100, "update {\nmax_parallel = 100\nmin_healthy_time = \"10s\"\n}", "while cat "+megabyte+"; do sleep 1; done")
	return b.measure(run{address: agent.Address, args: []string{b.program, "deploy", file, "--follow-logs=" + follows}, weigh: true})
}
