package record

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// A job bears no mark of its release, since adding one would restart it. So each job has a
// variable that lists the records which have it, each with a number that says in which order they took it.

// OwnersFolder starts the paths of those variables.
const OwnersFolder = "nomad-deploy/~owners/"

func ownersPath(job Name) string {
	return fmt.Sprintf("%s%.16x", OwnersFolder, sha256.Sum256(fmt.Appendf(nil, "%q %q %q", job.Region, job.Namespace, job.ID)))
}

// turnOf is 0 for a record that has no claim.
func turnOf(owners map[string]string, path string) int {
	turn, _ := strconv.Atoi(owners[path])
	return turn
}

// Claim notes that the record is the last to have taken a job. If another record was that until now, it returns its path.
func (s *Store) Claim(ctx context.Context, job Name) (takenFrom string, _ error) {
	err := s.editOwners(ctx, job, func(owners map[string]string) {
		lastOther, lastTurn := "", 0
		for path := range owners {
			if turn := turnOf(owners, path); path != s.base && turn > lastTurn {
				lastOther, lastTurn = path, turn
			}
		}
		if lastTurn > turnOf(owners, s.base) {
			takenFrom = lastOther
		}
		owners[s.base] = strconv.Itoa(lastTurn + 1)
	})
	return takenFrom, err
}

// Disown takes back a Claim.
func (s *Store) Disown(ctx context.Context, job Name) error {
	return s.editOwners(ctx, job, func(owners map[string]string) { delete(owners, s.base) })
}

func (s *Store) editOwners(ctx context.Context, job Name, edit func(owners map[string]string)) error {
	return s.cluster.EditRecord(ctx, s.at, ownersPath(job), edit)
}

// TakenBy returns the paths of the records that have taken a job since this one did.
func (s *Store) TakenBy(ctx context.Context, job Name) ([]string, error) {
	variable, err := s.cluster.Variable(ctx, s.at, ownersPath(job))
	owners := maps.Clone(variable.Items)
	maps.DeleteFunc(variable.Items, func(path, _ string) bool { return turnOf(owners, path) <= turnOf(owners, s.base) })
	return slices.Sorted(maps.Keys(variable.Items)), err
}
