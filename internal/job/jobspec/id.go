package jobspec

import (
	"fmt"
	"strings"
)

// CheckRoutable refuses an ID under which Nomad registers a job, but cannot read or stop it.
// Its API picks an endpoint by the end of the path, which is the end of the ID.
func CheckRoutable(id string) error {
	endpoints := []string{
		"action", "actions", "allocations", "deployment", "deployments", "dispatch", "dispatch/payload", "evaluate", "evaluations",
		"periodic/force", "plan", "revert", "scale", "services", "stable", "submission", "summary", "tag", "versions",
	}
	for _, endpoint := range endpoints {
		if other, found := strings.CutSuffix(id, "/"+endpoint); found {
			return fmt.Errorf("the job's ID %q ends in /%s, so Nomad's API takes it for a request about job %q, "+
				"and can neither read nor stop it. Rename it, as in %q", id, endpoint, other, other+"-"+endpoint)
		}
	}
	return nil
}
