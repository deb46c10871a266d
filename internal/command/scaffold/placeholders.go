package scaffold

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// placeholder is how Terraform's templatefile takes a value. Nomad's own names have a dot or capitals.
var placeholder = regexp.MustCompile(`\$\{([a-z][a-z0-9_]*)\}`)

// unfilledPlaceholder returns one that neither HCL nor Nomad will fill in, or "". Such a job evaluates
// without an error, and would be deployed with the placeholder as its password or its config.
func unfilledPlaceholder(job *api.Job, source string) string {
	for _, task := range jobspec.Tasks(job) {
		for _, match := range placeholder.FindAllStringSubmatch(textNoShellExpands(task), -1) {
			whole, name := match[0], match[1]
			isWrittenInFile := strings.Count(source, whole) > strings.Count(source, "$"+whole)
			isAssigned := regexp.MustCompile(`\b` + name + `"?\s*=\s*["']?[^\s"'$]`).MatchString(source)
			if isWrittenInFile && !isAssigned {
				return whole
			}
		}
	}
	return ""
}

// textNoShellExpands returns a task's env, and the lines of its templates that are only a placeholder.
// Elsewhere in a template, one may well be a script's own variable.
func textNoShellExpands(task *api.Task) string {
	lines := slices.Sorted(maps.Values(task.Env))
	for _, template := range task.Templates {
		for line := range strings.Lines(jobspec.Value(template.EmbeddedTmpl)) {
			if placeholder.FindString(line) == strings.TrimSpace(line) {
				lines = append(lines, line)
			}
		}
	}
	return strings.Join(lines, "\n")
}
