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
	// OfUnknownKind names the values that differ too, and of which no receipt says whether they are config or secrets. They go back.
	OfUnknownKind []string
}

// ValuesOnWayBackTo compares the live config and secrets with those of the version to go back to.
// Where no receipt tells the two kinds apart, the run's manifest does.
func (h History) ValuesOnWayBackTo(old *api.Job, isSecretInManifest map[string]bool) Values {
	today, isSecret := secrets.KeysOf(h.LiveJob()), map[string]bool{}
	maps.Copy(isSecret, isSecretInManifest)
	for name, key := range today {
		if _, isConfig, isKnown := h.configDigestOf(key); isKnown {
			isSecret[name] = !isConfig
		}
	}
	return ValuesOnWayBack(old, today, isSecret)
}

// ValuesOnWayBack is ValuesOnWayBackTo for a job with no history. isSecret has the names whose kind is known.
func ValuesOnWayBack(old *api.Job, today secrets.Keys, isSecret map[string]bool) Values {
	values := Values{WithTodays: secrets.KeysOf(old)}
	for _, name := range slices.Sorted(maps.Keys(values.WithTodays)) {
		switch secret, isKnown := isSecret[name]; {
		case today[name] == "" || today[name] == values.WithTodays[name]:
		case !isKnown:
			values.OfUnknownKind = append(values.OfUnknownKind, name)
		case secret:
			values.WithTodays[name], values.Rotated = today[name], append(values.Rotated, name)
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
