// Package provenance decides what may be shown by where it came from. It has no I/O.
//
// A line of text is accounted for if a file that the run reads has it as committed in git, or if
// we noted that of it when we registered a version. A setting is the value of a field that holds
// no credential, such as an image. All other text may be a secret, whatever it looks like.
package provenance

import (
	"strings"
	"sync"

	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
)

// Tracker has what a run has learnt of where its texts came from. The zero
// Tracker accounts for nothing. It is safe for concurrent use.
type Tracker struct {
	mu        sync.RWMutex
	committed corpus
	// noted has the digests that were stored with the versions that the run has seen.
	noted map[string]bool
	// given has the lines of the values that no file has given to the run.
	given     map[string]bool
	variables map[variable]bool

	settings map[string]bool
	// used has the lines that the run works with, and that a message may therefore quote.
	used map[string]bool
}

type variable struct{ name, value string }

// Texts are the values and the keys of a job.
type Texts struct {
	// Settings are those that hold no credential, and Free the rest.
	Settings, Free []string
}

// AddCommitted takes the text that git has for a file which the run reads.
func (t *Tracker) AddCommitted(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.committed.add(text)
}

// AddGiven takes a value from the inputs or the environment. It does not
// become committed by being a word that a committed file has too.
func (t *Tracker) AddGiven(value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, line := range linesOf(value) {
		if len(line) >= credential.MinLength {
			insert(&t.given, line)
			insert(&t.used, line)
		}
	}
}

// AddVariable takes a value of a job's variable, by whatever route it has come.
func (t *Tracker) AddVariable(name, value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	insert(&t.variables, variable{name, value})
	insert(&t.used, linesOf(value)...)
}

// AddTexts takes the texts of a job, from a file or from Nomad.
func (t *Tracker) AddTexts(texts Texts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	insert(&t.settings, texts.Settings...)
	insert(&t.used, linesOf(texts.Free...)...)
}

// Accounts reports whether one line is accounted for. The space around it does not count.
func (t *Tracker) Accounts(line string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	line = strings.TrimSpace(line)
	return t.isCommitted(line) || t.noted[digestOf(line)]
}

func (t *Tracker) isCommitted(line string) bool { return !t.given[line] && t.committed.has(line) }

// linesOf returns the lines that are not blank, without the space around them.
func linesOf(texts ...string) (lines []string) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func insert[K comparable](set *map[K]bool, keys ...K) {
	if *set == nil {
		*set = map[K]bool{}
	}
	for _, key := range keys {
		(*set)[key] = true
	}
}
