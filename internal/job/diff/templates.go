package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
)

var (
	// templateAction has its quotes too, so that password = "{{ .x }}" is left with no value.
	templateAction = regexp.MustCompile(`["']?\{\{.*?\}\}["']?`)
	// setting is a name with a value, as most formats of config write it.
	setting = regexp.MustCompile(`([\w.-]+)["']?(?:\s*[=:]\s*|\s+)["']?[^\s"',;{=:]`)
	// credentialWord is enough to hide a line that takes nothing from elsewhere, whatever its format.
	credentialWord = regexp.MustCompile(`(?i)pass(word|wd|phrase)|(^|[^a-z_]|require|db_|user_)pass\b|pwd?\b|secret|token|credential|auth\b|authorization|` +
		`(api|access|private|license|signing|master)[_-]?key|\bpsk\b|\bencrypt\b|identified\s+by`)
	// credentialForm finds a long random word, a password's hash, a line of .pgpass, and a login among a program's arguments.
	credentialForm = regexp.MustCompile(`\b[A-Za-z0-9+]{20,}|\$(apr1|2[aby]|[156y])\$|\{SHA\}|^\s*[^\s:]+:(\d+|\*)(:[^\s:]+){3}|\s(-u|--user)\s*\S+:\S|mysql.*\s-p\S`)
	// nginxPass names where requests go, and no password.
	nginxPass = regexp.MustCompile(`\b(proxy|fastcgi|uwsgi|scgi|grpc)_pass\b`)
	// leadsToValue ends a line whose value is on the next.
	leadsToValue = regexp.MustCompile(`[|>:=]-?\s*$|\bname\b`)
)

// hidesWholeTemplate is true for a text with a secret of several lines, which no single line gives away.
func (h hider) hidesWholeTemplate(before, after string) bool {
	return strings.Contains(before+after, "PRIVATE KEY") || slices.ContainsFunc(h.secrets, func(secret string) bool {
		// An old template is among the secrets whenever its successor has a credential.
		return secret != before && strings.Contains(strings.TrimSpace(secret), "\n") && strings.Contains(before+after, secret)
	})
}

// withoutCredentials takes the lines of a template's diff, each with its mark.
func (h hider) withoutCredentials(lines []string) []string {
	// A line that gains a known secret most likely replaces one with that secret's old value.
	gainsSecret := slices.ContainsFunc(lines, func(line string) bool { return line[0] == '+' && containsAny(line, h.secrets) })
	shown := make([]string, len(lines))
	// valueIndent is the indentation of a line whose credential stands on the lines below, or -1.
	valueIndent := -1
	for i, line := range lines {
		text := line[1:]
		indent := len(text) - len(strings.TrimLeft(text, " \t"))
		isValue := valueIndent >= 0 && (indent > valueIndent || strings.Contains(text, "value"))
		if !isValue {
			valueIndent = -1
		}
		if credentialWord.MatchString(text) && !templateAction.MatchString(text) && leadsToValue.MatchString(text) {
			valueIndent = indent
		}
		shown[i] = line
		if isValue && !templateAction.MatchString(text) || h.hidesTemplateLine(text) || gainsSecret && line[0] == '-' {
			shown[i] = line[:1] + " " + hiddenValue
		}
	}
	return shown
}

func (h hider) hidesTemplateLine(line string) bool {
	line = nginxPass.ReplaceAllString(line, "")
	literal := templateAction.ReplaceAllString(line, "")
	setsCredential := slices.ContainsFunc(setting.FindAllStringSubmatch(literal, -1), func(match []string) bool {
		return credential.IsName(match[1])
	})
	namesCredential := literal == line && credentialWord.MatchString(line)
	return setsCredential || namesCredential || credentialForm.MatchString(literal) || credential.In(literal) || containsAny(line, slices.Concat(h.secrets, h.edited))
}

func containsAny(text string, values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(text, value) })
}
