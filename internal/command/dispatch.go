package command

import (
	"context"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/input/load"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runDispatch starts a child of one job, with the meta and the payload of the inputs.
func runDispatch(ctx context.Context, r *run) result.Result {
	loaded, findings := r.load(ctx)

	bounded, cancel := poll.WithDeadline(ctx, r.deadline)
	defer cancel()
	payload, payloadFindings := load.Payload(bounded, r.cfg, r.host.Stdin)
	params := deploy.Parameters{Meta: map[string]string{}, Payload: payload}
	params.CheckMeta = func(keys []string) result.Findings { return r.cfg.RefuseFoldedPairs("meta", keys) }
	for _, pair := range r.cfg.Meta {
		params.Meta[pair.Name] = pair.Value
	}

	return r.unlessEndedEarly(ctx, loaded.Jobs, append(findings, payloadFindings...), func() result.Result {
		// Standard input has been read, so a job that came from there is not compared.
		sources := r.sources()
		sources.Stdin = strings.NewReader("")
		job := loaded.Jobs[0]
		file := load.Definitions(bounded, r.settings, sources)[job.Ref]
		r.announceCluster()
		return r.deployer().Dispatch(ctx, job, file, params)
	})
}
