package script

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// valueOf turns plain data into a frozen Starlark value. A struct's fields become
// attributes, under their JSON names. An unset list or map is empty, so that a
// script can loop over it without asking.
func valueOf[T any](data T) starlark.Value {
	value := convert(reflect.ValueOf(data))
	value.Freeze()
	return value
}

func convert(v reflect.Value) starlark.Value {
	switch kind := v.Kind(); {
	case kind == reflect.Interface && v.Elem().CanFloat() && v.Elem().Float() == float64(int64(v.Elem().Float())):
		// In a task's config, JSON has made every number a float.
		return starlark.MakeInt64(int64(v.Elem().Float()))
	case kind == reflect.Pointer, kind == reflect.Interface:
		return convert(v.Elem())
	case kind == reflect.Struct:
		fields := starlark.StringDict{}
		for field, value := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && name != "-" {
				fields[cmp.Or(name, field.Name)] = convert(value)
			}
		}
		return starlarkstruct.FromStringDict(starlark.String(v.Type().Name()), fields)
	case kind == reflect.Slice:
		items := make([]starlark.Value, v.Len())
		for i := range items {
			items[i] = convert(v.Index(i))
		}
		return starlark.NewList(items)
	case kind == reflect.Map:
		dict := starlark.NewDict(v.Len())
		for _, key := range slices.SortedFunc(slices.Values(v.MapKeys()), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			_ = dict.SetKey(starlark.String(key.String()), convert(v.MapIndex(key))) // a string is hashable, and dict is not frozen
		}
		return dict
	case kind == reflect.String:
		return starlark.String(v.String())
	case kind == reflect.Bool:
		return starlark.Bool(v.Bool())
	case v.CanInt():
		return starlark.MakeInt64(v.Int())
	case v.CanUint():
		return starlark.MakeUint64(v.Uint())
	case v.CanFloat():
		return starlark.Float(v.Float())
	}
	return starlark.None
}

// candidates returns the second argument of place.
func (c *interpreter) candidates() starlark.Value {
	c.byName = map[string][]string{}
	list := make([]starlark.Value, len(c.Candidates))
	for i, n := range c.Candidates {
		c.byName[n.Name], c.byName[n.ID] = append(c.byName[n.Name], n.ID), []string{n.ID}
		list[i] = &candidate{valueOf(n).(starlark.HasAttrs), c, n.ID}
	}
	return starlark.NewList(list)
}

// candidate asks for meta and attributes only when they are read, because
// Nomad's list of nodes lacks them.
type candidate struct {
	starlark.HasAttrs
	child *interpreter
	id    string
}

func (*candidate) Type() string { return "node" }

func (n *candidate) AttrNames() []string { return append(n.HasAttrs.AttrNames(), "attributes", "meta") }

func (n *candidate) Attr(name string) (starlark.Value, error) {
	if name != "meta" && name != "attributes" {
		return n.HasAttrs.Attr(name)
	}
	a, err := n.child.ask(question{aboutLabels, n.id})
	if name == "meta" {
		return valueOf(a.Meta), err
	}
	return valueOf(a.Attributes), err
}
