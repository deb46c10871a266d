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

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/script"
)

// version is set by the linker in a release, and never changes afterwards.
var version string

func main() {
	children := map[string]func(io.Reader, io.Writer) error{artifact.ChildCommand: artifact.Serve, script.ChildCommand: script.Serve}
	if len(os.Args) == 2 && children[os.Args[1]] != nil {
		if err := children[os.Args[1]](os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// A log that closes early must not end a deploy before it writes its outputs.
	signal.Ignore(syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
	}()

	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	os.Exit(run(ctx, os.Args[1:], env))
}

func run(ctx context.Context, args []string, env map[string]string) int {
	isAction := len(args) == 0 && env["GITHUB_ACTIONS"] == "true"
	var line config.CommandLine
	var findings result.Findings
	if !isAction {
		line, findings = config.FromArgs(args)
	}
	name := config.Command(strings.Join(line.Values["command"], ""))
	switch {
	case !isAction && len(args) == 0:
		fmt.Fprint(os.Stderr, config.Help(""))
		return result.Rejected.ExitCode()
	case line.Help && !findings.Refused():
		fmt.Print(config.Help(name))
		return 0
	case line.Version && !findings.Refused():
		fmt.Println("nomad-deploy", currentVersion())
		return 0
	}

	s := newSession(env, line.JSON || name == config.Render)
	if isAction {
		line.Values = config.FromInputs(s.runner.Inputs())
	}
	cfg, refused := config.New(line.Values, env, isAction)
	for _, secret := range cfg.Secrets() {
		s.log.Secret(secret)
	}
	if !findings.Refused() {
		findings = refused
	}
	res := result.Refusal(findings)
	if !findings.Refused() {
		res = s.execute(ctx, cfg)
	}
	res = s.finish(ctx, res, cfg)
	if printedJob := cfg.Command == config.Render && res.Status.OK(); line.JSON && !printedJob {
		fmt.Println(s.log.JSON(res))
	}
	return res.Status.ExitCode()
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}
