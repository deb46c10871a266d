package jobspec

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
)

// EachStoredValue is Options.OnValue for the variables of a source that Nomad has stored.
// It passes over what is not a plain value.
func EachStoredValue(source *api.JobSubmission, onValue func(path []string, text string)) {
	var given []givenValue
	for name, text := range source.VariableFlags {
		given = appendGiven(given, []string{name}, cty.StringVal(text))
		isCollection := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
		if isCollection {
			given = appendAssigned(given, name+" = "+text)
		}
	}
	localHost{onValue: onValue}.noteGiven(appendAssigned(given, source.Variables))
}

// appendAssigned adds the values of a text in the form of a variable file.
func appendAssigned(given []givenValue, text string) []givenValue {
	if checkShape("", []byte(text)).Refused() {
		return given
	}
	// Others store several variable files as one text. What can be read despite its errors still counts.
	file, _ := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
	attributes, _ := file.Body.JustAttributes()
	for name, attribute := range attributes {
		if value, diags := attribute.Expr.Value(nil); !diags.HasErrors() {
			given = appendGiven(given, []string{name}, value)
		}
	}
	return given
}
