package command

import (
	"bytes"
	"context"
	"io"

	"github.com/nomaddeploy/nomad-deploy/internal/input/load"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runPromote promotes the jobs' canaries.
func runPromote(ctx context.Context, r *run) result.Result {
	// The files are read twice, and standard input can be read only once.
	var stdin bytes.Buffer
	byName := *r
	byName.host.Stdin = io.TeeReader(r.host.Stdin, &stdin)
	return byName.withJobs(ctx, func(jobs []release.Job) result.Result {
		sources := r.sources()
		sources.Stdin = &stdin
		bounded, cancel := poll.WithDeadline(ctx, r.deadline)
		defer cancel()
		definitions := load.Definitions(bounded, r.settings, sources)
		deployer := r.deployer()
		if len(jobs) == 0 {
			var findings result.Findings
			deployer.Name.Options.Verify, findings = load.ChecksOfRun(bounded, r.settings, sources)
			if early, hasEnded := r.earlyResult(ctx, nil, findings); hasEnded {
				return early
			}
		}
		r.announceCluster()
		return deployer.Promote(ctx, jobs, definitions)
	})
}
