package jobspec

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// This file keeps variables' values out of the errors of an evaluation.

const (
	omitted = "…"
	// A shorter value is looked for only between quotes, since it may also be an ordinary word.
	shortestUnquoted = 4
)

var (
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// betweenPieces matches where a text is most likely put together: at a variable, or at a slash of a path.
	betweenPieces = regexp.MustCompile(`\$\{var\.[^}]*\}|/`)
)

// withoutValues rewrites those diagnostics of HCL that can repeat a computed value.
func (d *decoder) withoutValues(diag hcl.Diagnostic) *hcl.Diagnostic {
	// A function that panics puts a Go trace into its error.
	diag.Detail, _, _ = strings.Cut(diag.Detail, "\ngoroutine ")
	if diag.Expression == nil || len(diag.Expression.Variables()) == 0 {
		return &diag
	}
	switch diag.Summary {
	case "Error in function call", "Invalid function argument":
		call, reason, _ := strings.Cut(diag.Detail, ": ")
		diag.Detail = call + ": " + d.hideValues(reason)
	case "Duplicate object key":
		diag.Detail = quotedText.ReplaceAllStringFunc(diag.Detail, d.hideValues)
	}
	return &diag
}

// hideValues writes ${var.name} in place of each variable's value. It also leaves out quoted
// text that the file does not have, because that may have been computed from a value.
func (d *decoder) hideValues(text string) string {
	if len(d.given) == 0 {
		return text
	}
	longestFirst := slices.SortedStableFunc(slices.Values(d.given), func(a, b givenValue) int {
		return cmp.Compare(len(b.Text), len(a.Text))
	})
	var pairs []string
	for _, value := range longestFirst {
		reference := "${var." + value.Path[0] + "}"
		quoted := strconv.Quote(value.Text)
		pairs = append(pairs, quoted, `"`+reference+`"`)
		// What the file itself has, such as a default, may be an ordinary word of the message.
		if len(value.Text) >= shortestUnquoted && !bytes.Contains(d.src, []byte(value.Text)) {
			pairs = append(pairs, quoted[1:len(quoted)-1], reference, value.Text, reference)
		}
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	return quotedText.ReplaceAllStringFunc(text, func(quoted string) string {
		for _, piece := range betweenPieces.Split(unquoted(quoted), -1) {
			if !bytes.Contains(d.src, []byte(piece)) {
				return `"` + omitted + `"`
			}
		}
		return quoted
	})
}

// unquoted returns what a match of quotedText stands for.
func unquoted(quoted string) string {
	text, err := strconv.Unquote(quoted)
	if err != nil {
		return quoted[1 : len(quoted)-1]
	}
	return text
}
