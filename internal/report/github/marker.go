package github

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Target says what a comment is about.
type Target struct {
	// Cluster stands for the address, namespace and environment, and Inputs for
	// the way that the jobs were named.
	Cluster, Inputs string
	// Jobs is empty if no job could be read.
	Jobs []string
}

// marker is a Target as a comment's first line holds it. It has only digests,
// since an address may be a secret. Open pull requests hold this format.
type marker struct {
	cluster, inputs string
	jobs            []string
}

var markerSyntax = regexp.MustCompile(`^<!-- nomad-deploy (\w+) (\w+)((?: \w+)*) -->`)

func newMarker(t Target) marker {
	digest := func(s string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(s))) }
	m := marker{cluster: digest(t.Cluster), inputs: digest(t.Inputs)}
	for _, job := range t.Jobs[:min(len(t.Jobs), 100)] {
		m.jobs = append(m.jobs, digest(job))
	}
	return m
}

func (m marker) String() string {
	return "<!-- nomad-deploy " + strings.Join(append([]string{m.cluster, m.inputs}, m.jobs...), " ") + " -->"
}

// matches reports whether a comment is about the same target. It stays so when
// a pull request adds a job, renames a file, or breaks one.
func (m marker) matches(body string) bool {
	parts := markerSyntax.FindStringSubmatch(body)
	if parts == nil || parts[1] != m.cluster {
		return false
	}
	jobs := strings.Fields(parts[3])
	if len(jobs) == 0 || len(m.jobs) == 0 {
		return parts[2] == m.inputs
	}
	return slices.ContainsFunc(jobs, func(job string) bool { return slices.Contains(m.jobs, job) })
}
