package load

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/manifest"
	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Settings is the run's Config, with its manifest if it has one. It is read before
// anything else, because the manifest's environment may say where Nomad is.
type Settings struct {
	// Config has the values of the manifest's environment, beneath the inputs.
	Config *config.Config

	// manifest is nil if the run has none.
	manifest *manifest.Manifest
	// manifestDir is where the manifest's relative paths start.
	manifestDir, manifestPath string
	// environment is the zero Environment if the manifest has none.
	environment *manifest.Environment
}

// ReadSettings reads the manifest that the inputs name, if any, and picks its environment.
func ReadSettings(ctx context.Context, inputs *config.Config) (Settings, result.Findings) {
	settings := Settings{Config: inputs}
	if inputs.Manifest == "" {
		return settings, nil
	}
	source, findings := fileReader{cfg: inputs, paths: &pathsRead{}}.read(ctx, "manifest", inputs.Dir, inputs.Manifest)
	if findings.Refused() {
		return settings, findings
	}
	settings.manifest, findings = parseManifest(ctx, source)
	if settings.manifest == nil {
		return settings, findings
	}
	settings.manifestDir = filepath.Dir(source.path)

	settings.manifestPath, settings.environment = source.path, &manifest.Environment{}
	if len(settings.EnvironmentsLeftOpen()) > 0 {
		return settings, findings
	}
	settings, environmentFindings := settings.In(inputs.Environment)
	return settings, append(findings, environmentFindings...)
}

// EnvironmentsLeftOpen names the manifest's environments, for a check that has picked none and so covers all.
func (s Settings) EnvironmentsLeftOpen() (names []string) {
	command := s.Config.Command
	onlyChecks := command.Offline && !command.PrintsJob
	if s.manifest == nil || !onlyChecks || s.Config.Environment != "" {
		return nil
	}
	for _, environment := range s.manifest.Environments {
		names = append(names, environment.Name)
	}
	return names
}

// In returns the settings for one of the manifest's environments. s must have none yet.
func (s Settings) In(name string) (Settings, result.Findings) {
	environment, pickFindings := pickEnvironment(s.manifest, name)
	cfg, inputFindings := s.Config.Over("the manifest", withAbsolutePaths(environment.Inputs, s.manifestDir), s.nameLayer())
	s.environment, s.Config = environment, cfg
	return s, slices.Concat(withDefaultPlace(pickFindings, result.Place{File: s.manifestPath}), withDefaultPlace(inputFindings, environment.Place))
}

// nameLayer has the manifest's name as the release input.
func (s Settings) nameLayer() config.Values {
	if s.manifest.Name == "" {
		return nil
	}
	return config.Values{"release": {s.manifest.Name}}
}

// parseManifest gives way to the timeout and to a signal, which the YAML library would not.
func parseManifest(ctx context.Context, source file) (*manifest.Manifest, result.Findings) {
	type parsed struct {
		manifest *manifest.Manifest
		findings result.Findings
	}
	done, err := parallel.Await(ctx, func() (parsed, error) {
		m, findings := manifest.Parse(source.path, source.data)
		return parsed{m, findings}, nil
	})
	if err != nil {
		return nil, refusal(result.CodeManifest, "the run ended before the manifest was read.")
	}
	return done.manifest, done.findings
}

func pickEnvironment(m *manifest.Manifest, wanted string) (*manifest.Environment, result.Findings) {
	var names []string
	for _, environment := range m.Environments {
		if environment.Name == wanted {
			return environment, nil
		}
		names = append(names, environment.Name)
	}
	none := &manifest.Environment{}
	switch {
	case wanted != "":
		hint := cmp.Or(suggest.Hint(wanted, names), " It has "+cmp.Or(result.Some(names), "none")+".")
		return none, refusal(result.CodeInput, "the manifest has no environment %q.%s", wanted, hint)
	case len(names) > 0:
		return none, refusal(result.CodeInput, "no environment was given. Set environment to one of %s.", result.Some(names))
	}
	return none, nil
}

// withAbsolutePaths makes the paths of certificates start at the manifest's directory.
func withAbsolutePaths(inputs config.Values, dir string) config.Values {
	inputs = maps.Clone(inputs)
	for _, name := range []string{"ca-cert", "client-cert"} {
		value := inputs[name]
		isPath := len(value) > 0 && !strings.Contains(value[0], "-----BEGIN")
		if isPath {
			path, _ := filepath.Abs(textfile.Resolve(dir, value[0]))
			inputs[name] = []string{path}
		}
	}
	return inputs
}

// LiveJobNeeded returns the ID of the job to read from the cluster, for a run that needs a
// job's definition and has no file. The job goes to Load in Sources.LiveJob.
func (s Settings) LiveJobNeeded() (id string, isNeeded bool) {
	hasFiles := s.manifest != nil || len(s.Config.Jobs) > 0
	return s.Config.JobID + s.Config.IDSuffix, s.needsDefinitions() && !hasFiles
}

func (s Settings) needsDefinitions() bool { return s.Config.Command.Subject == config.JobDefinitions }

// refusal is one error that has no place.
func refusal(code result.Code, format string, args ...any) result.Findings {
	return result.Findings{result.Errorf(code, format, args...)}
}

// Dir is where the run's files are: the manifest's folder, or else the working directory.
func (s Settings) Dir() string { return cmp.Or(s.manifestDir, s.Config.Dir) }

// KindsOfValues says of each name of config or a secret in the manifest whether any job has it as a secret. It is empty with no manifest.
func (s Settings) KindsOfValues() map[string]bool {
	isSecret := map[string]bool{}
	for _, job := range jobspec.Value(s.manifest).Jobs {
		entry := s.manifest.EntryFor(job, s.environment)
		for name := range entry.Config {
			if _, isListed := isSecret[name]; !isListed {
				isSecret[name] = false
			}
		}
		for _, secret := range entry.Secrets {
			isSecret[secret.Text] = true
		}
	}
	return isSecret
}
