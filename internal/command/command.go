// Package command runs a command from its Config to its Result. Every job is
// loaded and checked here before any goes on to the cluster.
package command

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/artifact"
	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/script"
)

// Host is what a run gets of the process around it.
type Host struct {
	Observer result.Observer
	Stdin    io.Reader
	// Print takes the JSON that render makes.
	Print func(json []byte)
	// Executable is for the processes that fetch artifacts and run scripts, and Environ for the first.
	Executable string
	Environ    map[string]string
	// Workspace, if set, is a directory that file() cannot leave.
	Workspace string
	// Identity is nil where no OIDC token is to be had.
	Identity cluster.Identity
}

type run struct {
	Host
	cfg      *config.Config
	fetcher  *artifact.Fetcher
	deadline time.Time
	// deployer is nil for a command that needs no cluster.
	deployer *deploy.Deployer
}

// Run does what cfg asks, and completes cfg from a manifest. ctx ends on a signal.
func Run(ctx context.Context, cfg *config.Config, host Host) result.Result {
	r := &run{Host: host, cfg: cfg}
	l := &loader{run: r}
	if cfg.Manifest != "" {
		if l.readManifest(); l.findings.Refused() {
			return result.Refusal(l.findings)
		}
	}
	r.deadline = time.Now().Add(cfg.Timeout)
	r.fetcher = artifact.NewFetcher(artifact.Settings{
		Executable: host.Executable, Environ: host.Environ, Credentials: cfg.Fetch.Credentials, Timeout: cfg.Fetch.Timeout,
		Limits: artifact.Limits{Entries: cfg.Fetch.MaxEntries, Unpacked: cfg.Fetch.MaxUnpacked, Download: cfg.Fetch.MaxDownload},
	}, host.Observer)
	bounded, cancel := context.WithDeadlineCause(ctx, r.deadline, deploy.ErrTimeout)
	defer cancel()

	if cfg.Command.NeedsCluster() {
		l.findings = append(l.findings, r.connect()...)
	}
	if cfg.Command.IsAboutNodes() {
		return r.onNodes(ctx, l.findings)
	}
	l.load(bounded)
	params := l.parameters(bounded)
	units, findings := l.units, l.findings
	if !findings.Refused() && cfg.Command.NeedsDefinition() && cfg.Command != config.Render {
		findings = append(findings, r.check(bounded, units)...)
	}
	if stopped, ok := r.gate(bounded, units, findings); !ok {
		return stopped
	}

	switch cfg.Command {
	case config.Render:
		return r.render(units)
	case config.Check:
		return ended(units, result.Checked, "")
	}
	r.Observer.Event(result.Event{Text: r.deployer.Cluster.Describe()})
	release := deploy.Release{Units: units, Volumes: l.volumes, Gate: r.nodes(units[0].Ref.Region)}
	switch d := r.deployer; cfg.Command {
	case config.Plan:
		return d.Plan(ctx, release)
	case config.Promote:
		return d.Promote(ctx, units)
	case config.Rollback:
		return d.Rollback(ctx, units, cfg.ToVersion)
	case config.Stop:
		return d.Stop(ctx, units, cfg.Purge)
	case config.Dispatch:
		return d.Dispatch(ctx, units[0], params)
	default:
		return d.Deploy(ctx, release)
	}
}

func (r *run) nodes(region string) deploy.Nodes {
	return deploy.Nodes{Region: region, Selection: r.cfg.Nodes, Min: r.cfg.MinNodes}
}

func (r *run) onNodes(ctx context.Context, findings result.Findings) result.Result {
	if findings.Refused() {
		return result.Refusal(findings)
	}
	r.Observer.Event(result.Event{Text: r.deployer.Cluster.Describe()})
	nodes := r.nodes(r.cfg.Connection.RunRegion())
	switch r.cfg.Command {
	case config.WaitNodes:
		return r.deployer.WaitNodes(ctx, nodes)
	case config.Drain:
		return r.deployer.Drain(ctx, nodes, r.cfg.DrainDeadline, r.cfg.Options)
	default:
		return r.deployer.SetEligible(ctx, nodes, r.cfg.Command == config.Uncordon)
	}
}

func (r *run) connect() result.Findings {
	client, err := cluster.New(r.cfg, r.Observer, r.Identity)
	if err != nil {
		return result.Findings{result.Errorf(result.CodeInput, "%v.", err)}
	}
	r.deployer = &deploy.Deployer{
		Cluster: client, Observer: r.Observer, Deadline: r.deadline, Timeout: r.cfg.Timeout, Parallel: r.cfg.Parallel,
		Diff: diff.Options{ShowValues: r.cfg.ShowValues, Secrets: r.cfg.Secrets()},
	}
	return nil
}

func (r *run) check(ctx context.Context, units []*deploy.Unit) result.Findings {
	findings := make([]result.Findings, len(units))
	var wg sync.WaitGroup
	for i, u := range units {
		wg.Go(func() {
			report := preflight.Check(ctx, u.Spec, u.Options, r.fetcher, time.Now())
			findings[i], u.Known.Artifacts, u.Known.Launches = report.Findings, report.Artifacts, report.Launches
			// With a cluster, the policy waits for the job as it will be registered.
			if r.deployer == nil {
				findings[i] = append(findings[i], script.Check(ctx, u.Scripts, u.Spec.Job, u.Options.Weigh)...)
			}
			if len(report.Launches) > 0 {
				u.Known.NextLaunch = &report.Launches[0]
			}
		})
	}
	wg.Wait()
	return slices.Concat(findings...)
}

// gate reports the warnings, and says whether the run may go on.
func (r *run) gate(ctx context.Context, units []*deploy.Unit, findings result.Findings) (result.Result, bool) {
	if status, reason, ok := deploy.Interruption(context.Cause(ctx)); ok {
		stopped := ended(units, status, "The checks had not finished, and nothing was written.")
		stopped.Status, stopped.Reason = status, reason
		for i := range stopped.Jobs {
			stopped.Jobs[i].Reason = reason
		}
		if len(units) == 0 {
			stopped.Findings = result.Findings{result.Errorf(reason, "the job files had not been read, and nothing was written.")}
		}
		return stopped, false
	}
	for _, f := range findings.Only(result.Warning) {
		r.Observer.Warn(f)
	}
	return result.Refusal(findings, ended(units, result.Rejected, "").Jobs...), !findings.Refused()
}

func ended(units []*deploy.Unit, status result.Status, message string) result.Result {
	jobs := make([]result.Job, len(units))
	for i, u := range units {
		jobs[i] = u.Known
		jobs[i].Status, jobs[i].Message = status, message
	}
	return result.Of(jobs, false)
}

func (r *run) render(units []*deploy.Unit) result.Result {
	text, err := json.MarshalIndent(struct{ Job *api.Job }{units[0].Spec.Job}, "", "    ")
	if err != nil {
		return result.Refusal(result.Findings{result.Errorf(result.CodeJobFile, "the job cannot be written as JSON: %v.", err)})
	}
	r.Print(text)
	return ended(units, result.Done, "")
}
