package command

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
)

// loader turns inputs into units, and collects what is wrong on the way.
type loader struct {
	*run
	units    []*deploy.Unit
	findings result.Findings
}

func (l *loader) refuse(code result.Code, at result.Place, format string, args ...any) {
	l.findings = append(l.findings, result.Errorf(code, format, args...).At(at))
}

func (l *loader) load(ctx context.Context) {
	if len(l.cfg.Jobs) == 0 {
		l.addByID(ctx)
	} else {
		l.addFiles(ctx)
	}
	if !l.findings.Refused() && l.cfg.JobID != "" {
		l.narrow()
	}
	if !l.findings.Refused() {
		l.checkTargets()
	}
	if !l.findings.Refused() && len(l.cfg.Images) > 0 {
		l.setImages(l.cfg.Images, l.units, result.Place{})
	}
}

func (l *loader) addFiles(ctx context.Context) {
	before := len(l.findings)
	vars := l.variables(l.cfg.Dir, l.cfg.VarFiles, l.cfg.Vars)
	if l.findings[before:].Refused() {
		return
	}
	for _, job := range l.cfg.Jobs {
		for _, spec := range l.parse(ctx, l.cfg.Dir, job, vars, l.cfg.Options) {
			l.add(spec, l.cfg.Options)
		}
	}
	if !l.findings.Refused() {
		l.checkDeclared(vars, l.units)
	}
}

func (l *loader) variables(dir string, files []string, vars []config.Pair) jobspec.Options {
	opts := jobspec.Options{Dir: dir, Root: l.Workspace, Env: l.cfg.EnvVars, Vars: map[string]string{}}
	for _, pair := range vars {
		opts.Vars[pair.Name] = pair.Value
	}
	for _, name := range files {
		if path, data, ok := l.readFile("variable file", dir, name); ok {
			file, findings := jobspec.ParseVarFile(path, data)
			opts.VarFiles, l.findings = append(opts.VarFiles, file), append(l.findings, findings...)
		}
	}
	return opts
}

// checkDeclared refuses a value that no job takes: it is a misspelt name, and
// the job would be deployed with its default.
func (l *loader) checkDeclared(vars jobspec.Options, units []*deploy.Unit) {
	var declared []string
	for _, u := range units {
		declared = append(declared, u.Spec.Declared...)
	}
	given := map[string]result.Place{}
	for _, file := range vars.VarFiles {
		maps.Copy(given, file.Names())
	}
	for name := range vars.Vars {
		given[name] = result.Place{}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(declared, name) {
			l.refuse(result.CodeInput, given[name], "no job declares the variable %q.%s", name, cmp.Or(suggest.Hint(name, declared), " Remove it, or add a variable block."))
		}
	}
}

// add settles where a job goes. Left alone, a request's namespace would
// override the file's without a word.
func (l *loader) add(spec *jobspec.Spec, opts config.Options) *deploy.Unit {
	conn, job := l.cfg.Connection, spec.Job
	settle := func(what string, field **string, at jobspec.Path, demanded, fallback string) string {
		inFile := ""
		if *field != nil {
			inFile = **field
		}
		if inFile != "" && demanded != "" && inFile != demanded {
			l.refuse(result.CodeInput, spec.Place(at), "the job's %s is %q, but the run is for %q. Remove one of the two.", what, inFile, demanded)
		}
		settled := cmp.Or(inFile, demanded, fallback)
		// render shows what the Nomad CLI shows, which leaves NOMAD_* out.
		if settled != "" && (demanded != "" || l.cfg.Command != config.Render) {
			*field = &settled
		}
		return settled
	}
	ref := cluster.Ref{
		ID:        *job.ID,
		Namespace: settle("namespace", &job.Namespace, "Namespace", conn.Namespace, cmp.Or(conn.DefaultNamespace, api.DefaultNamespace)),
		Region:    settle("region", &job.Region, "Region", conn.Region, conn.DefaultRegion),
	}
	for _, other := range l.units {
		if other.Ref == ref {
			l.refuse(result.CodeJobFile, spec.Place(""), "job %q is also defined in %s. Rename one, or deploy only one.", ref.ID, other.Known.Place)
		}
	}
	u := &deploy.Unit{Ref: ref, Spec: spec, Options: opts, Known: result.Job{
		ID: ref.ID, Namespace: ref.Namespace, Type: *cmp.Or(job.Type, new(api.JobTypeService)), Place: spec.Place(""),
	}}
	l.units = append(l.units, u)
	return u
}
