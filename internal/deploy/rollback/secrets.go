package rollback

import (
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
)

// Values is what a rollback of one job does to its config and secrets.
type Values struct {
	// WithTodays has the keys of the version to go back to, with today's in place of those of its secrets.
	WithTodays secrets.Keys
	// Rotated names the secrets that have had another value since.
	Rotated []string
	// Unsorted names the values that differ too, and of which no receipt says whether they are config or secrets. They go back.
	Unsorted []string
}

// ValuesOnWayBackTo compares the live config and secrets with those of the version to go back to.
// Where no receipt tells the two kinds apart, the run's manifest does.
func (h History) ValuesOnWayBackTo(old *api.Job, isSecretInManifest map[string]bool) Values {
	values, today := Values{WithTodays: secrets.KeysOf(old)}, secrets.KeysOf(h.LiveJob())
	for _, name := range slices.Sorted(maps.Keys(values.WithTodays)) {
		key := today[name]
		if key == "" || key == values.WithTodays[name] {
			continue
		}
		_, isConfig, isKnown := h.configDigestOf(key)
		if isSecret, isListed := isSecretInManifest[name]; !isKnown {
			isConfig, isKnown = !isSecret, isListed
		}
		switch {
		case !isKnown:
			values.Unsorted = append(values.Unsorted, name)
		case !isConfig:
			values.WithTodays[name], values.Rotated = key, append(values.Rotated, name)
		}
	}
	return values
}

// ConfigOf returns what a receipt says of the values with some keys. A value that may be config, and whose digest is lost, has an empty one.
func (h History) ConfigOf(keys secrets.Keys) map[string]string {
	config, today := map[string]string{}, secrets.KeysOf(h.LiveJob())
	for name, key := range keys {
		digest, isConfig, isKnown := h.configDigestOf(key)
		if !isKnown {
			// A name seldom changes its kind.
			_, isConfig, isKnown = h.configDigestOf(today[name])
		}
		if isConfig || !isKnown {
			config[key] = digest
		}
	}
	return config
}

// configDigestOf asks the receipt of a release that has read a key. A receipt lists the config, so any other value is a secret.
func (h History) configDigestOf(key string) (digest string, isConfig, isKnown bool) {
	for _, release := range slices.Backward(h.releases) {
		if release.Receipt != nil && key != "" && secrets.KeysOf(release.newestRunning().Job)[secrets.NameOf(key)] == key {
			digest, isConfig = release.Receipt.Config[key]
			return digest, isConfig, true
		}
	}
	return "", false, false
}
