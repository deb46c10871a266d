package secrets

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// readers is everything that may read a job's values.
type readers struct {
	// versions is what Nomad retains, newest first. It is empty if the job does not exist.
	versions []*api.Job
	// active has the definitions that allocations and children are running, or are about to.
	active []*api.Job
}

func (r readers) live() *api.Job {
	if len(r.versions) == 0 {
		return nil
	}
	return r.versions[0]
}

func (r readers) all() []*api.Job { return slices.Concat(r.versions, r.active) }

// readers reads the versions first. What starts after that starts from one of them, or from a newer one.
func (s Store) readers(ctx context.Context) (readers, error) {
	versions, err := s.Cluster.Versions(ctx, s.Job)
	if err != nil {
		return readers{}, err
	}
	active, err := s.activeJobs(ctx, versions)
	return readers{versions, active}, err
}

// activeJobs covers what outlives a version: an allocation reads its values at every
// restart, and a child is a copy of the version that started it, even after a purge.
func (s Store) activeJobs(ctx context.Context, versions []*api.Job) (active []*api.Job, _ error) {
	snapshot, _, err := s.Cluster.Snapshot(ctx, s.Job)
	if err != nil {
		return nil, err
	}
	seen := map[uint64]bool{}
	for _, a := range snapshot.Allocs {
		if verdict.IsOver(a) || seen[a.JobVersion] {
			continue
		}
		seen[a.JobVersion] = true
		if i := slices.IndexFunc(versions, func(v *api.Job) bool { return *v.Version == a.JobVersion }); i >= 0 {
			active = append(active, versions[i])
			continue
		}
		job, err := s.Cluster.JobOfAlloc(ctx, s.Job, a.ID)
		if err != nil {
			return nil, err
		}
		active = append(active, job)
	}
	// A batch job may have taken the ID of a parent that was purged.
	if len(versions) > 0 && jobspec.RunsForever(versions[0]) {
		return active, nil
	}
	children, err := s.Cluster.ActiveChildren(ctx, s.Job)
	return append(active, children...), err
}

// defaultRetained is how many versions Nomad retains, unless the servers' job_tracked_versions says otherwise.
const defaultRetained = 6

// nextToBeDropped returns the version that Nomad will forget at the next register, or nil.
// It keeps those with a tag, and the newest stable one. versions is newest first.
func nextToBeDropped(versions []*api.Job) *api.Job {
	untagged := slices.DeleteFunc(slices.Clone(versions), func(v *api.Job) bool { return v.VersionTag != nil })
	if len(untagged) < 2 {
		return nil
	}
	hasDroppedBefore := *versions[0].Version >= uint64(len(versions))
	if !hasDroppedBefore && len(untagged) != defaultRetained {
		return nil
	}
	oldest := len(untagged) - 1
	if slices.IndexFunc(untagged, func(v *api.Job) bool { return *v.Stable }) == oldest {
		return untagged[oldest-1]
	}
	return untagged[oldest]
}
