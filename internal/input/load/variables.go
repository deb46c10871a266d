package load

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/manifest"
	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// variables is what job files are parsed with, and where each name was given.
type variables struct {
	jobspec.Options
	places map[string]result.Place
}

// variables reads variable files, and puts the pairs of the var input above them.
func (r fileReader) variables(ctx context.Context, dir string, names []string, pairs []config.Pair) (variables, result.Findings) {
	vars := variables{
		Options: jobspec.Options{
			Dir: dir, Root: r.sources.Workspace, Env: r.cfg.EnvVars, Vars: map[string]string{},
			NameOnly: r.cfg.Command.Subject == config.JobNames, OnValue: r.noteValue, OnRead: r.paths.add,
		},
		places: map[string]result.Place{},
	}
	var findings result.Findings
	for _, name := range names {
		source, readFindings := r.read(ctx, "variable file", dir, name)
		findings = append(findings, readFindings...)
		if readFindings.Refused() {
			continue
		}
		varFile, parseFindings := r.evaluator.ParseVarFile(ctx, source.path, source.data)
		findings = append(findings, parseFindings...)
		if !parseFindings.Refused() {
			vars.VarFiles = append(vars.VarFiles, varFile)
			maps.Copy(vars.places, varFile.Names())
		}
	}
	for _, pair := range pairs {
		vars.Vars[pair.Name] = pair.Value
		vars.places[pair.Name] = result.Place{}
	}
	return vars, findings
}

// manifestVariables reads the variables of a manifest's entry or environment.
func (r fileReader) manifestVariables(ctx context.Context, dir string, settings *manifest.Settings) (variables, result.Findings) {
	var names []string
	for _, item := range settings.VarFiles {
		names = append(names, item.Text)
	}
	vars, findings := r.variables(ctx, dir, names, nil)
	for _, v := range settings.Vars {
		vars.Vars[v.Name] = v.Text
		vars.places[v.Name] = v.Place
	}
	return vars, withDefaultPlace(findings, settings.Place)
}

// under returns v with the values of above, which win.
func (v variables) under(above variables) variables {
	v.VarFiles = slices.Concat(v.VarFiles, above.VarFiles)
	v.Vars = maps.Clone(v.Vars)
	// A var of v would otherwise win over a var-file of above.
	for name := range above.places {
		delete(v.Vars, name)
	}
	maps.Copy(v.Vars, above.Vars)
	v.places = maps.Clone(v.places)
	maps.Copy(v.places, above.places)
	return v
}

// declaredIn names the variables that the jobs and their tests take.
func declaredIn(jobs []*job) (declared []string) {
	for _, j := range jobs {
		declared = append(declared, j.Spec.Declared...)
		for _, check := range j.Options.Verify.Checks {
			declared = append(declared, jobspec.Value(check.Spec).Declared...)
		}
	}
	return declared
}

// undeclaredIn refuses each value that none of the jobs takes. It is most likely
// a misspelt name, and the job would be deployed with its default.
func (v variables) undeclaredIn(jobs []*job) (findings result.Findings) {
	declared := declaredIn(jobs)
	for _, name := range slices.Sorted(maps.Keys(v.places)) {
		if !slices.Contains(declared, name) {
			hint := cmp.Or(suggest.Hint(name, declared), " Remove it, or add a variable block.")
			findings = append(findings, result.Errorf(result.CodeInput, "no job declares the variable %q.%s", name, hint).At(v.places[name]))
		}
	}
	return findings
}
