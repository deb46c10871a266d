package volume

import (
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// ClaimedBy reports whether a job claims the volume, and refuses a claim that cannot be met.
func (s *Spec) ClaimedBy(job *jobspec.Spec) (isClaimed bool, findings result.Findings) {
	for i, group := range job.Job.TaskGroups {
		for _, name := range s.Claims(group) {
			isClaimed = true
			if problem := s.CheckClaim(group.Volumes[name]); problem != "" {
				at := job.Place(jobspec.Path("").Item("TaskGroups", i).Field("Volumes").Field(name))
				findings = append(findings, result.Errorf(result.CodeVolume, "the volume %q %s. Make the two agree.", s.Name, problem).At(at))
			}
		}
	}
	return isClaimed, findings
}

// HasPluginIn reports whether a job runs the volume's CSI plugin.
func (s *Spec) HasPluginIn(job *api.Job) bool {
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			if task.CSIPluginConfig != nil && task.CSIPluginConfig.ID == s.Plugin {
				return true
			}
		}
	}
	return false
}
