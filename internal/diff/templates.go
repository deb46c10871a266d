package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/credential"
)

var (
	// templateAction has its quotes too, so that password = "{{ .x }}" is left with no value.
	templateAction = regexp.MustCompile(`["']?\{\{.*?\}\}["']?`)
	// setting is a name with a value, as most formats of config write it.
	setting = regexp.MustCompile(`([\w.-]+)["']?(?:\s*[=:]\s*|\s+)["']?[^\s"',;{=:]`)
)

// hidesWholeTemplate is true for a text with a secret of several lines, which no single line gives away.
func (h hider) hidesWholeTemplate(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") || slices.ContainsFunc(h.secrets, func(secret string) bool {
		return strings.Contains(strings.TrimSpace(secret), "\n") && strings.Contains(text, secret)
	})
}

// withoutCredentials takes the lines of a template's diff, each with its mark.
func (h hider) withoutCredentials(lines []string) []string {
	// A line that gains a known secret most likely replaces one with that secret's old value.
	gainsSecret := slices.ContainsFunc(lines, func(line string) bool { return line[0] == '+' && containsAny(line, h.secrets) })
	shown := make([]string, len(lines))
	for i, line := range lines {
		shown[i] = line
		if h.hidesTemplateLine(line[1:]) || gainsSecret && line[0] == '-' {
			shown[i] = line[:1] + " (hidden)"
		}
	}
	return shown
}

func (h hider) hidesTemplateLine(line string) bool {
	literal := templateAction.ReplaceAllString(line, "")
	setsCredential := slices.ContainsFunc(setting.FindAllStringSubmatch(literal, -1), func(match []string) bool {
		return credential.IsName(match[1]) || match[1] == "requirepass"
	})
	return setsCredential || credential.In(literal) || containsAny(line, slices.Concat(h.secrets, h.edited))
}

func containsAny(text string, values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(text, value) })
}
