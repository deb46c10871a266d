package command

import (
	"cmp"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// name returns nil if the release has none.
func (r *run) name() *deploy.Name {
	cfg := r.cfg
	if cfg.Release == "" {
		return nil
	}

	name := &deploy.Name{
		Release: cfg.Release,
		Store:   record.NewStore(r.cluster, r.recordPlace(), cfg.Release, cfg.Environment, cfg.IDSuffix),
		Prune:   cfg.Prune && cfg.Command.Uses("prune") && cfg.JobID == "", Purge: cfg.Purge,
		JobID: cfg.JobID, Options: cfg.Options, Suffix: cfg.IDSuffix,
	}
	for _, flag := range []config.Pair{
		{Name: "release", Value: cfg.Release}, {Name: "environment", Value: cfg.Environment},
		{Name: "id-suffix", Value: cfg.IDSuffix}, {Name: "namespace", Value: cmp.Or(cfg.Connection.Namespace, cfg.Connection.DefaultNamespace)},
	} {
		if flag.Value != "" {
			name.Flags = append(name.Flags, "--"+flag.Name+"="+flag.Value)
		}
	}
	if !cfg.Command.Uses("verify-url") {
		name.Options.Verify.Checks = nil
	}

	return name
}

// recordPlace has the namespace and the region in which the run finds records.
func (r *run) recordPlace() jobspec.Ref {
	return jobspec.Ref{Namespace: r.cfg.Connection.RunNamespace(), Region: r.region}
}
