package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/comment"
)

// page builds Markdown. Every method but raw takes text that is not ours.
type page struct {
	strings.Builder
	redactor *Redactor
	// censor is nil unless the page is a comment.
	censor *comment.Censor
	// room bounds each list, table and block of lines.
	room int
	// shortened is true once anything has been left out.
	shortened bool
}

func (p *page) isPublic() bool { return p.censor != nil }

func (p *page) raw(format string, args ...any) { fmt.Fprintf(p, format+"\n\n", args...) }

// GitHub finds mentions, references, emoji and links in the rendered text, so a
// backslash does not stop them. Only a code span does.
var (
	autolinked  = regexp.MustCompile(`@[\w-]|#\d|GH-\d|://|www\.|:[\w+-]+:|\$`)
	punctuation = regexp.MustCompile("[\\\\`*_\\[\\]<>&~|!#]")
	backticks   = regexp.MustCompile("`+")
	blockStart  = regexp.MustCompile(`^(\d*)([-+=.)])`)
)

// text makes one line of inline Markdown that renders as s.
func (p *page) text(s string) string {
	words := strings.Fields(p.line(s))
	for i, word := range words {
		if autolinked.MatchString(word) {
			words[i] = codeSpan(word)
		} else {
			words[i] = punctuation.ReplaceAllString(word, `\$0`)
		}
	}
	return blockStart.ReplaceAllString(strings.Join(words, " "), `$1\$2`)
}

func (p *page) line(s string) string {
	s = p.redactor.clean(s)
	if p.isPublic() {
		s = p.censor.Sentence(s)
	}
	return cut(strings.Join(strings.Fields(s), " "), min(maxLineBytes, 100*max(p.room, 3)))
}

func (p *page) code(s string) string {
	if s = p.line(s); s == "" {
		return ""
	}
	return codeSpan(s)
}

func codeSpan(s string) string {
	fence := fenceFor(s, 1)
	if strings.Contains(s, "`") {
		s = " " + s + " "
	}
	// A table splits at a pipe even inside a span, so that stays outside.
	if before, after, ok := strings.Cut(s, "|"); ok {
		span := func(part string) string {
			if part = strings.TrimSpace(part); part == "" {
				return ""
			}
			return codeSpan(part)
		}
		return span(before) + `\|` + span(after)
	}
	return fence + s + fence
}

func fenceFor(s string, least int) string {
	for _, run := range backticks.FindAllString(s, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// link takes a URL of our own making, and Markdown for its label.
func (p *page) link(label, url string) string {
	if url == "" || p.isPublic() {
		return label
	}
	return fmt.Sprintf("[%s](<%s>)", label, strings.NewReplacer("<", "%3C", ">", "%3E", "|", "%7C", "\n", "", `\`, "%5C").Replace(url))
}

// keep returns how many of n items there is room for.
func (p *page) keep(n int) int {
	p.shortened = p.shortened || n > p.room
	return min(n, p.room)
}

// block writes lines verbatim. Of too many it keeps the tail of a log, and the
// head of anything else.
func (p *page) block(language string, lines []string, tail bool) {
	kept := lines[:p.keep(len(lines))]
	if tail {
		kept = lines[len(lines)-len(kept):]
	}
	text := p.redactor.cleanForeign(strings.Join(kept, "\n"))
	if p.isPublic() {
		text = p.censor.Values(text)
	}
	kept = strings.Split(text, "\n")
	for i := range kept {
		kept[i] = cut(kept[i], min(maxLineBytes, 100*max(p.room, 3)))
	}
	body := strings.Join(kept[:min(len(kept), 2*p.room+1)], "\n")
	if more := len(lines) - p.room; more > 0 {
		body += fmt.Sprintf("\n… %d more lines", more)
	}
	fence := fenceFor(body, 3)
	p.raw("%s%s\n%s\n%s", fence, language, body, fence)
}

// table asks row for the Markdown cells of as many rows as there is room for.
func (p *page) table(header []string, n int, row func(i int) []string) {
	lines := []string{strings.Join(header, " | "), strings.Repeat("--- | ", len(header)-1) + "---"}
	for i := range p.keep(n) {
		lines = append(lines, strings.Join(row(i), " | "))
	}
	p.raw("| %s |", strings.Join(lines, " |\n| "))
	if n > p.room {
		p.raw("… and %d more.", n-p.room)
	}
}

// folded writes a section that the reader opens. title is ours.
func (p *page) folded(title string, body func()) {
	p.raw("<details><summary>%s</summary>", title)
	body()
	p.raw("</details>")
}
