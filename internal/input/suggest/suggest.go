// Package suggest finds the name that a user probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the candidate closest to word, or "" if none is close.
// Case, and the choice among hyphen, underscore and space, do not count.
func Nearest(word string, candidates []string) string {
	fold := strings.NewReplacer("_", "-", " ", "-")
	word = fold.Replace(strings.ToLower(word))
	best, limit := "", max(2, len(word)/3)
	for _, candidate := range candidates {
		folded := fold.Replace(strings.ToLower(candidate))
		distance := levenshtein.Distance(word, folded, nil)
		if distance > limit && len(folded) >= 3 && len(word) >= 3 && (strings.HasPrefix(word, folded) || strings.HasPrefix(folded, word)) {
			distance = limit
			if best != "" {
				continue
			}
		}
		if distance < limit || distance == limit && best == "" {
			best, limit = candidate, distance
		}
	}
	return best
}

// Hint returns ` Did you mean "x"?` for the end of a message, or "".
func Hint(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf(" Did you mean %q?", nearest)
	}
	return ""
}
