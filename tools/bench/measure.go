package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// sample is one run of a program.
type sample struct {
	start     time.Time
	wall, cpu time.Duration
	output    []byte
	// arrivals notes how long output was at each write.
	arrivals []arrival
	// memory is the sum of the peak resident sizes of the process and its children.
	memory int64
	// ownMemory is the peak resident size of the process alone.
	ownMemory int64
	// physical is the most that they held at once, with the pages that they share counted once.
	physical int64
}

type arrival struct {
	at     time.Time
	length int
}

func (s *sample) Write(p []byte) (int, error) {
	s.output = append(s.output, p...)
	s.arrivals = append(s.arrivals, arrival{time.Now(), len(s.output)})
	return len(p), nil
}

// printed returns when text first appeared, or the zero time.
func (s *sample) printed(text string) time.Time {
	for _, a := range s.arrivals {
		if bytes.Contains(s.output[:a.length], []byte(text)) {
			return a.at
		}
	}
	return time.Time{}
}

// run is a command, and how it must end.
type run struct {
	address string
	args    []string
	exit    int
	// weigh polls for memory, which costs some time.
	weigh bool
}

func (b *bench) measure(r run) *sample {
	cmd := exec.CommandContext(b.ctx, r.args[0], r.args[1:]...)
	s := &sample{start: time.Now()}
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, s, s
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "NOMAD_ADDR=" + r.address, "CHECKPOINT_DISABLE=1", "DOCKER_HOST=" + os.Getenv("DOCKER_HOST")}
	must(0, cmd.Start())
	done, peaks := make(chan error), map[string]int64{}
	go func() { done <- cmd.Wait() }()
	var poll <-chan time.Time
	if r.weigh {
		poll = time.Tick(10 * time.Millisecond)
	}
	for s.wall == 0 {
		select {
		case <-poll:
			s.physical = max(s.physical, notePeaks(fmt.Sprint(cmd.Process.Pid), peaks))
		case <-done:
			s.wall = time.Since(s.start)
		}
	}
	if code := cmd.ProcessState.ExitCode(); code != r.exit {
		panic(fmt.Sprintf("%s exited %d, not %d:\n%s", r.args, code, r.exit, s.output))
	}
	s.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	s.ownMemory = peaks[fmt.Sprint(cmd.Process.Pid)]
	for _, peak := range peaks {
		s.memory += peak
	}
	return s
}

// notePeaks returns the present proportional set size of a process and its children.
func notePeaks(pid string, peaks map[string]int64) (physical int64) {
	read := func(file, field string) (kB int64) {
		text, _ := os.ReadFile("/proc/" + pid + "/" + file)
		_, rest, _ := strings.Cut(string(text), "\n"+field+":")
		_, _ = fmt.Sscan(rest, &kB)
		return kB << 10
	}
	peaks[pid], physical = max(peaks[pid], read("status", "VmHWM")), read("smaps_rollup", "Pss")
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			physical += notePeaks(child, peaks)
		}
	}
	return physical
}

// race runs the two in turn, n times, and returns the median time of each.
func (b *bench) race(n int, ours, theirs func(i int) run) (our, their time.Duration) {
	var ourTimes, theirTimes []time.Duration
	for i := range n {
		ourTimes, theirTimes = append(ourTimes, b.measure(ours(i)).wall), append(theirTimes, b.measure(theirs(i)).wall)
	}
	return median(ourTimes), median(theirTimes)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.0f MB", float64(bytes)/1e6) }
