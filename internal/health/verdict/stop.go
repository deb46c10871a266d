package verdict

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Stopped judges a job that has been asked to stop. Nomad calls it dead at
// once, while its tasks may take their whole kill_timeout.
func Stopped(s Snapshot) Verdict {
	if s.Job != nil && (s.Job.Stop == nil || !*s.Job.Stop) {
		return Verdict{Status: result.Superseded, Reason: result.CodeSuperseded, Message: "Someone else has started the job again."}
	}
	var nodes []string
	for _, a := range s.Allocs {
		if a.ClientStatus == api.AllocClientStatusUnknown {
			nodes = append(nodes, a.NodeName+" (disconnected)")
		} else if !IsOver(a) {
			nodes = append(nodes, a.NodeName)
		}
	}
	switch left := len(nodes); {
	case left > 0:
		nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
		return Verdict{Message: result.Count(left, "allocation") + " yet to end, on " + result.Some(nodes)}
	case s.Job != nil && (s.Job.IsPeriodic() || s.Job.IsParameterized()):
		return Verdict{Status: result.Done, Message: "The job is stopped, and starts no more children."}
	case s.Job == nil:
		return Verdict{Status: result.Done, Message: "The job is gone, and nothing of it runs."}
	}
	return Verdict{Status: result.Done, Message: "The job is stopped, and nothing of it runs."}
}
