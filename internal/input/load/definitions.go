package load

import (
	"context"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Definitions loads the whole jobs of a command that needs only their names. It
// returns none if the files cannot be read whole, as when a variable has no value:
// such a command must work without the variables that a job was deployed with.
func Definitions(ctx context.Context, settings Settings, sources Sources) map[jobspec.Ref]*jobspec.Spec {
	cfg := *settings.Config
	// A missing secret refuses only a command that would store it.
	cfg.Command.Subject, cfg.Command.Writes = config.JobDefinitions, false
	settings.Config = &cfg
	if _, hasNoFile := settings.LiveJobNeeded(); hasNoFile {
		return nil
	}
	loaded, findings := Load(ctx, settings, sources)
	if findings.Refused() {
		return nil
	}
	definitions := map[jobspec.Ref]*jobspec.Spec{}
	for _, job := range loaded.Jobs {
		definitions[job.Ref] = job.Spec
	}
	return definitions
}
