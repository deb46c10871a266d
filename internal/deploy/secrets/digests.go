package secrets

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Digests has a digest of each config value of a version, by its key. A secret has none, since a digest would help to guess it.
type Digests map[string]string

// DigestsOf takes a job's values, and the keys under which they are stored.
func DigestsOf(values []Value, keys Keys) Digests {
	digests := Digests{}
	for _, v := range values {
		if !v.Secret {
			digests[keys[v.Name]] = digestOf(v.Text)
		}
	}
	return digests
}

func digestOf(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// compare stands in for the stored values. It returns the values with all but the changed ones
// marked as Unknown, so that those keep their keys, and the names of those of which it cannot tell.
func (d Digests) compare(values []Value, liveKeys Keys) (_ []Value, unseen []string) {
	values = slices.Clone(values)
	for i, v := range values {
		digest := d[liveKeys[v.Name]]
		isComparable := digest != "" && !v.Secret
		values[i].Unknown = !isComparable || digest == digestOf(v.Text)
		if !isComparable && liveKeys[v.Name] != "" {
			unseen = append(unseen, v.Name)
		}
	}
	return values, unseen
}
