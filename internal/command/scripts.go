package command

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/script"
)

// addScripts gives each job the scripts of the input, the manifest, the
// environment and its entry, in that order. Each file is loaded once.
func (l *loader) addScripts(ctx context.Context) {
	loaded := map[string]*script.Script{}
	add := func(u *deploy.Unit, dir, name string, at result.Place) {
		key, _ := filepath.Abs(resolve(dir, name))
		s, known := loaded[key]
		if !known {
			s = l.loadScript(ctx, dir, name, at)
			loaded[key] = s
		}
		if s != nil && !slices.Contains(u.Scripts, s) {
			u.Scripts = append(u.Scripts, s)
		}
	}
	for _, u := range l.units {
		for _, name := range l.cfg.Scripts {
			add(u, l.cfg.Dir, name, result.Place{})
		}
		if r := l.release; r != nil {
			for _, item := range slices.Concat(r.Scripts, r.environment.Scripts, r.entries[u].Scripts) {
				add(u, r.dir, item.Text, item.Place)
			}
		}
	}
}

func (l *loader) loadScript(ctx context.Context, dir, name string, at result.Place) *script.Script {
	before := len(l.findings)
	path, data, ok := l.readFile("script", dir, name)
	if !ok {
		l.findings[before].Code = result.CodeScript
		l.placeNew(before, at)
		return nil
	}
	s, findings := script.Load(ctx, l.Executable, l.Observer, path, data)
	l.findings = append(l.findings, findings...)
	return s
}
