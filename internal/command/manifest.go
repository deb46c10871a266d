package command

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/manifest"
	"github.com/nomaddeploy/nomad-deploy/internal/override"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// release is a manifest with its environment picked.
type release struct {
	*manifest.Manifest
	dir string
	// environment is the zero Environment if the manifest has none.
	environment *manifest.Environment
	entries     map[*deploy.Unit]*manifest.Job
}

// readManifest also puts the environment's values into the run's Config.
func (l *loader) readManifest() {
	path, data, ok := l.readFile("manifest", l.cfg.Dir, l.cfg.Manifest)
	if !ok {
		return
	}
	m, findings := manifest.Parse(path, data)
	if l.findings = append(l.findings, findings...); m == nil {
		return
	}
	l.release = &release{Manifest: m, dir: filepath.Dir(path), environment: &manifest.Environment{}, entries: map[*deploy.Unit]*manifest.Job{}}
	var names []string
	for _, e := range m.Environments {
		names = append(names, e.Name)
	}
	switch wanted, at := l.cfg.Environment, (result.Place{File: path}); {
	case slices.Contains(names, wanted):
		l.release.environment = m.Environments[slices.Index(names, wanted)]
	case wanted == "" && len(names) > 0:
		l.refuse(result.CodeInput, at, "no environment was given. Set environment to one of %s.", result.Some(names))
	case wanted != "":
		l.refuse(result.CodeInput, at, "the manifest has no environment %q.%s", wanted, cmp.Or(suggest.Hint(wanted, names), " It has "+cmp.Or(result.Some(names), "none")+"."))
	}
	inputs := l.release.environment.Inputs
	for _, name := range []string{"ca-cert", "client-cert"} {
		if value := inputs[name]; len(value) > 0 && !strings.Contains(value[0], "-----BEGIN") {
			value[0], _ = filepath.Abs(resolve(l.release.dir, value[0]))
		}
	}
	*l.cfg = *l.over(l.release.environment.Place, inputs)
}

func (l *loader) over(at result.Place, layers ...config.Values) *config.Config {
	cfg, findings := l.cfg.Over("the manifest", layers...)
	for _, f := range findings {
		l.findings = append(l.findings, f.At(at))
	}
	return cfg
}

// addManifest adds the manifest's jobs. An input wins over the environment, and
// that over the job's entry.
func (l *loader) addManifest(ctx context.Context) {
	r := l.release
	given := l.variables(l.cfg.Dir, l.cfg.VarFiles, l.cfg.Vars)
	shared := l.variablesOf(&r.environment.Settings).under(given)
	byName := map[string]*deploy.Unit{}
	for _, entry := range r.Jobs {
		opts := l.over(entry.Place, r.environment.Inputs, entry.Inputs).Options
		before := len(l.findings)
		own := l.variablesOf(&entry.Settings)
		vars := own.under(shared)
		var specs []*jobspec.Spec
		if !l.findings[before:].Refused() {
			specs = l.parse(ctx, r.dir, entry.File, vars.Options, opts)
		}
		if len(specs) > 1 {
			l.refuse(result.CodeManifest, entry.Place, "the file of %s names %d jobs. Give each an entry of its own.", entry.Name, len(specs))
		}
		if l.placeNew(before, entry.Place); len(specs) != 1 {
			continue
		}
		if l.cfg.Command.NeedsDefinition() {
			l.furnish(specs[0], entry, vars.Options)
		}
		u := l.add(specs[0], opts)
		u.FromManifest, byName[entry.Name], r.entries[u] = true, u, entry
		for _, need := range entry.Needs {
			if needed := byName[need.Text]; needed != nil && !slices.Contains(u.Needs, needed) {
				u.Needs = append(u.Needs, needed)
			}
		}
		if l.cfg.Command.NeedsDefinition() && !l.findings[before:].Refused() {
			l.checkDeclared(own, []*deploy.Unit{u})
			l.setImagesOf(&entry.Settings, []*deploy.Unit{u})
		}
	}
	if l.cfg.Command.NeedsDefinition() && !l.findings.Refused() {
		l.checkDeclared(shared, l.units)
		l.setImagesOf(&r.environment.Settings, l.units)
	}
}

// placeNew gives the findings from an index on a place, if they have none.
func (l *loader) placeNew(from int, at result.Place) {
	for i := from; i < len(l.findings); i++ {
		l.findings[i].Place = cmp.Or(l.findings[i].Place, at)
	}
}

func (l *loader) variablesOf(s *manifest.Settings) variables {
	var files []string
	for _, file := range s.VarFiles {
		files = append(files, file.Text)
	}
	before := len(l.findings)
	vars := l.variables(l.release.dir, files, nil)
	l.placeNew(before, s.Place)
	for _, v := range s.Vars {
		vars.Vars[v.Name], vars.places[v.Name] = v.Text, v.Place
	}
	return vars
}

func (l *loader) setImagesOf(s *manifest.Settings, units []*deploy.Unit) {
	for _, item := range s.Images {
		image, _ := config.ParseImage(item.Text) // the manifest has checked it
		l.setImages([]config.Image{image}, units, item.Place)
	}
}

// furnish gives a job what its entry and the environment ask for.
func (l *loader) furnish(spec *jobspec.Spec, entry *manifest.Job, vars jobspec.Options) {
	job, original := spec.Job, jobspec.Clone(spec.Job)
	for _, file := range entry.Sidecars {
		before := len(l.findings)
		if path, data, ok := l.readFile("sidecar file", l.release.dir, file.Text); ok {
			task, declared, findings := jobspec.ParseTask(path, data, vars)
			if l.findings, spec.Declared = append(l.findings, findings...), append(spec.Declared, declared...); task == nil {
				continue
			}
			if err := override.Sidecar(job, task); err != nil {
				l.refuse(result.CodeManifest, file.Place, "%v.", err)
			}
		}
		l.placeNew(before, file.Place)
	}
	override.Env(job, entry.Env)
	override.Meta(job, entry.Meta)
	if factor := l.release.environment.Scale; factor != nil {
		override.Scale(job, factor)
	}
	if entry.KillTimeout != nil {
		override.KillTimeout(job, *entry.KillTimeout)
	}
	if entry.MaxUnavailable != nil {
		override.MaxUnavailable(job, *entry.MaxUnavailable)
	}
	if h := entry.HealthCheck; h != nil && !override.AddHealthCheck(job, *h) {
		l.findings = append(l.findings, result.Warnf(result.CodeManifest, "the health-check of %s checks nothing, as no group has the port %q. Add that port, or name another.", entry.Name, h.Port).At(entry.Place))
	}
	if !diff.Same(job, original) {
		spec.Submission = nil
	}
}

// checkNeeds refuses a need that could not be waited for.
func (l *loader) checkNeeds() {
	for _, u := range l.units {
		for _, need := range u.Needs {
			refuse := func(problem string) {
				l.refuse(result.CodeManifest, l.release.entries[u].Place, "%s needs %s, which %s.", u.Ref.ID, need.Ref.ID, problem)
			}
			if !need.Options.Wait {
				refuse("has wait: false, and so would not be known to run. Remove one of the two")
			} else if !need.Options.Promote && slices.ContainsFunc(jobspec.Canonical(need.Spec.Job).TaskGroups, func(g *api.TaskGroup) bool {
				return g.Update != nil && *g.Update.Canary > 0 && !*g.Update.AutoPromote && verdict.RunsForever(need.Spec.Job)
			}) {
				refuse("has canaries that wait for a promotion. Give it promote: true, or auto_promote")
			}
		}
	}
}
