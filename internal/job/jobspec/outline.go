package jobspec

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Outline is what the syntax of a file shows, with nothing evaluated.
type Outline struct {
	// IsJob is also true for a job that has mistakes.
	IsJob bool
	// Declared lists a job's variables.
	Declared []string
	// Required has each variable with no default, and a value of its type as var would take it.
	Required map[string]string
	// Assigned lists the names in a file that only assigns values, as a var file does.
	Assigned []string
}

var jobBlock = regexp.MustCompile(`(?m)^[ \t]*job[ \t]+\S.*\{`)

// OutlineOf looks at a file that may be anything.
func OutlineOf(file string, data []byte) Outline {
	src, findings := prepare(file, data)
	if findings.Refused() {
		return Outline{IsJob: jobBlock.Match(data)}
	}
	if isJSON(src) {
		return outlineOfJSON(src)
	}
	parsed, diags := hclsyntax.ParseConfig(src, file, hcl.InitialPos)
	body, isNative := parsed.Body.(*hclsyntax.Body)
	if diags.HasErrors() || !isNative {
		return Outline{IsJob: jobBlock.Match(src)}
	}
	if len(body.Blocks) == 0 {
		return Outline{Assigned: slices.Sorted(maps.Keys(body.Attributes))}
	}
	outline := Outline{Required: map[string]string{}}
	for _, block := range body.Blocks {
		switch {
		case block.Type == "job":
			outline.IsJob = true
		case block.Type == "variables":
			outline.Declared = slices.AppendSeq(outline.Declared, maps.Keys(block.Body.Attributes))
		case block.Type == "variable" && len(block.Labels) == 1:
			outline.Declared = append(outline.Declared, block.Labels[0])
			if block.Body.Attributes["default"] == nil {
				outline.Required[block.Labels[0]] = standIn(block.Body.Attributes["type"])
			}
		}
	}
	return outline
}

func outlineOfJSON(src []byte) Outline {
	var keys map[string]json.RawMessage
	if json.Unmarshal(src, &keys) != nil {
		return Outline{}
	}
	isAPIJob := keys["TaskGroups"] != nil || bytes.Contains(keys["Job"], []byte(`"TaskGroups"`))
	if isAPIJob || bytes.Contains(keys["job"], []byte(`"driver"`)) {
		return Outline{IsJob: true}
	}
	return Outline{Assigned: slices.Sorted(maps.Keys(keys))}
}

// standIn returns a value of a type. "1" serves as a string, a number, a tag and a name.
func standIn(typeAttr *hclsyntax.Attribute) string {
	if typeAttr == nil {
		return "1"
	}
	typ, _ := typeexpr.Type(typeAttr.Expr) // Evaluating the job reports a bad type.
	switch {
	case typ == cty.Bool:
		return "false"
	case typ.IsListType() || typ.IsSetType():
		return "[]"
	case typ.IsMapType() || typ.IsObjectType():
		return "{}"
	}
	return "1"
}
