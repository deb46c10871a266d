package jobspec

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// This file is about variables' values as people type them.

var inQuotes = regexp.MustCompile(`^("[^"]*"|'[^']*')$`)

// asMeant respells a bool or a number, for which spaces, quotes and capitals can have no other meaning.
func asMeant(text string, typ cty.Type) string {
	if typ != cty.Bool && typ != cty.Number {
		return text
	}
	text = strings.TrimSpace(text)
	if inQuotes.MatchString(text) {
		text = text[1 : len(text)-1]
	}
	truth, err := strconv.ParseBool(text)
	if typ == cty.Bool && err == nil {
		return strconv.FormatBool(truth)
	}
	return text
}

// warnOfStrayCharacters warns of quotes or spaces around a text. They stay, as with the Nomad CLI, since they may be meant.
func (d *decoder) warnOfStrayCharacters(v *variable) {
	const advice = "Remove them, or set it in a var-file if they are meant."
	trimmed := strings.TrimSpace(v.text)
	isOneLine := trimmed != "" && !strings.Contains(trimmed, "\n")
	switch {
	case inQuotes.MatchString(trimmed):
		d.warnf(result.CodeInput, v.at, "variable %q: the quotes around its value are a part of the value. %s", v.name, advice)
	case isOneLine && trimmed != v.text:
		d.warnf(result.CodeInput, v.at, "variable %q: the spaces or line ends around its value are a part of the value. %s", v.name, advice)
	}
}
