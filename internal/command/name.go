package command

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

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
		Store: record.NewStore(r.cluster, r.recordPlace(), cfg.Release, cfg.Environment, cfg.IDSuffix),
		Prune: cfg.Prune && cfg.Command.Uses("prune") && cfg.JobID == "", Purge: cfg.Purge, OnlyPlans: !cfg.Command.Writes,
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
	if cfg.Command.Writes {
		name.Origin = r.origin()
	}
	return name
}

// recordPlace has the namespace and the region in which the run finds records.
func (r *run) recordPlace() jobspec.Ref {
	return jobspec.Ref{Namespace: r.cfg.Connection.RunNamespace(), Region: r.region}
}

// origin says who runs this, and from which commit.
func (r *run) origin() record.Origin {
	env := r.host.Environ
	origin := record.Origin{
		Time:   time.Now().UTC().Truncate(time.Second),
		Actor:  cmp.Or(env["GITHUB_TRIGGERING_ACTOR"], env["GITHUB_ACTOR"], env["USER"], env["USERNAME"]),
		Commit: env["GITHUB_SHA"],
	}
	if origin.Commit == "" {
		origin.Commit = headOf(r.settings.Dir())
	}
	if server, repository, id := env["GITHUB_SERVER_URL"], env["GITHUB_REPOSITORY"], env["GITHUB_RUN_ID"]; server != "" && repository != "" && id != "" {
		origin.URL = fmt.Sprintf("%s/%s/actions/runs/%s", server, repository, id)
	}
	return origin
}

// headOf returns "" where there is no repository, or no git.
func headOf(dir string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	commit, err := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "--quiet", "HEAD").Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(commit))
}
