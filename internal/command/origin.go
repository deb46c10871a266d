package command

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/input/checkout"
)

// origin says who runs this, and from which commit. A command that writes nothing has no use for it.
func (r *run) origin() record.Origin {
	if !r.cfg.Command.Writes {
		return record.Origin{}
	}
	env := r.host.Environ
	origin := record.Origin{
		Time:  time.Now().UTC().Truncate(time.Second),
		Actor: cmp.Or(env["GITHUB_TRIGGERING_ACTOR"], env["GITHUB_ACTOR"], env["USER"], env["USERNAME"]),
		// A workflow may have checked out another commit than its event's.
		Commit: cmp.Or(r.cfg.Commit, checkout.Head(r.settings.Dir()), env["GITHUB_SHA"]),
	}
	if server, repository, id := env["GITHUB_SERVER_URL"], env["GITHUB_REPOSITORY"], env["GITHUB_RUN_ID"]; server != "" && repository != "" && id != "" {
		origin.URL = fmt.Sprintf("%s/%s/actions/runs/%s", server, repository, id)
	}
	// This is owner/repository/path@ref, and a workflow is the same on every ref.
	workflow, _, _ := strings.Cut(env["GITHUB_WORKFLOW_REF"], "@")
	id, err := strconv.ParseUint(env["GITHUB_RUN_ID"], 10, 64)
	// act gives every run the same ID.
	if workflow != "" && err == nil && env["ACT"] == "" {
		origin.Run = receipt.Run{Workflow: workflow, ID: id}
	}
	return origin
}

// isByHand reports whether a person has started this run of a workflow, and so has decided on it.
func (r *run) isByHand() bool { return r.host.Environ["GITHUB_EVENT_NAME"] == "workflow_dispatch" }

// isUnattended reports whether CI has started this run by itself. To re-run it is a person's decision.
func (r *run) isUnattended() bool {
	env := r.host.Environ
	return env["GITHUB_EVENT_NAME"] != "" && !r.isByHand() && cmp.Or(env["GITHUB_RUN_ATTEMPT"], "1") == "1"
}
