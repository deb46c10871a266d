package diff

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// SameRelease reports whether two stored versions of a job are one release. They
// may differ in their counts, as after scaling, and in the rollout marker.
func SameRelease(a, b *api.Job) bool {
	a, b = WithoutBookkeeping(a), WithoutBookkeeping(b)
	for _, job := range []*api.Job{a, b} {
		for _, group := range job.TaskGroups {
			group.Count = nil
		}
	}
	return Same(a, b)
}

// WithoutBookkeeping returns a canonical copy of a job, without what the server notes in it, and without the rollout marker.
func WithoutBookkeeping(job *api.Job) *api.Job {
	job = jobspec.Canonical(job)
	stripBookkeeping(job)
	delete(job.Meta, jobspec.RolloutMarker)
	return job
}

// IsRelease is SameRelease for a job that we would submit and a stored version. It
// sets aside the fields that the server does not know, if there is a schema to tell.
func IsRelease(ours, stored *api.Job, schema *Schema) bool {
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
	return SameKnown(ours, stored, jobspec.Value(schema))
}

// SameCounts compares the counts of two canonical jobs that have the same groups.
func SameCounts(a, b *api.Job) bool {
	return slices.EqualFunc(a.TaskGroups, b.TaskGroups, func(a, b *api.TaskGroup) bool { return *a.Count == *b.Count })
}
