package jobspec

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

var (
	// Neither a shell's [[ test ]] nor TOML's [[table]] starts like this.
	levantPlaceholder = regexp.MustCompile(`\[\[-?\s*(\.[A-Za-z_]|(or|if|range|with) +[.($]|(var|env|consulKey\w*|fileContents|template) +\\?")[^\n]*?\]\]`)
	// Nomad's own names have dots or are in upper case.
	terraformPlaceholder = regexp.MustCompile(`\$\{([a-z][a-z0-9_]*)\}`)
)

// placeholders warns of a template that was not rendered. A template block may
// use either notation by design, so only the sure cases count.
func placeholders(spec *Spec, src []byte) result.Findings {
	var findings result.Findings
	ownDelimiters := false
	terraform := func(path Path, value *string, env map[string]string) {
		if match := terraformPlaceholder.FindStringSubmatch(Value(value)); match != nil && env[match[1]] == "" {
			findings = append(findings, result.Warnf(result.CodePlaceholder,
				"%s looks like a Terraform placeholder, and Nomad will not fill it in. Render the file first, or declare a variable and write ${var.%s}.",
				match[0], match[1]).At(spec.Place(path)))
		}
	}
	job := spec.Job
	terraform("Region", job.Region, nil)
	terraform("Namespace", job.Namespace, nil)
	terraform("NodePool", job.NodePool, nil)
	terraform("Datacenters", new(strings.Join(job.Datacenters, ",")), nil)
	for at, task := range Tasks(job) {
		if image, ok := task.Config["image"].(string); ok && len(task.Templates) == 0 {
			terraform(at.Field("Config.image"), &image, task.Env)
		}
		for _, template := range task.Templates {
			ownDelimiters = ownDelimiters || strings.HasPrefix(Value(template.LeftDelim), "[[")
		}
	}
	if !ownDelimiters && bytes.Contains(src, []byte("[[")) {
		if at := levantPlaceholder.FindIndex(src); at != nil {
			findings = append(findings, result.Warnf(result.CodePlaceholder,
				"%s looks like a Levant or Nomad Pack placeholder, and Nomad will not fill it in. Render the file first.",
				src[at[0]:at[1]]).At(result.Place{File: spec.File, Line: lineAt(src, at[0])}))
		}
	}
	return findings
}
