package record

import (
	"context"
	"errors"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// stored is one variable of a record. Its namespace is "" for the record's own.
type stored struct{ namespace, path string }

// noteNamespaces remembers where a record may have left something, since it may have forgotten that when it is tidied.
func (s *Store) noteNamespaces(r Record) {
	for _, release := range append([]Release{{Jobs: r.Former}}, r.Releases...) {
		for _, job := range release.Jobs {
			s.namespaces[job.Namespace] = true
		}
	}
}

// Tidy deletes the blobs that a saved record does not name, also those of a run that was killed.
// A record with no releases goes altogether. It deletes nothing unless the lock is still ours.
func (s *Store) Tidy(ctx context.Context, saved Record) error {
	unneeded, err := s.unneededBy(ctx, saved)
	if err != nil {
		return err
	}
	// If the lock has run out and another run has had it, the lists may have what that run has saved.
	if isOurs, err := s.HasLock(ctx); !isOurs {
		return err
	}
	if len(saved.Releases) == 0 && len(saved.Ran) == 0 {
		// The head goes first, so that it never names what is gone.
		if err := s.cluster.DeleteRecord(ctx, s.at, s.headPath()); err != nil {
			return err
		}
	}
	return s.delete(ctx, unneeded)
}

func (s *Store) delete(ctx context.Context, variables []stored) error {
	return parallel.FirstError(len(variables), cluster.DefaultParallel, func(i int) error {
		return s.cluster.DeleteRecord(ctx, s.in(variables[i].namespace), variables[i].path)
	})
}

// unneededBy lists the parts of blobs that a record does not name.
func (s *Store) unneededBy(ctx context.Context, r Record) ([]stored, error) {
	all, err := s.parts(ctx, "", s.base+"/")
	for namespace := range s.namespaces {
		if namespace == s.at.Namespace {
			continue
		}
		// A token may have no right in the namespace of a job that its run was not about.
		parts, listErr := s.parts(ctx, namespace, s.guestFolder())
		if !cluster.Is(listErr, cluster.Denied) {
			all, err = append(all, parts...), errors.Join(err, listErr)
		}
	}
	isNeeded := map[stored]bool{}
	need := func(on shelf, blob Blob) {
		for _, path := range s.partPaths(on, blob) {
			isNeeded[stored{blob.Namespace, path}] = true
		}
	}
	need(jobLists, r.StoredFormer)
	for _, release := range r.Releases {
		need(jobLists, release.StoredJobs)
		for _, job := range release.Jobs {
			if !job.Purged {
				need(specs, job.Spec)
			}
		}
	}
	return slices.DeleteFunc(all, func(part stored) bool { return isNeeded[part] }), err
}

// parts lists the parts of blobs under a path.
func (s *Store) parts(ctx context.Context, namespace, prefix string) (parts []stored, _ error) {
	listed, err := s.cluster.ListVariables(ctx, s.in(namespace), prefix)
	for _, variable := range listed {
		if s.isPart(namespace, variable.Path) {
			parts = append(parts, stored{namespace, variable.Path})
		}
	}
	return parts, err
}
