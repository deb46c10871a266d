package secrets

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// Tidy removes the values that no retained version of the job uses. A failure
// costs only space. It is a warning if the job is known to have values.
func (s Store) Tidy(ctx context.Context, hasValues bool) {
	_, isValidPath := Path(s.Job.ID)
	if !isValidPath || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err := s.removeUnused(ctx)
	if err != nil && hasValues {
		s.Observer.Warn(result.Warnf(result.CodeSecret, "%s: values that are no longer used may be left. %v", s.Job.ID, err))
	}
}

func (s Store) removeUnused(ctx context.Context) error {
	variable, err := s.Cluster.Variable(ctx, s.Job, s.path())
	if err != nil || len(Unused(variable.Items, nil)) == 0 {
		return err
	}
	versions, err := s.Cluster.Versions(ctx, s.Job)
	unused := Unused(variable.Items, versions)
	if err != nil || len(unused) == 0 {
		return err
	}
	snapshot, _, err := s.Cluster.Snapshot(ctx, s.Job)
	if err != nil || anyOutlivesItsVersion(snapshot.Allocs, versions) {
		return err
	}
	err = s.Cluster.EditVariable(ctx, s.Job, s.path(), func(items map[string]string) {
		for key := range unused {
			delete(items, key)
		}
	})
	if err != nil {
		return err
	}

	// Another run may have registered a version with these values meanwhile. Put those back.
	versions, err = s.Cluster.Versions(ctx, s.Job)
	if err != nil {
		return err
	}
	usedAgain := maps.Clone(unused)
	for key := range Unused(unused, versions) {
		delete(usedAgain, key)
	}
	return s.add(ctx, usedAgain)
}

// anyOutlivesItsVersion reports whether an allocation runs a version that Nomad no
// longer retains. It reads its values at every restart, and we cannot tell which.
func anyOutlivesItsVersion(allocs []*api.AllocationListStub, versions []*api.Job) bool {
	return slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool {
		isRetained := slices.ContainsFunc(versions, func(v *api.Job) bool { return *v.Version == a.JobVersion })
		return !isRetained && !verdict.IsOver(a)
	})
}
