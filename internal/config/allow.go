package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Allowance is one item of the allow input.
type Allowance struct {
	code result.Code
	// glob is nil where every finding with the code is allowed.
	glob *regexp.Regexp
}

// allowable lists what we refuse by our own judgement. Without a job that
// parses there is nothing to go on with, and max-count has its own input.
func allowable() []string {
	codes := []result.Code{
		result.CodeInvalidJob, result.CodeTimeZone, result.CodeSchedule, result.CodeArtifact, result.CodeArtifactLimit,
		result.CodeArtifactLayout, result.CodeArtifactInsecure, result.CodeArtifactUnverified, result.CodeChecksum,
		result.CodeSymlinkEscape, result.CodeLinkFlattened, result.CodeLinkFragile, result.CodePlaceholder,
		result.CodeIgnoredField, result.CodeResourcesPreserved, result.CodeCountPreserved, result.CodeVolume, result.CodePolicy,
		result.CodeOutage,
	}
	words := make([]string, len(codes))
	for i, code := range codes {
		words[i] = string(code)
	}
	return words
}

func parseAllowance(s string) (Allowance, error) {
	word, glob, hasGlob := strings.Cut(strings.TrimSpace(s), ":")
	code, err := oneOf[result.Code](allowable()...)(word)
	if err != nil || !hasGlob {
		return Allowance{code: code}, err
	}
	pattern := strings.NewReplacer(`\*\*/`, "(.*/)?", `\*\*`, ".*", `\*`, "[^/]*", `\?`, "[^/]").Replace(regexp.QuoteMeta(strings.TrimSpace(glob)))
	compiled, err := regexp.Compile("^(?s:" + pattern + ")$")
	return Allowance{code, compiled}, err
}

// Weigh applies allow and artifacts: strict to the levels of findings.
func (o Options) Weigh(findings result.Findings) result.Findings {
	findings = slices.Clone(findings)
	for i, f := range findings {
		if f.Code == result.CodeArtifactUnverified && o.Artifacts == "strict" {
			findings[i].Level = result.Error
		}
		if slices.ContainsFunc(o.Allow, func(a Allowance) bool {
			return a.code == f.Code && (a.glob == nil || a.glob.MatchString(cmp.Or(f.Subject, f.File)))
		}) {
			findings[i].Level = result.Warning
		}
	}
	return findings
}
