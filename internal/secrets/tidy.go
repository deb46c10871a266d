package secrets

import (
	"context"
	"maps"
	"time"
)

// Tidy removes the values that nothing needs: no retained version, no allocation, no
// child, and no run that is about to register. After a purge, no such run is expected.
func (s Store) Tidy(ctx context.Context, wasPurged bool) error {
	_, isValidPath := Path(s.Job.ID)
	if !isValidPath || ctx.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	removed := map[string]string{}
	// The variable is read before its readers, so a value that is stored meanwhile is no candidate.
	err := s.Cluster.EditVariable(ctx, s.Job, s.path(), func(stored map[string]string) error {
		unneeded, err := s.unneeded(ctx, stored, wasPurged)
		for key, text := range unneeded {
			removed[key] = text
			delete(stored, key)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A run of an older release of ours does not stamp its keys, and may have registered them meanwhile.
	return s.restore(ctx, removed)
}

// unneeded asks Nomad as little as it can, as most runs have nothing to remove.
func (s Store) unneeded(ctx context.Context, stored map[string]string, wasPurged bool) (map[string]string, error) {
	stored = s.withoutKept(stored)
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
	return unreadBy(unread, active...), nil
}
