package deploy

import (
	"crypto/rand"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
)

// rolloutMarker is the job meta key that forces a new version. A change of job
// meta replaces every allocation, so later deploys carry the value forward.
// Users' clusters hold this key: never rename it.
const rolloutMarker = "nomad_deploy_rollout"

// withNewMarker returns a job that rolls out although nothing else has changed.
func withNewMarker(spec *jobspec.Spec) *jobspec.Spec {
	return withMarker(spec, time.Now().UTC().Format("20060102T150405Z-")+rand.Text()[:6])
}

// keepMarker returns a job with the live job's marker, if that has one. live may be nil.
func keepMarker(spec *jobspec.Spec, live *api.Job) *jobspec.Spec {
	if live == nil || live.Meta[rolloutMarker] == "" {
		return spec
	}
	return withMarker(spec, live.Meta[rolloutMarker])
}

func withMarker(spec *jobspec.Spec, marker string) *jobspec.Spec {
	return spec.Edit(jobspec.KeepSource, func(job *api.Job) { job.SetMeta(rolloutMarker, marker) })
}
