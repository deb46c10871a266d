package command

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
)

// variables is what job files are parsed with, and where each name was given.
type variables struct {
	jobspec.Options
	places map[string]result.Place
}

func (l *loader) variables(dir string, files []string, pairs []config.Pair) variables {
	vars := variables{
		jobspec.Options{Dir: dir, Root: l.Workspace, Env: l.cfg.EnvVars, Vars: map[string]string{}, NameOnly: !l.cfg.Command.NeedsDefinition()},
		map[string]result.Place{},
	}
	for _, name := range files {
		if path, data, ok := l.readFile("variable file", dir, name); ok {
			file, findings := jobspec.ParseVarFile(path, data)
			if l.findings = append(l.findings, findings...); !findings.Refused() {
				vars.VarFiles = append(vars.VarFiles, file)
				maps.Copy(vars.places, file.Names())
			}
		}
	}
	for _, pair := range pairs {
		vars.Vars[pair.Name], vars.places[pair.Name] = pair.Value, result.Place{}
	}
	return vars
}

// under returns v with what above gives, which wins.
func (v variables) under(above variables) variables {
	v.Vars, v.places, v.VarFiles = maps.Clone(v.Vars), maps.Clone(v.places), slices.Concat(v.VarFiles, above.VarFiles)
	for name := range above.places {
		delete(v.Vars, name)
	}
	maps.Copy(v.Vars, above.Vars)
	maps.Copy(v.places, above.places)
	return v
}

// checkDeclared refuses a value that no job takes: it is a misspelt name, and
// the job would be deployed with its default.
func (l *loader) checkDeclared(vars variables, units []*deploy.Unit) {
	var declared []string
	for _, u := range units {
		declared = append(declared, u.Spec.Declared...)
	}
	for _, name := range slices.Sorted(maps.Keys(vars.places)) {
		if !slices.Contains(declared, name) {
			l.refuse(result.CodeInput, vars.places[name], "no job declares the variable %q.%s", name, cmp.Or(suggest.Hint(name, declared), " Remove it, or add a variable block."))
		}
	}
}
