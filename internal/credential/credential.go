// Package credential guesses from names and wording that a value is a
// credential. It serves where nobody has told us so.
package credential

import "regexp"

const words = `pass(word|wd|phrase)|\bpass|_pass|secret|token|credentials?|authorization|(api|access|secret|private|ssh|license)[_-]?key`

var (
	name       = regexp.MustCompile(`(?i)(` + words + `)\]?$`)
	flag       = regexp.MustCompile(`(?i)^--?[\w.-]*(` + words + `)$`)
	assignment = regexp.MustCompile(`(?i)(` + words + `)["']?\s*[=:]\s*\S|(^|\s)--?[\w.-]*(` + words + `)\s+\S|\bbearer\s+\S`)
)

// IsName reports whether a variable or field of this name holds a credential.
func IsName(s string) bool { return name.MatchString(s) }

// IsFlag reports whether the argument after s is a credential.
func IsFlag(s string) bool { return flag.MatchString(s) }

// In reports whether text sets a credential, as "--password=x" does.
func In(text string) bool { return assignment.MatchString(text) }
