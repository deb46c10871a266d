package jobspec

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
)

// submission returns the source to store with the job. Whoever can read the job can read it, so
// it has the values that the job's own variables ended up with, and nothing else of a variable file.
func (d *decoder) submission() *api.JobSubmission {
	flags := map[string]string{}
	var fromFiles strings.Builder
	for _, v := range d.declared {
		switch v.route {
		case byText:
			flags[v.name] = v.text
		case byVarFile:
			fmt.Fprintf(&fromFiles, "%s = %s\n", v.name, hclwrite.TokensForValue(v.value).Bytes())
		}
	}
	return &api.JobSubmission{Source: string(d.src), Format: "hcl2", VariableFlags: flags, Variables: fromFiles.String()}
}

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
