package record

import (
	"context"
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// The versions of what is stored. docs/record-format.md describes them.
const (
	// firstFormat has every spec in the record's namespace.
	firstFormat = 1
	// latestFormat may have specs in other namespaces, and entries whose specs were purged.
	latestFormat = 2
)

// formatOf returns the lowest format that can hold a record, so that earlier programs are shut out only where they would misread it.
func formatOf(r Record) int {
	for _, release := range r.Releases {
		if slices.ContainsFunc(release.Jobs, func(job Job) bool { return job.Spec.Namespace != "" || job.Purged }) {
			return latestFormat
		}
	}
	return firstFormat
}

// Migrate moves the specs that format 1 has kept in the record's namespace to those of their jobs, and returns the record as saved.
// It needs the lock. It leaves the specs of a namespace in which the token may not write, since the run may be about other jobs.
// Until the head is swapped, the old record is whole.
func (s *Store) Migrate(ctx context.Context, r Record) (Record, error) {
	namespaceOf, err := s.specsToMove(ctx, r)
	if err != nil || len(namespaceOf) == 0 {
		return r, err
	}
	blobs := slices.Collect(maps.Keys(namespaceOf))
	err = parallel.FirstError(len(blobs), cluster.DefaultParallel, func(i int) error { return s.copySpec(ctx, blobs[i], namespaceOf[blobs[i]]) })
	if err != nil {
		return r, err
	}
	saved, err := s.Save(ctx, r.withJobs(func(job Job) (Job, bool) {
		namespace, isMoved := namespaceOf[job.Spec]
		job.Spec.Namespace = namespace
		return job, isMoved
	}))
	if err != nil {
		return r, err
	}
	// What this leaves, the next release's Tidy deletes or warns of.
	_ = s.Tidy(ctx, saved)
	return saved, nil
}

// specsToMove returns the namespace that each spec belongs in, for those that are not there.
func (s *Store) specsToMove(ctx context.Context, r Record) (map[Blob]string, error) {
	namespaceOf := map[Blob]string{}
	for _, release := range r.Releases {
		for _, job := range release.Jobs {
			if !job.HasSpec() || job.Purged || job.Spec.Namespace != "" || job.Namespace == s.at.Namespace {
				continue
			}
			if err := s.mayWriteIn(ctx, job.Namespace); err == nil {
				namespaceOf[job.Spec] = job.Namespace
			} else if !cluster.Is(err, cluster.Denied) {
				return nil, err
			}
		}
	}
	return namespaceOf, nil
}

// copySpec copies the parts as they are. A part that is gone stays so.
func (s *Store) copySpec(ctx context.Context, blob Blob, namespace string) error {
	moved := blob
	moved.Namespace = namespace
	targets := s.partPaths(specs, moved)
	for i, path := range s.partPaths(specs, blob) {
		part, err := s.cluster.Variable(ctx, s.at, path)
		if err == nil && len(part.Items) > 0 {
			err = s.cluster.PutRecord(ctx, s.in(namespace), targets[i], part.Items)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
