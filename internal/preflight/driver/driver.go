// Package driver checks the config of a task for Nomad's built-in drivers. The
// servers store any config, and only the client that starts the task reads it.
package driver

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// IsBuiltIn reports whether Check knows a driver.
func IsBuiltIn(name string) bool {
	_, isBuiltIn := schemaOf(name)
	return isBuiltIn
}

// Check checks the config of the task that spec has at a path. The task must
// have been through JSON, as by jobspec.Canonical. No message repeats a value.
func Check(spec *jobspec.Spec, task *api.Task, at jobspec.Path) result.Findings {
	top, isBuiltIn := schemaOf(task.Driver)
	if !isBuiltIn {
		return nil
	}
	c := &checker{spec: spec, task: task}
	c.checkBody(task.Config, top, "", at.Field("Config"))
	return c.findings
}

type checker struct {
	spec     *jobspec.Spec
	task     *api.Task
	findings result.Findings
}

func (c *checker) errorf(at jobspec.Path, format string, args ...any) {
	c.findings = append(c.findings, result.Errorf(result.CodeDriverConfig, format, args...).At(c.spec.Place(at)))
}

// checkBody checks a config, or a block in it. prefix names the blocks around it, as in "logging.".
func (c *checker) checkBody(body map[string]any, s schema, prefix string, at jobspec.Path) {
	shapes := s.shapes()
	known := slices.Sorted(maps.Keys(shapes))
	hasRequired := len(s.needsOneOf) == 0
	for _, key := range slices.Sorted(maps.Keys(body)) {
		value, meant := body[key], key
		switch want := shapes[key]; {
		case key == "//": // A client reads the config as HCL's JSON, in which this is a comment.
		case want == "":
			meant = c.checkUnknown(key, known, prefix, at.Field(key))
		case want == oneBlock || want == blocks || want == textBlock:
			c.checkBlocks(value, want, s.inner[key], prefix+key, at.Field(key))
		case !fits(value, want):
			c.wrongType(value, want, prefix+key, at.Field(key))
		}
		isSet := value != nil && value != ""
		hasRequired = hasRequired || isSet && slices.Contains(s.needsOneOf, meant)
	}
	if !hasRequired {
		c.errorf(at, "task %q has no %s, which the %s driver needs. Add it to the task's config.",
			c.task.Name, strings.Join(s.needsOneOf, " or "), c.task.Driver)
	}
}

// checkUnknown returns the known key of which key is a misspelling, if any.
func (c *checker) checkUnknown(key string, known []string, prefix string, at jobspec.Path) (meant string) {
	nearest := suggest.Nearest(key, known)
	if nearest != "" && isNearMiss(key, nearest) {
		c.errorf(at, "the %s driver has no key %q, so task %q would not start. Did you mean %q?", c.task.Driver, prefix+key, c.task.Name, nearest)
		return nearest
	}
	c.findings = append(c.findings, result.Warnf(result.CodeDriverConfig,
		"we know no key %q of the %s driver. Unless your clients' Nomad has it, task %q will not start.%s",
		prefix+key, c.task.Driver, c.task.Name, suggest.Hint(key, known)).At(c.spec.Place(at)))
	return ""
}

// isNearMiss is stricter than a suggestion, since a later Nomad may add a key that resembles an old one.
func isNearMiss(key, known string) bool {
	key = strings.ReplaceAll(strings.ToLower(key), "-", "_")
	distance := levenshtein.Distance(key, known, nil)
	hasSwappedLetters := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(key))), slices.Sorted(slices.Values([]byte(known))))
	return distance <= 1 || hasSwappedLetters
}

func (c *checker) checkBlocks(value any, want shape, inner schema, name string, at jobspec.Path) {
	list, isList := value.([]any)
	if !isList {
		c.checkBlock(value, want, inner, name, at)
		return
	}
	if want != blocks && len(list) > 1 {
		c.errorf(at.Field("1"), "task %q has %d %s blocks, and the %s driver takes one. Merge them.", c.task.Name, len(list), name, c.task.Driver)
	}
	for i, item := range list {
		c.checkBlock(item, want, inner, name, at.Field(strconv.Itoa(i)))
	}
}

func (c *checker) checkBlock(value any, want shape, inner schema, name string, at jobspec.Path) {
	switch body := value.(type) {
	case nil:
	case []any: // A client merges a list of maps into one block.
		for i, part := range body {
			c.checkBlock(part, want, inner, name, at.Field(strconv.Itoa(i)))
		}
	case map[string]any:
		if want != textBlock {
			c.checkBody(body, inner, name+".", at)
		} else if !isMapOf(body, text) {
			c.wrongType([]any{body}, want, name, at)
		}
	default:
		c.wrongType(value, want, name, at)
	}
}

func (c *checker) wrongType(value any, want shape, name string, at jobspec.Path) {
	fix := "Mend it"
	_, isMap := value.(map[string]any)
	_, isString := value.(string)
	if isString && want == texts || isMap && (want == textMaps || want == numberMaps) {
		fix = "Put it in [ ]"
	}
	c.errorf(at, "%s of task %q is %s, but the %s driver takes %s. %s, or the task will not start.",
		name, c.task.Name, describe(value, want), c.task.Driver, want, fix)
}
