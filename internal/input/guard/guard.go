// Package guard writes a job's modify index in a form that can pass from one job of a workflow to the next.
//
// GitHub's runner drops a job's output that contains a secret, however short: "postgres", or "1". A
// guard is written in Greek letters alone, so no ASCII secret is part of it. It names its job by a
// digest, and so does not spell out a name that the runner would have masked.
package guard

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Letters stand for the hexadecimal digits, in order.
const Letters = "αβγδεζηθικλμνξοπ"

const (
	hexDigits  = "0123456789abcdef"
	nameDigits = 16
)

// Name stands for a job in a guard.
func Name(id, namespace string) string {
	digest := sha256.Sum256([]byte(namespace + "\x00" + id))
	return translate(fmt.Sprintf("%x", digest[:nameDigits/2]), hexDigits, Letters)
}

// IsName reports whether a text has the form that Name gives.
func IsName(text string) bool {
	return len([]rune(text)) == nameDigits && strings.Trim(text, Letters) == ""
}

// Line is the guard of one job.
func Line(id, namespace string, index uint64) string {
	return Name(id, namespace) + translate(strconv.FormatUint(index, 16), hexDigits, Letters)
}

// Parse takes a Line apart.
func Parse(line string) (name string, index uint64, ok bool) {
	letters := []rune(line)
	if len(letters) <= nameDigits || strings.Trim(line, Letters) != "" {
		return "", 0, false
	}
	index, err := strconv.ParseUint(translate(string(letters[nameDigits:]), Letters, hexDigits), 16, 64)
	return string(letters[:nameDigits]), index, err == nil
}

// translate takes a text whose characters are all in the alphabet from.
func translate(text, from, to string) string {
	return strings.Map(func(r rune) rune { return []rune(to)[slices.Index([]rune(from), r)] }, text)
}
