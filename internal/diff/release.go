package diff

import (
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
)

// SameRelease reports whether two stored versions of a job are one release. They
// may differ in their counts, as after scaling, and in the rollout marker.
func SameRelease(a, b *api.Job) bool {
	a, b = jobspec.Canonical(a), jobspec.Canonical(b)
	for _, job := range []*api.Job{a, b} {
		stripBookkeeping(job)
		delete(job.Meta, jobspec.RolloutMarker)
		for _, group := range job.TaskGroups {
			group.Count = nil
		}
	}
	return Same(a, b)
}

// IsRelease is SameRelease for a job that we would submit and a stored version.
func IsRelease(ours, stored *api.Job) bool {
	ours = jobspec.Canonical(ours)
	delete(ours.Meta, jobspec.RolloutMarker)
	if marker, isMarked := stored.Meta[jobspec.RolloutMarker]; isMarked {
		ours.SetMeta(jobspec.RolloutMarker, marker)
	}
	for _, group := range ours.TaskGroups {
		if storedGroup := stored.LookupTaskGroup(*group.Name); storedGroup != nil {
			group.Count = storedGroup.Count
		}
	}
	return First(ours, stored) == ""
}
