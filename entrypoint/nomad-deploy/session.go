package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/nomaddeploy/nomad-deploy/internal/command"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/github"
	"github.com/nomaddeploy/nomad-deploy/internal/report"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// session is where a run's reports go.
type session struct {
	env map[string]string
	out io.Writer
	log *report.Log
	// runner is nil outside GitHub Actions.
	runner *github.Runner
}

func newSession(env map[string]string, stdoutIsData bool) *session {
	s := &session{env: env, out: os.Stdout}
	if stdoutIsData {
		s.out = os.Stderr
	}
	if s.runner = github.Detect(env, s.out); s.runner != nil {
		s.log = report.NewLog(s.out, s.runner)
	} else {
		s.log = report.NewLog(s.out, nil)
	}
	return s
}

func (s *session) execute(ctx context.Context, cfg *config.Config) (res result.Result) {
	// Go's own exit code for a panic is 2, which would promise that nothing was written.
	defer func() {
		if cause := recover(); cause != nil {
			res = result.Crash(cause, debug.Stack())
		}
	}()
	host := command.Host{
		Observer: s.log, Stdin: os.Stdin, Environ: s.env,
		Print: func(json []byte) { fmt.Println(report.Inert(json)) },
	}
	host.Executable, _ = os.Executable() // without it, artifacts are "not verified"
	if cfg.Action {
		host.Workspace = s.runner.Workspace()
	}
	return command.Run(ctx, cfg, host)
}

// finish writes every report, and the log's last. One that cannot be written is
// a warning: it must not turn a finished deploy into a crash.
func (s *session) finish(res result.Result, cfg *config.Config) result.Result {
	if s.runner != nil {
		if err := s.publish(s.log.Complete(res)); err != nil {
			s.log.Warn(result.Warnf(result.CodeGitHub, "%v.", err))
		}
	}
	res = s.log.Complete(res)
	out := s.out
	if s.runner == nil && res.Status == result.Rejected {
		out = os.Stderr
	}
	if cfg.Command != config.Render || !res.Status.OK() {
		s.log.Conclude(out, res)
	}
	return res
}

func (s *session) publish(res result.Result) error {
	summaryErr := s.runner.AddSummary(report.MaxSummary, func(limit int) string { return s.log.Markdown(res, limit) })
	for _, output := range s.log.Outputs(res) {
		if err := s.runner.SetOutput(output.Name, output.Value); err != nil {
			return err
		}
	}
	return summaryErr
}
