package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// hider decides which values stay out of a diff. The old ones come from Nomad,
// so nobody can have masked them.
type hider struct {
	// secrets are hidden wherever they stand.
	secrets []string
	// edited has the environment's values that change. They are hidden elsewhere
	// too, except in images and sources, which often share a version with them.
	edited []string
}

var (
	privateField  = regexp.MustCompile(`(?i)(^|\.)(env|environment|EmbeddedTmpl|GetterHeaders|GetterOptions|Header|MountFlags|auth)(\.|$)`)
	harmlessField = regexp.MustCompile(`GetterOptions\.(archive|checksum|depth|filename|ref|region|version)$`)
)

func newHider(known []string, before, after map[scope][]leaf) hider {
	h := hider{secrets: slices.Clone(known)}
	for _, side := range [][2]map[scope][]leaf{{before, after}, {after, before}} {
		for at, leaves := range side[0] {
			h.secrets = append(h.secrets, credentialsAmong(leaves)...)
			for _, l := range without(leaves, side[1][at]) {
				if l.path[0] == "Env" && len(l.value) >= 8 {
					h.edited = append(h.edited, l.value)
				}
			}
		}
	}
	for at, leaves := range after {
		h.secrets = append(h.secrets, h.oldNeighbours(without(before[at], leaves), without(leaves, before[at]))...)
	}
	return h
}

// oldNeighbours returns the removed values of each list that gains a secret. One of them is most
// likely that secret's old value, and it may have stood at another position.
func (h hider) oldNeighbours(removed, added []leaf) (values []string) {
	for _, gained := range added {
		if !holdsSecret(gained.value, h.secrets) {
			continue
		}
		for _, lost := range removed {
			if slices.Equal(lost.path, gained.path) && len(lost.value) >= credential.MinLength {
				values = append(values, lost.value)
			}
		}
	}
	return values
}

func holdsSecret(value string, secrets []string) bool {
	return credential.In(value) || containsAny(value, secrets)
}

// Credentials returns the values of a job that look like credentials, by their names or their form.
func Credentials(job *api.Job) (found []string) {
	for _, leaves := range leavesOf(jobspec.Canonical(job)) {
		found = append(found, credentialsAmong(leaves)...)
	}
	return found
}

func credentialsAmong(leaves []leaf) (found []string) {
	for i, l := range leaves {
		name := l.name()
		switch {
		case name == "EmbeddedTmpl":
			// A template names where its credentials come from, and seldom holds them.
			continue
		case i > 0 && credential.IsFlag(leaves[i-1].value) && !strings.HasPrefix(l.value, "-"):
			name = leaves[i-1].value
		}
		found = append(found, credential.Of([]string{name}, l.value)...)
	}
	return found
}

// dotted writes a field's names in one way, whether Nomad or Go has given them.
func dotted(path []string) string {
	return strings.NewReplacer("[", ".", "]", "").Replace(strings.Join(path, "."))
}

// hides takes a field's names as Nomad or Go has them, and its old and new
// value. If one is a secret, so is the other.
func (h hider) hides(path []string, values ...string) bool {
	name := dotted(path)
	if privateField.MatchString(name) && !harmlessField.MatchString(name) || credential.IsName(name) {
		return true
	}
	secrets := h.secrets
	if name != "Config.image" && !strings.Contains(name, "Getter") {
		secrets = slices.Concat(secrets, h.edited)
	}
	return slices.ContainsFunc(values, func(value string) bool { return holdsSecret(value, secrets) })
}
