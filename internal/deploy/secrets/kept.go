package secrets

import (
	"maps"
	"slices"
	"strings"
)

// A run with no name cannot read a name's record, and so cannot know which old values a rollback of that name needs.
// So a named run lists them in the job's variable. No template reads the list, so it restarts nothing.

// keptListKey is the item with those keys, with commas between them. It has the form of a
// value's key, so that earlier releases of this program take it for ours, and a purge of theirs removes it.
const keptListKey = keyPrefix + "namekeeps0_KEYS"

// withoutKept returns a copy of items without the keys that a record needs, and without their list.
func (s Store) withoutKept(items map[string]string) map[string]string {
	kept := s.Kept
	if !s.HasName {
		kept = strings.Split(items[keptListKey], ",")
	}
	rest := maps.Clone(items)
	for _, key := range kept {
		delete(rest, key)
	}
	delete(rest, keptListKey)
	return rest
}

// withKeptList returns a copy of items in which the list names all of our values. It leaves the list out if there is none, or no room.
func withKeptList(items map[string]string) map[string]string {
	listed := maps.Clone(items)
	delete(listed, keptListKey)
	list := strings.Join(slices.Sorted(maps.Keys(unreadBy(listed))), ",")
	if list != "" && sizeOf(listed)+len(keptListKey)+len(list) <= MaxBytes {
		listed[keptListKey] = list
	}
	return listed
}
