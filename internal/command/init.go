package command

import (
	"cmp"
	"context"
	"io"
	"maps"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/command/scaffold"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/load"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Init writes workflows for a repository's jobs, and tells out what is left to do.
func Init(ctx context.Context, flags config.Values, host Host, out io.Writer) error {
	host.Observer = unobserved{}
	return scaffold.Run(ctx, scaffold.Request{
		Dir:         cmp.Or(strings.Join(flags["working-directory"], ""), "."),
		Environment: strings.Join(flags["environment"], ""),
		Load: func(inputs config.Values, env map[string]string) (release.Release, result.Findings) {
			return loadOffline(ctx, inputs, env, host)
		},
	}, out)
}

// loadOffline loads jobs as a workflow would, and so without the NOMAD_* of this terminal.
func loadOffline(ctx context.Context, inputs config.Values, env map[string]string, host Host) (release.Release, result.Findings) {
	inputs = maps.Clone(inputs)
	inputs["command"] = []string{"check"}
	cfg, findings := config.New(All(), inputs, env, false)
	if findings.Refused() {
		return release.Release{}, findings
	}
	settings, findings := load.ReadSettings(ctx, cfg)
	if findings.Refused() {
		return release.Release{}, findings
	}
	return load.Load(ctx, settings, load.Sources{Observer: host.Observer, Fetcher: newFetcher(cfg.Fetch, host), Executable: host.Executable})
}

// unobserved is the Observer of work that has no log.
type unobserved struct{}

func (unobserved) Event(result.Event)  {}
func (unobserved) Warn(result.Finding) {}
func (unobserved) Secret(string)       {}
func (unobserved) Hide(string)         {}
