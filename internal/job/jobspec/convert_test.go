package jobspec

import (
	"fmt"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty/convert"
)

func TestConvertValueAgreesWithTheLibrary(t *testing.T) {
	values := []string{
		`[]`, `{}`, `null`, `"a"`, `["a", 1, true]`, `[1, "2"]`, `[null, "a"]`, `[null]`, `[[1], [], ["a", "b"]]`, `[[1], [2]]`,
		`{a = 1, b = "2"}`, `{a = [1, 2], b = []}`, `{a = null}`, `[{a = [1], b = 2}, {a = ["x"]}]`, `[{b = 1}]`, `{x = {a = [1]}}`,
	}
	types := []string{
		"any", "string", "list(string)", "list(number)", "list(any)", "set(string)", "list(list(string))", "list(list(any))",
		"map(string)", "map(any)", "map(list(number))", "object({a = any})", "list(object({a = list(string)}))", "map(map(any))",
	}
	for _, valueText := range values {
		for _, typeText := range types {
			valueExpr, _ := hclsyntax.ParseExpression([]byte(valueText), "", hcl.InitialPos)
			typeExpr, _ := hclsyntax.ParseExpression([]byte(typeText), "", hcl.InitialPos)
			value, _ := valueExpr.Value(nil)
			typ, _ := typeexpr.TypeConstraint(typeExpr)
			got, gotErr := convertValue(value, typ)
			want, wantErr := convert.Convert(value, typ)
			if (gotErr == nil) != (wantErr == nil) || fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
				t.Errorf("%s as %s: got %#v (%v), want %#v (%v)", valueText, typeText, got, gotErr, want, wantErr)
			}
		}
	}
}
