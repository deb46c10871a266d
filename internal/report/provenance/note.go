package provenance

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

// A checkout seldom has the commit of the live version, so we write down which of a version's lines
// are committed while that is known. The note names lines by their content. It therefore vouches
// for no edit by hand, even where Nomad hands it on to a version that we did not make.

const (
	// notePrefix makes the note a comment in a file of variables. Stored versions hold this format.
	notePrefix = "# nomad-deploy committed-lines:"
	// maxDigests keeps a note small beside the 1 MB that Nomad stores of a source.
	maxDigests = 4000
)

// Note returns one line with the digests of those lines of a job that are committed, or "" if none is.
func (t *Tracker) Note(texts Texts) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var digests []string
	for _, line := range slices.Compact(slices.Sorted(slices.Values(linesOf(texts.Free...)))) {
		if len(digests) < maxDigests && t.isCommitted(line) {
			digests = append(digests, digestOf(line))
		}
	}
	if len(digests) == 0 {
		return ""
	}
	return notePrefix + " " + strings.Join(digests, " ") + "\n"
}

// AddNote takes the variables of a version's stored source, whose last line may be a Note.
func (t *Tracker) AddNote(variables string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range strings.Lines(variables) {
		if digests, isNote := strings.CutPrefix(line, notePrefix); isNote {
			insert(&t.noted, strings.Fields(digests)...)
		}
	}
}

func digestOf(line string) string {
	sum := sha256.Sum256([]byte(line))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}
