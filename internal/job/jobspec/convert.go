package jobspec

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// convertValue gives what convert.Convert gives. That compares the type of every element of a
// list with that of every other, so collections are converted here, one element at a time.
// The library gets the rest: single values, elements of mixed types, and whatever is an error.
func convertValue(value cty.Value, want cty.Type) (cty.Value, error) {
	if value.IsNull() || !value.IsKnown() {
		return convert.Convert(value, want)
	}
	converted, isDone := cty.NilVal, false
	switch have := value.Type(); {
	case have.IsTupleType() && want.IsListType():
		converted, isDone = tupleToList(value, want.ElementType())
	case have.IsObjectType() && want.IsMapType():
		converted, isDone = objectToMap(value, want.ElementType())
	case have.IsObjectType() && want.IsObjectType():
		converted, isDone = objectToObject(value, want)
	}
	if isDone {
		return converted, nil
	}
	return convert.Convert(value, want)
}

func tupleToList(tuple cty.Value, elementType cty.Type) (cty.Value, bool) {
	elements := tuple.AsValueSlice()
	for i, element := range elements {
		converted, err := convertValue(element, elementType)
		if err != nil || converted.Type().HasDynamicTypes() {
			return cty.NilVal, false
		}
		elements[i] = converted
	}
	if len(elements) == 0 || !cty.CanListVal(elements) {
		return cty.NilVal, false
	}
	return cty.ListVal(elements), true
}

func objectToMap(object cty.Value, elementType cty.Type) (cty.Value, bool) {
	elements := object.AsValueMap()
	for key, element := range elements {
		converted, err := convertValue(element, elementType)
		if err != nil || converted.Type().HasDynamicTypes() {
			return cty.NilVal, false
		}
		elements[key] = converted
	}
	if len(elements) == 0 || !cty.CanMapVal(elements) {
		return cty.NilVal, false
	}
	return cty.MapVal(elements), true
}

func objectToObject(object cty.Value, want cty.Type) (cty.Value, bool) {
	attributes := map[string]cty.Value{}
	for name, attributeType := range want.AttributeTypes() {
		if !object.Type().HasAttribute(name) {
			return cty.NilVal, false
		}
		converted, err := convertValue(object.GetAttr(name), attributeType)
		if err != nil {
			return cty.NilVal, false
		}
		attributes[name] = converted
	}
	return cty.ObjectVal(attributes), true
}
