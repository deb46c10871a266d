package report

import (
	_ "embed"
	"regexp"
	"strings"
)

// ourWords has every word of the program's own messages, in lower case and one a line. `make generate` writes it.
//
//go:embed words.txt
var ourWords string

var (
	letters = regexp.MustCompile(`^[A-Za-z]+$`)
	// fieldOfDiff matches a line of a diff up to its value. Nomad's names for fields count as our words.
	fieldOfDiff = regexp.MustCompile(`^ *[-+!] +[a-z_]+ =`)
	// wordOrValue matches a word. Or it matches what sets a value apart from a
	// sentence, with that value: quotes, an equals sign, or the punctuation of a path or an address.
	wordOrValue = regexp.MustCompile(`"[^"\n]*"|= ?\S+|[\w.@/-]*[\d_@/][\w.@/-]*|[A-Za-z]+`)
)

// isInOurWords reports whether a secret is one of our own words, or part of one.
func isInOurWords(secret string) bool {
	return letters.MatchString(secret) && strings.Contains(ourWords, strings.ToLower(secret))
}

// replaceOutsideOurWords leaves our own words as they are. To hide "health" in "healthy"
// would garble the report, and would also tell every reader what the secret is.
func replaceOutsideOurWords(text string, replacer *strings.Replacer) string {
	return wordOrValue.ReplaceAllStringFunc(text, func(part string) string {
		replaced := replacer.Replace(part)
		if replaced != part && strings.Contains(ourWords, "\n"+strings.ToLower(part)+"\n") {
			return part
		}
		return replaced
	})
}
