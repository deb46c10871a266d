package provenance

import (
	"regexp"
	"strings"
)

// Wording has format strings of ours, one a line. A message carries those that it was made
// from, so that a report can tell our own words from the arguments, which may be anyone's.
type Wording string

var (
	argumentOrBreak = regexp.MustCompile(`%[-+# .\d\[\]*]*[a-zA-Z%]|\n`)
	twoWords        = regexp.MustCompile(`\pL\PL+\pL`)
)

// With returns the formats of both.
func (w Wording) With(more Wording) Wording {
	if more == "" || strings.Contains(string(w)+"\n", "\n"+string(more)+"\n") {
		return w
	}
	return w + "\n" + more
}

// Covers reports whether text[from:to] lies within a phrase of ours, which is all that a format
// has between two arguments. A lone word is no phrase: an argument could well have it too.
func (w Wording) Covers(text string, from, to int) bool {
	part := text[from:to]
	if !strings.Contains(string(w), part) {
		return false
	}
	for _, phrase := range argumentOrBreak.Split(string(w), -1) {
		for at := range min(len(phrase), from+1) {
			if strings.HasPrefix(phrase[at:], part) && strings.HasPrefix(text[from-at:], phrase) && twoWords.MatchString(phrase) {
				return true
			}
		}
	}
	return false
}
