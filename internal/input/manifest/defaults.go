package manifest

import (
	"cmp"
	"maps"
	"slices"
)

// EntryFor returns a job's entry with the defaults beneath it, and an environment's env and config above it.
func (m *Manifest) EntryFor(job *Job, environment *Environment) *Job {
	defaults, entry := m.Defaults, *job
	entry.Dir = cmp.Or(job.Dir, defaults.Dir)
	entry.MaxUnavailable = cmp.Or(job.MaxUnavailable, defaults.MaxUnavailable)
	entry.KillTimeout = cmp.Or(job.KillTimeout, defaults.KillTimeout)
	if !job.SetsHealthCheck {
		entry.HealthCheck = defaults.HealthCheck
	}
	entry.Env = merged(defaults.Env, job.Env, environment.Env)
	entry.Meta = merged(defaults.Meta, job.Meta)
	entry.Sidecars = united(defaults.Sidecars, job.Sidecars)

	// A name that the entry has as config is no secret by default, and the other way round.
	entry.Secrets = slices.DeleteFunc(united(defaults.Secrets, job.Secrets), func(secret Item) bool {
		_, isConfig := job.Config[secret.Text]
		return isConfig
	})
	entry.Config = merged(defaults.Config, job.Config, environment.Config)
	for _, secret := range entry.Secrets {
		delete(entry.Config, secret.Text)
	}
	return &entry
}

// merged lets a later layer win.
func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// united leaves out the defaults that the entry has itself.
func united(defaults, own []Item) []Item {
	inherited := slices.DeleteFunc(slices.Clone(defaults), func(item Item) bool {
		return slices.ContainsFunc(own, func(other Item) bool { return other.Text == item.Text })
	})
	return append(inherited, own...)
}
