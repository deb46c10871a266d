package secrets

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Tidy removes the values that nothing needs: no retained version, no allocation, no child, no name, and no run that is about to register.
func (s Store) Tidy(ctx context.Context) error {
	_, err := s.removeUnneeded(ctx, false)
	return err
}

// Purge is Tidy for a job that has been purged, so that no rollback and no register is expected.
// It reports whether any value has had to stay, as something still reads it.
func (s Store) Purge(ctx context.Context) (isAnyLeft bool, _ error) {
	return s.removeUnneeded(ctx, true)
}

// CheckPurgeAccess finds out now whether Purge would be denied.
func (s Store) CheckPurgeAccess(ctx context.Context) error {
	variable, err := s.Cluster.Variable(ctx, s.Job, s.path())
	switch ours := len(unreadBy(variable.Items)); {
	case err != nil || ours == 0:
		return err
	case ours < len(variable.Items):
		return s.Cluster.MayWriteVariable(ctx, s.Job, s.path())
	}
	return s.Cluster.MayDeleteVariable(ctx, s.Job, s.path())
}

func (s Store) removeUnneeded(ctx context.Context, wasPurged bool) (isAnyLeft bool, _ error) {
	if _, isValidPath := Path(s.Job.ID); !isValidPath {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	// The variable is read before its readers, so a value that is stored meanwhile is no candidate.
	err := s.Cluster.EditVariable(ctx, s.Job, s.path(), func(stored map[string]string) error {
		unneeded, err := s.unneeded(ctx, stored, wasPurged)
		for key := range unneeded {
			delete(stored, key)
		}
		if err == nil && s.HasName && !wasPurged {
			err = s.listKept(ctx, stored)
		}
		isAnyLeft = len(unreadBy(stored)) > 0
		return err
	})
	return isAnyLeft && err == nil, err
}

// listKept brings the list of what the name keeps up to date.
func (s Store) listKept(ctx context.Context, stored map[string]string) error {
	listed := withKeptList(stored)
	if maps.Equal(listed, stored) {
		return nil
	}
	readers, err := s.readers(ctx)
	if err != nil || s.wouldRestart(readers.active) {
		return err
	}
	clear(stored)
	maps.Copy(stored, listed)
	return nil
}

// wouldRestart reports whether any change to the variable would restart tasks of these jobs, all at once.
func (s Store) wouldRestart(active []*api.Job) bool {
	return slices.ContainsFunc(s.wholeReadersIn(active...), func(r wholeReader) bool { return r.restarts })
}

// unneeded asks Nomad as little as it can, as most runs have nothing to remove.
func (s Store) unneeded(ctx context.Context, stored map[string]string, wasPurged bool) (map[string]string, error) {
	if !wasPurged {
		stored = s.withoutKept(stored)
	}
	if len(unreadBy(stored)) == 0 {
		return nil, nil
	}
	versions, err := s.Cluster.Versions(ctx, s.Job)
	if err != nil {
		return nil, err
	}
	unread, live := unreadBy(stored, versions...), readers{versions: versions}.live()
	if live != nil || !wasPurged {
		maps.DeleteFunc(unread, func(key, _ string) bool { return isPending(key, live) })
	}
	if len(unread) == 0 {
		return nil, nil
	}
	active, err := s.activeJobs(ctx, versions)
	if err != nil {
		return nil, err
	}
	if s.wouldRestart(active) {
		return nil, nil
	}
	return unreadBy(unread, active...), nil
}
