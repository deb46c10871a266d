package provenance

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
)

// A checkout seldom has the commit of the live version, so we write down which of a version's lines
// are committed while that is known. The note names lines by their content. It therefore vouches
// for no edit by hand, even where Nomad hands it on to a version that we did not make.

// maxDigests keeps a note small beside the 1 MB that Nomad stores of a source.
const maxDigests = 4000

// Note returns the digests of those lines of a job that are committed.
func (t *Tracker) Note(texts Texts) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var digests []string
	for _, line := range slices.Compact(slices.Sorted(slices.Values(linesOf(texts.Free...)))) {
		if len(digests) < maxDigests && t.isCommitted(line) {
			digests = append(digests, digestOf(line))
		}
	}
	return digests
}

// AddNote takes the Note from a version's receipt.
func (t *Tracker) AddNote(digests []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	insert(&t.noted, digests...)
}

func digestOf(line string) string {
	sum := sha256.Sum256([]byte(line))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}
