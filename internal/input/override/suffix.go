package override

import (
	"regexp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// SuffixKey is the job meta that marks a copy, and tells its tasks the suffix.
// Users' clusters hold this key: never rename it.
const SuffixKey = "nomad_deploy_id_suffix"

var followsJobName = regexp.MustCompile(`\$\{(JOB|BASE|NOMAD_JOB_NAME|NOMAD_JOB_ID)\}`)

// Suffix makes the job a copy, with an ID and service names of its own. Copies.Link does the rest.
func Suffix(job *api.Job, suffix string) {
	job.ID = new(*job.ID + suffix)
	if job.Name != nil {
		job.Name = new(*job.Name + suffix)
	}
	job.SetMeta(SuffixKey, suffix)
	for _, service := range jobspec.EachService(job) {
		// An unnamed service is named after the job.
		if service.Name != "" && !followsJobName.MatchString(service.Name) {
			service.Name += suffix
		}
	}
}

// withoutSuffix returns the job of which Suffix made a copy.
func withoutSuffix(copied *api.Job, suffix string) *api.Job {
	job := jobspec.Clone(copied)
	job.ID = new(strings.TrimSuffix(*job.ID, suffix))
	if job.Name != nil {
		job.Name = new(strings.TrimSuffix(*job.Name, suffix))
	}
	delete(job.Meta, SuffixKey)
	for _, service := range jobspec.EachService(job) {
		if !followsJobName.MatchString(service.Name) {
			service.Name = strings.TrimSuffix(service.Name, suffix)
		}
	}
	return job
}
