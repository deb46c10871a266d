package template

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// functionNames has Go's own functions, and then those of consul-template 0.41 apart from sprig's.
const functionNames = `and call eq ge gt html index js le len lt ne not or print printf println slice urlquery
	add base64Decode base64Encode base64URLDecode base64URLEncode byKey byMeta byPort byTag caLeaf caRoots connect contains
	containsAll containsAny containsNone containsNotAll datacenters divide env envOrDefault executeTemplate explode explodeMap
	exportedServices file hmacSHA256Hex importedServices in indent join key keyExists keyOrDefault loop ls maximum md5sum
	mergeMap mergeMapWithOverride minimum modulo multiply mustEnv node nodes nomadService nomadServices nomadVar nomadVarExists
	nomadVarList nomadVarListSafe parseBool parseFloat parseInt parseJSON parseUint parseYAML partitions peerings pkiCert
	plugin regexMatch regexReplaceAll replaceAll safeLs safeTree scratch secret secrets service services sha256Hex sockaddr
	spew_dump spew_printf spew_sdump spew_sprintf split splitToMap subtract timestamp toJSON toJSONPretty toLower toTOML toTitle
	toUnescapedJSON toUnescapedJSONPretty toUpper toYAML tree trim trimPrefix trimSpace trimSuffix writeToFile`

// Located is a template, with its place in the user's files.
type Located struct {
	Template
	// Error is nil if the template parses.
	Error *SyntaxError

	spec  *jobspec.Spec
	at    jobspec.Path
	block *api.Template
}

// Of parses the templates of the task that spec has at a path.
func Of(spec *jobspec.Spec, task *api.Task, at jobspec.Path) []Located {
	located := make([]Located, len(task.Templates))
	for i, block := range task.Templates {
		located[i] = Located{spec: spec, at: at.Item("Templates", i).Field("EmbeddedTmpl"), block: block}
		located[i].Template, located[i].Error = Parse(block)
	}
	return located
}

// About puts a finding at a call. Its message must go on from "the template for X".
func (l Located) About(call Call, f result.Finding) result.Finding { return l.onLine(l.Line(call), f) }

func (l Located) onLine(line int, f result.Finding) result.Finding {
	place, isExact := l.spec.PlaceInText(l.at, line)
	subject := fmt.Sprintf("the template for %q", jobspec.Value(l.block.DestPath))
	if !isExact && strings.Contains(strings.TrimSpace(l.text), "\n") {
		subject = fmt.Sprintf("line %d of %s", line, subject)
	}
	f.Message = subject + " " + f.Message
	return f.At(place)
}

// Check finds what would keep a client from rendering the template for a task. It reports each function once.
func (l Located) Check(task *api.Task) (findings result.Findings) {
	if l.Error != nil {
		return result.Findings{l.onLine(l.Error.Line, result.Errorf(result.CodeTemplate,
			"does not parse: %s. Mend it, or set left_delimiter and right_delimiter if that text is not meant for Nomad.", l.Error.Cause))}
	}
	known, seen := strings.Fields(functionNames), map[string]bool{}
	for _, call := range l.Calls {
		name := call.Function
		if seen[name] {
			continue
		}
		seen[name] = true
		warn := func(format string, args ...any) {
			findings = append(findings, l.About(call, result.Warnf(result.CodeTemplate, format, args...)))
		}
		switch {
		case slices.Contains([]string{"executeTemplate", "plugin", "writeToFile"}, name):
			warn("calls %s, which clients disable by default. Do without it, or take it off their function_denylist.", name)
		case slices.Contains([]string{"pkiCert", "secret", "secrets"}, name) && task.Vault == nil:
			warn("calls %s, but task %q has no vault block, and so gets no Vault token. Add vault {} to the task.", name, task.Name)
		case !slices.Contains(known, name) && !strings.HasPrefix(name, "sprig_"):
			warn("calls %q, a function that we do not know. Unless your clients' Nomad has it, task %q will not start.%s",
				name, task.Name, suggest.Hint(name, known))
		}
	}
	return findings
}
