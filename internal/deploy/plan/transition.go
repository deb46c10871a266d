package plan

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkTransition refuses the updates that Nomad plans, but never registers. live may be nil.
func checkTransition(spec *jobspec.Spec, live *api.Job) result.Findings {
	if live == nil {
		return nil
	}
	refusal := func(at jobspec.Path, from, to string) result.Findings {
		finding := result.Errorf(result.CodeInvalidJob,
			"Nomad cannot change job %q from %s to %s. Give it another ID, or first remove it with stop and purge.", *live.ID, from, to)
		return result.Findings{finding.At(spec.Place(at))}
	}
	kind := func(word string, holds bool) string {
		if holds {
			return word
		}
		return "not " + word
	}
	job := spec.Job
	jobType := cmp.Or(jobspec.Value(job.Type), api.JobTypeService)
	switch {
	case jobType != *live.Type:
		return refusal("Type", "type "+*live.Type, "type "+jobType)
	case live.Dispatched:
		return refusal("", "dispatched", "registered")
	case job.IsPeriodic() != live.IsPeriodic():
		return refusal("Periodic", kind("periodic", live.IsPeriodic()), kind("periodic", job.IsPeriodic()))
	case job.IsParameterized() != live.IsParameterized():
		return refusal("ParameterizedJob", kind("parameterized", live.IsParameterized()), kind("parameterized", job.IsParameterized()))
	}
	return nil
}
