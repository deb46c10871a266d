package load

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/script"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// addScripts gives each job the scripts of the input, the manifest, the
// environment and its entry, in that order. Each file is loaded once.
func (l *loader) addScripts(ctx context.Context) {
	loaded := map[string]*script.Script{}
	runner := script.NewRunner(l.sources.Executable, l.sources.Observer)
	add := func(j *job, dir, name string, at result.Place) {
		path, _ := filepath.Abs(textfile.Resolve(dir, name))
		if _, tried := loaded[path]; !tried {
			loaded[path] = l.loadScript(ctx, runner, dir, name, at)
		}
		if loaded[path] != nil && !slices.Contains(j.Scripts, loaded[path]) {
			j.Scripts = append(j.Scripts, loaded[path])
		}
	}
	for _, j := range l.jobs {
		for _, name := range l.Config.Scripts {
			add(j, l.Config.Dir, name, result.Place{})
		}
		if l.manifest == nil {
			continue
		}
		for _, item := range slices.Concat(l.manifest.Scripts, l.environment.Scripts, l.manifest.Defaults.Scripts, j.entry.Scripts) {
			add(j, l.manifestDir, item.Text, item.Place)
		}
	}
}

// loadScript returns nil after an error.
func (l *loader) loadScript(ctx context.Context, runner *script.Runner, dir, name string, at result.Place) *script.Script {
	source, findings := l.files.read(ctx, "script", dir, name)
	if findings.Refused() {
		findings[0].Code = result.CodeScript
		l.report(withDefaultPlace(findings, at)...)
		return nil
	}
	loaded, findings := runner.Load(ctx, source.path, source.data)
	l.report(findings...)
	return loaded
}
