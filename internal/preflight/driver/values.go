package driver

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A config is free-form, so its values have the types of encoding/json.

// computed matches a string that a client evaluates to a value of any type, as in ${jsondecode(x)}.
// A plain name such as ${NOMAD_META_x} always gives a string.
var computed = regexp.MustCompile(`(?s)^\$\{.*[(\[{].*\}$`)

// fits reports whether a client might convert value to a shape that is not a block.
func fits(value any, want shape) bool {
	s, isString := value.(string)
	if value == nil || isString && computed.MatchString(s) {
		return true
	}
	switch want {
	case texts:
		return isListOf(value, func(item any) bool { return fits(item, text) })
	case textMaps:
		return isListOf(value, func(item any) bool { return isMapOf(item, text) })
	case numberMaps:
		return isListOf(value, func(item any) bool { return isMapOf(item, number) })
	}
	switch value.(type) {
	case []any, map[string]any:
		return false
	case bool:
		return want != number
	case string:
		return isInterpolated(s) || converts(s, want)
	}
	return want != boolean
}

func isInterpolated(s string) bool { return strings.Contains(s, "${") || strings.Contains(s, "%{") }

func converts(s string, want shape) bool {
	to := map[shape]cty.Type{text: cty.String, number: cty.Number, boolean: cty.Bool}[want]
	_, err := convert.Convert(cty.StringVal(s), to)
	return err == nil
}

func isListOf(value any, itemFits func(any) bool) bool {
	list, isList := value.([]any)
	return isList && !slices.ContainsFunc(list, func(item any) bool { return !itemFits(item) })
}

func isMapOf(value any, want shape) bool {
	switch value := value.(type) {
	case map[string]any:
		return isListOf(slices.Collect(maps.Values(value)), func(item any) bool { return fits(item, want) })
	case string:
		return computed.MatchString(value)
	}
	return value == nil
}

// describe names a value's type. The value itself may be a credential.
func describe(value any, want shape) string {
	switch value.(type) {
	case string:
		return "a string"
	case bool:
		return "a bool"
	case map[string]any:
		return "a map"
	case []any:
		if want == text || want == number || want == boolean {
			return "a list or a block"
		}
		return "a list or block with values of another type"
	}
	return "a number"
}
