package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Allowance is one item of the allow input.
type Allowance struct {
	code result.Code
	// glob is nil where every finding with the code is allowed.
	glob *string
}

// allowable lists what we refuse by our own judgement. Without a job that
// parses there is nothing to go on with, and max-count has its own input.
func allowable() []string {
	codes := []result.Code{
		result.CodeInvalidJob, result.CodeTimeZone, result.CodeSchedule, result.CodeArtifact, result.CodeArtifactLimit,
		result.CodeArtifactLayout, result.CodeArtifactInsecure, result.CodeArtifactUnverified, result.CodeChecksum,
		result.CodeSymlinkEscape, result.CodeLinkFlattened, result.CodeLinkFragile, result.CodePlaceholder,
		result.CodeIgnoredField, result.CodeResourcesPreserved, result.CodeCountPreserved, result.CodeVolume, result.CodePolicy,
		result.CodeOutage, result.CodeImage, result.CodeImageUnverified, result.CodeImageFloating, result.CodeDriverConfig,
		result.CodeTemplate, result.CodeVariableMissing, result.CodePreviewConflict, result.CodeVerify, result.CodeTakeover, result.CodeOrphan,
		result.CodeResourcesReset, result.CodeOlderRun, result.CodeRolledBackSpec, result.CodeOnceUnknown,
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
	glob = strings.TrimSpace(glob)
	if !doublestar.ValidatePattern(glob) {
		return Allowance{}, fmt.Errorf("%q is not a valid glob. %s", glob, GlobAdvice)
	}
	return Allowance{code, &glob}, nil
}

// GlobAdvice says how to mend a glob that is not valid.
const GlobAdvice = `Close each [ and {, or put \ before one that stands for itself.`

func (a Allowance) covers(f result.Finding) bool {
	if a.code != f.Code || a.glob == nil {
		return a.code == f.Code
	}
	return doublestar.MatchUnvalidated(*a.glob, cmp.Or(f.Subject, f.File))
}

// Allows reports whether the allow input accepts a finding.
func (o Options) Allows(f result.Finding) bool {
	return slices.ContainsFunc(o.Allow, func(a Allowance) bool { return a.covers(f) })
}

// Weigh applies allow, and strict artifacts and images, to the levels of findings.
func (o Options) Weigh(findings result.Findings) result.Findings {
	findings = slices.Clone(findings)
	for i, f := range findings {
		isStrictArtifact := f.Code == result.CodeArtifactUnverified && o.Artifacts == Strict
		isStrictImage := f.Code == result.CodeImageUnverified && o.ImageScrutiny() == Strict
		if isStrictArtifact || isStrictImage {
			findings[i].Level = result.Error
		}
		if o.Allows(f) {
			findings[i] = f.Allowed()
		}
	}
	return findings
}
