package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"runtime/debug"
	"strings"
	"time"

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
		for _, secret := range s.runner.Secrets() {
			s.log.Add(secret)
		}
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
	if s.runner != nil && s.runner.HasIdentity() {
		host.Identity = s.runner.Identity
	}
	return command.Run(ctx, cfg, host)
}

// finish writes every report, and the log's last. One that cannot be written is
// a warning: it must not turn a finished deploy into a crash.
func (s *session) finish(ctx context.Context, res result.Result, cfg *config.Config) result.Result {
	if s.runner != nil && cfg.Comment {
		s.comment(ctx, s.log.Complete(res), cfg)
	}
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

func (s *session) comment(ctx context.Context, res result.Result, cfg *config.Config) {
	// After a signal the comment is still tried, but the report must come within 5 s.
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()

	conn := cfg.Connection
	host := conn.Address
	if address, err := url.Parse(conn.Address); err == nil && address.Host != "" {
		host = address.Host
	}
	target := github.Target{
		Cluster: fmt.Sprintf("%q", []string{host, cmp.Or(conn.Namespace, conn.DefaultNamespace), conn.RunRegion(), cfg.Environment}),
		Inputs:  fmt.Sprintf("%q %q %q", []string{cfg.Dir, cfg.JobID, cfg.Manifest, cfg.IDSuffix}, cfg.Jobs, cfg.VarFiles),
	}
	for _, job := range res.Jobs {
		// Each dispatch has a child of its own.
		id, _, _ := strings.Cut(job.ID, "/")
		target.Jobs = append(target.Jobs, job.Namespace+"/"+id)
	}
	did, err := s.runner.Comment(limited, cfg.GitHubToken, target, func(limit int) string {
		return s.log.Comment(res, limit, host, (&url.URL{Host: host}).Hostname())
	})
	if err != nil {
		s.log.Warn(result.Warnf(result.CodeGitHub, "The pull request comment was not written: %v.", err))
		return
	}
	s.log.Event(result.Event{Text: did, Transient: true})
}
