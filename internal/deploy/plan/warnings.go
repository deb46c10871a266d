package plan

import (
	"regexp"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// nestedList matches the start of a list within a warning, or of that list's next item.
var nestedList = regexp.MustCompile(`(\d+ (errors?|warnings?)( occurred)?:)?\s*\n\s+\* `)

// WarningsOf makes a finding of each warning in a reply of Nomad's. One starts with a "*" at
// the start of a line. The indented items are its own.
func WarningsOf(text string, at result.Place) (findings result.Findings) {
	for _, warning := range strings.Split("\n"+text, "\n* ")[1:] {
		flat := nestedList.ReplaceAllStringFunc(warning, func(match string) string {
			if strings.Contains(match, ":") {
				return ""
			}
			return "; "
		})
		flat = strings.Join(strings.Fields(flat), " ")
		findings = append(findings, result.Warnf(result.CodeNomadWarning, "Nomad warns: %s", flat).At(at))
	}
	return findings
}
