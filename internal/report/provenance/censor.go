package provenance

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
)

const hidden = "***"

var (
	word = regexp.MustCompile(`[\pL\p{Nd}]+`)
	// lookup is a part of a value that Nomad fills in. It names a source, in words that sentences need too.
	lookup = regexp.MustCompile(`\{\{.*?\}\}|\$\{.*?\}`)
	// quotation also matches what leads up to a name that we suggest.
	quotation = regexp.MustCompile(`(?:Did you mean )?"(?:[^"\\]|\\.)*"`)
)

// Censor takes what is not accounted for out of text for the public.
type Censor struct {
	tracker *Tracker
	wording Wording
	// settings has one setting a line.
	settings string
	// parts has the run's lines and words that are not accounted for, the longest first.
	parts []string
}

// Censor returns the censor for what the run has learnt so far, and for messages with that wording.
func (t *Tracker) Censor(wording Wording) *Censor {
	t.mu.RLock()
	defer t.mu.RUnlock()
	c := &Censor{tracker: t, wording: wording, settings: strings.Join(slices.Collect(maps.Keys(t.settings)), "\n")}
	isPrivate := func(text string) bool {
		return len(text) >= credential.MinLength && !strings.Contains(c.settings, text) && !t.committed.has(text) && !t.noted[digestOf(text)]
	}
	parts := map[string]bool{}
	for line := range t.used {
		if !isPrivate(line) {
			continue
		}
		parts[line] = true
		// A message may have only a piece of a value, or have it escaped.
		for _, piece := range word.FindAllString(lookup.ReplaceAllString(line, " "), -1) {
			parts[piece] = parts[piece] || isPrivate(piece)
		}
	}
	maps.DeleteFunc(parts, func(_ string, isPrivate bool) bool { return !isPrivate })
	c.parts = slices.SortedFunc(maps.Keys(parts), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return c
}

// Values hides each line and word of the run's inputs and jobs that is neither accounted for nor part of a setting.
func (c *Censor) Values(text string) string { return c.hideOutside(text, "") }

func (c *Censor) hideOutside(text string, ours Wording) string {
	for _, part := range c.parts {
		var done strings.Builder
		end := 0
		for at := indexOfWhole(text, part); at >= 0; at = indexOfWhole(text[end:], part) {
			from, shown := end+at, hidden
			if ours.Covers(text, from, from+len(part)) {
				shown = part
			}
			done.WriteString(text[end:from] + shown)
			end = from + len(part)
		}
		text = done.String() + text[end:]
	}
	return text
}

// Sentence is Values for a message, of ours or of Nomad's. That may quote what the run has never
// seen, so a quotation stays only if it is accounted for or part of a setting. Our own phrases stay too.
func (c *Censor) Sentence(text string) string {
	return c.hideOutside(quotation.ReplaceAllStringFunc(text, func(quoted string) string {
		isSuggestion := quoted[0] != '"'
		if isSuggestion || c.mayQuote(quoted) {
			return quoted
		}
		return `"` + hidden + `"`
	}), c.wording)
}

func (c *Censor) mayQuote(quoted string) bool {
	text, err := strconv.Unquote(quoted)
	if err != nil {
		text = quoted[1 : len(quoted)-1]
	}
	return !slices.ContainsFunc(linesOf(text), func(line string) bool {
		return !strings.Contains(c.settings, line) && !c.tracker.Accounts(line)
	})
}
