package command

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// runRender prints one job as JSON, without checking it.
func runRender(ctx context.Context, r *run) result.Result {
	return r.withJobs(ctx, func(jobs []release.Job) result.Result {
		text, err := json.MarshalIndent(struct{ Job *api.Job }{jobs[0].Spec.Job}, "", "    ")
		if err != nil {
			return result.Refusal(result.Findings{result.Errorf(result.CodeJobFile, "the job cannot be written as JSON: %v.", err)})
		}
		r.host.Print(text)
		return endAll(resultsOf(jobs), result.Done)
	})
}
