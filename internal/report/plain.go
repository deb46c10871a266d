// Package report turns events and results into a log, Markdown and JSON. Text
// that we did not write passes through Redactor, and then through plain or
// through the functions of markdown.go.
package report

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const maxLineBytes = 2000

var terminalEscape = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))`)

// printable drops what would steer a terminal, and ends every line with LF.
// GitHub's runner also breaks a line at a lone CR.
func printable(text string) string {
	text = terminalEscape.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Cf, r) && r != '\u200d'):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// clean is for a sentence of ours, which may quote others. It redacts both before
// and after dropping characters, which could otherwise split a secret, or be part of one.
func (r *Redactor) clean(text string) string { return r.redact(printable(r.redact(text, true)), true) }

// cleanForeign is clean for text in which no word is ours, such as a task's log.
func (r *Redactor) cleanForeign(text string) string {
	return r.redact(printable(r.redact(text, false)), false)
}

func (r *Redactor) cleanLines(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return strings.Split(r.cleanForeign(strings.Join(lines, "\n")), "\n")
}

func (r *Redactor) cleanEvidence(evidence []result.Evidence) (cleaned []result.Evidence) {
	for _, e := range evidence {
		cleaned = append(cleaned, result.Evidence{Title: e.Title, Lines: r.cleanLines(e.Lines)})
	}
	return cleaned
}

// cleanQuoted returns a job whose evidence, output and diff have been through cleanForeign.
func (r *Redactor) cleanQuoted(job result.Job) result.Job {
	job.Output, job.Causes = r.cleanEvidence(job.Output), slices.Clone(job.Causes)
	for i, cause := range job.Causes {
		job.Causes[i].Evidence = r.cleanEvidence(cause.Evidence)
	}
	if showsPlan(job) {
		job.Plan = new(*job.Plan)
		shown := min(len(job.Plan.Diff), maxDiffLines)
		job.Plan.Diff = slices.Concat(r.cleanLines(job.Plan.Diff[:shown]), job.Plan.Diff[shown:])
	}
	return job
}

// plain makes clean text safe for a runner's log. The runner takes "::" after
// any white space for a command, and "##[" anywhere.
func plain(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		line = strings.ReplaceAll(cut(line, maxLineBytes), "##[", "## [")
		if rest := strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200d' }); strings.HasPrefix(rest, "::") {
			line = line[:len(line)-len(rest)] + "·" + rest
		}
		lines[i] = line
	}
	return strings.Join(lines, "\n")
}

// cut shortens text to at most limit bytes, and marks where it did.
func cut(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	end := max(0, limit-len(mark))
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}

// Inert returns JSON with the same meaning, in which a runner sees no command.
func Inert(json []byte) string { return strings.ReplaceAll(string(json), "##[", `#\u0023[`) }
