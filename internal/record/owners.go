package record

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// A job bears no mark of its release, since adding one would restart it. So each job has a
// variable that lists the records which have it, and a name never prunes a job that another has.

func ownersPath(job Name) string {
	return fmt.Sprintf("nomad-deploy/~owners/%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", job.Region, job.Namespace, job.ID)))
}

// Claim notes that the record has a job.
func (s *Store) Claim(ctx context.Context, job Name) error {
	return s.editOwners(ctx, job, func(owners map[string]string) { owners[s.base] = job.ID })
}

// Disown takes back a Claim.
func (s *Store) Disown(ctx context.Context, job Name) error {
	return s.editOwners(ctx, job, func(owners map[string]string) { delete(owners, s.base) })
}

func (s *Store) editOwners(ctx context.Context, job Name, edit func(owners map[string]string)) error {
	return s.cluster.EditRecord(ctx, s.at, ownersPath(job), edit)
}

// OtherOwners returns the paths of the other records that have a job.
func (s *Store) OtherOwners(ctx context.Context, job Name) ([]string, error) {
	variable, err := s.cluster.Variable(ctx, s.at, ownersPath(job))
	delete(variable.Items, s.base)
	return slices.Sorted(maps.Keys(variable.Items)), err
}
