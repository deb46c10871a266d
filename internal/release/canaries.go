package release

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// LeavesCanariesWaiting reports whether neither the run nor Nomad promotes a new version of the job. It needs Spec.
func (j Job) LeavesCanariesWaiting() bool {
	hasManualCanaries := func(g *api.TaskGroup) bool { return g.Update != nil && *g.Update.Canary > 0 && !*g.Update.AutoPromote }
	return !j.Options.Promote && verdict.RunsForever(j.Spec.Job) && slices.ContainsFunc(jobspec.Canonical(j.Spec.Job).TaskGroups, hasManualCanaries)
}
