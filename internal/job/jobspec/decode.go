package jobspec

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"
)

// This file decodes blocks by the `hcl` tags of the API's structs, so a field
// that a newer API module adds needs no change here. dialect.go has the places
// where the job language departs from those tags.

const maxBlocks = 200_000

// tagged is a struct field with an hcl tag.
type tagged struct {
	reflect.StructField
	name, kind string
}

func taggedFields(t reflect.Type) []tagged {
	var fields []tagged
	for field := range t.Fields() {
		if tag, ok := field.Tag.Lookup("hcl"); ok && tag != "-" {
			name, kind, _ := strings.Cut(tag, ",")
			fields = append(fields, tagged{field, name, kind})
		}
	}
	return fields
}

// blockType returns the struct that each block of a field decodes into, or nil
// if the field is a plain map that a single block fills.
func blockType(field reflect.Type) reflect.Type {
	if field.Kind() == reflect.Slice || field.Kind() == reflect.Map {
		field = field.Elem()
	}
	if field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	if field.Kind() != reflect.Struct {
		return nil
	}
	return field
}

func schemaOf(t reflect.Type) *hcl.BodySchema {
	schema := &hcl.BodySchema{}
	for _, field := range taggedFields(t) {
		switch field.kind {
		case "label":
		case "block":
			header := hcl.BlockHeaderSchema{Type: field.name}
			if inner := blockType(field.Type); inner != nil && slices.ContainsFunc(taggedFields(inner), isLabel) {
				header.LabelNames = []string{"name"}
			}
			schema.Blocks = append(schema.Blocks, header)
		default:
			required := field.kind != "optional" && field.Type.Kind() != reflect.Pointer
			schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: field.name, Required: required})
		}
	}
	return schema
}

func isLabel(field tagged) bool { return field.kind == "label" }

// block decodes into the struct that target points to.
func (d *decoder) block(block *hcl.Block, target any, path Path) {
	if d.blocks++; d.blocks > maxBlocks {
		d.errorf(block.DefRange, "the file expands to more than %d blocks. Check the for_each of its dynamic blocks.", maxBlocks)
		return
	}
	v := reflect.ValueOf(target).Elem()
	schema := schemaOf(v.Type())
	extendSchema(schema, target)
	content, diags := block.Body.Content(schema)
	d.report(diags)
	d.spec.lines[path] = block.DefRange.Start.Line
	d.before(content, target, path)

	for _, field := range taggedFields(v.Type()) {
		into, fieldPath := v.FieldByIndex(field.Index), path.Field(field.Name)
		blocks := content.Blocks.OfType(field.name)
		attr := content.Attributes[field.name]
		switch {
		case isLabel(field):
			d.convert(cty.StringVal(block.Labels[0]), into, block.DefRange, "the name")
		case attr != nil && len(blocks) > 0:
			d.errorf(blocks[0].DefRange, "%s is also set on line %d. Merge the two.", field.name, attr.Range.Start.Line)
		case attr != nil:
			d.spec.lines[fieldPath] = attr.Range.Start.Line
			d.attribute(attr, into.Addr().Interface())
			if template, isTemplate := target.(*api.Template); isTemplate && field.name == "data" {
				d.noteTextStart(attr, Value(template.EmbeddedTmpl), fieldPath)
			}
		case len(blocks) > 0:
			d.blockField(blocks, into, path, field.Name)
		}
	}
	d.after(block, content, target, path)
}

func (d *decoder) blockField(blocks hcl.Blocks, into reflect.Value, parent Path, name string) {
	inner := blockType(into.Type())
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	switch {
	case inner == nil:
		d.single(blocks)
		d.spec.lines[parent.Field(name)] = blocks[0].DefRange.Start.Line
		for _, attr := range d.attributes(blocks[0].Body) {
			d.spec.lines[parent.Field(name).Field(attr.Name)] = attr.Range.Start.Line
			if name == "Config" {
				d.noteInnerLines(attr.Expr, parent.Field(name).Field(attr.Name))
			}
			value := reflect.New(into.Type().Elem())
			d.attribute(attr, value.Interface())
			// The Nomad CLI leaves out a null at the top of a free-form block.
			isNull := value.Elem().Kind() == reflect.Interface && value.Elem().IsNil()
			if !isNull {
				into.SetMapIndex(reflect.ValueOf(attr.Name), value.Elem())
			}
		}
	case into.Kind() == reflect.Slice:
		for _, block := range blocks {
			value := reflect.New(inner)
			d.block(block, value.Interface(), parent.Item(name, into.Len()))
			if into.Type().Elem().Kind() != reflect.Pointer {
				value = value.Elem()
			}
			into.Set(reflect.Append(into, value))
		}
	case into.Kind() == reflect.Map:
		for _, block := range blocks {
			value := reflect.New(inner)
			d.block(block, value.Interface(), parent.Field(name).Field(block.Labels[0]))
			into.SetMapIndex(reflect.ValueOf(block.Labels[0]), value)
		}
	default:
		d.single(blocks)
		into.Set(reflect.New(inner))
		d.block(blocks[0], into.Interface(), parent.Field(name))
	}
}

func (d *decoder) single(blocks hcl.Blocks) {
	if len(blocks) > 1 {
		d.errorf(blocks[1].DefRange, "only one %s block is allowed here, and there is one on line %d. Merge the two.", blocks[0].Type, blocks[0].DefRange.Start.Line)
	}
}

// attributes returns the attributes of a body that has no schema, in file order.
func (d *decoder) attributes(body hcl.Body) []*hcl.Attribute {
	attrs, diags := body.JustAttributes()
	d.report(diags)
	return slices.SortedFunc(maps.Values(attrs), func(a, b *hcl.Attribute) int {
		return cmp.Or(a.Range.Start.Byte-b.Range.Start.Byte, strings.Compare(a.Name, b.Name))
	})
}

// attribute evaluates attr into what target points to.
func (d *decoder) attribute(attr *hcl.Attribute, target any) bool {
	value, diags := attr.Expr.Value(d.ctx)
	return d.report(diags) && d.convert(value, reflect.ValueOf(target).Elem(), attr.Range, attr.Name)
}

func (d *decoder) convert(value cty.Value, into reflect.Value, at hcl.Range, name string) bool {
	err := assignValue(value, into)
	if text, isDuration := errors.AsType[durationError](err); isDuration {
		d.errorf(at, `%s: %s is not a duration. Write it with a unit of ms, s, m or h, as in "30s".`, name, d.hideValues(text.Error()))
		return false
	}
	if err != nil {
		d.errorf(at, "%s: %v.", name, err)
	}
	return err == nil
}

func assignValue(value cty.Value, into reflect.Value) error {
	switch into.Type() {
	case reflect.TypeFor[any]():
		plain, err := plainValue(value)
		if plain != nil {
			into.Set(reflect.ValueOf(plain))
		}
		return err
	case reflect.TypeFor[time.Duration](), reflect.TypeFor[*time.Duration]():
		if value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			duration, err := time.ParseDuration(value.AsString())
			if err != nil {
				return durationError(value.AsString())
			}
			value = cty.NumberIntVal(int64(duration))
		}
	}
	typ, err := gocty.ImpliedType(into.Addr().Interface())
	if err != nil {
		return err
	}
	if value, err = convertValue(value, typ); err != nil {
		return err
	}
	return gocty.FromCtyValue(value, into.Addr().Interface())
}

// durationError is a text that is not a duration.
type durationError string

func (e durationError) Error() string { return strconv.Quote(string(e)) }
