// Command nomad-deploy deploys Nomad jobs, as a GitHub Action and as a CLI.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/script"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// version is set by the linker in a release, and never changes afterwards.
var version string

func main() {
	children := map[string]func(io.Reader, io.Writer) error{
		artifact.ChildCommand: artifact.Serve, jobspec.ChildCommand: jobspec.Serve, script.ChildCommand: script.Serve,
	}
	if len(os.Args) == 2 && children[os.Args[1]] != nil {
		if err := children[os.Args[1]](os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	stdout := &output{to: os.Stdout}
	s := &session{env: parseEnvironment(os.Environ()), stdin: os.Stdin, stdout: stdout, stderr: os.Stderr}
	s.terminals = terminals{stdout: term.IsTerminal(int(os.Stdout.Fd())), stderr: term.IsTerminal(int(os.Stderr.Fd()))}
	exitCode := s.guard(func() int { return s.run(untilStepEnds(untilSignal(), s.env), os.Args[1:]) })
	os.Exit(s.unlessDataWasLost(exitCode, stdout))
}

// untilSignal returns a context that SIGINT or SIGTERM ends. A second signal ends the process.
func untilSignal() context.Context {
	// A log that closes early must not end a deploy before it writes its outputs.
	signal.Ignore(syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		// One cancellation can arrive twice: timeout(1) signals the process, and then its group.
		firstAt := time.Now()
		for time.Since(firstAt) < 250*time.Millisecond {
			<-signals
		}
		exitAtOnce()
	}()
	return ctx
}

// exitAtOnce ends the process with no report, even if standard error takes no more.
func exitAtOnce() {
	exit := func() { os.Exit(result.Cancelled.ExitCode()) }
	time.AfterFunc(100*time.Millisecond, exit)
	fmt.Fprintln(os.Stderr, "cancelled by a second signal, with no report. Look at the job in Nomad before you run this again.")
	exit()
}

func parseEnvironment(entries []string) map[string]string {
	env := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}
