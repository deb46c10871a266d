package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// shape is how a part of the manifest is read, and how an editor is told of it.
// Every scalar is read as its text, so that 1.10 stays 1.10 and no stays no.
type shape struct {
	schema schema
	// read gets the key that n stands under, for its messages.
	read func(d *decoder, key string, n *yaml.Node)
}

// schema is the part of JSON Schema that the manifest needs.
type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Patterns    map[string]schema `json:"patternProperties,omitempty"`
	// Others is a schema, or false.
	Others json.RawMessage `json:"additionalProperties,omitempty"`
	Items  *schema         `json:"items,omitempty"`
}

func scalarTypes() []string { return []string{"string", "number", "boolean"} }

func (s schema) raw() json.RawMessage {
	data, _ := json.Marshal(s) // it holds only text
	return data
}

// scalar hands text, and where it stands, to set.
func scalar(set func(text string, at result.Place) error) shape {
	return shape{schema{Type: scalarTypes()}, func(d *decoder, key string, n *yaml.Node) {
		if n.Kind != yaml.ScalarNode || isEmpty(n) {
			d.errorf(n, "%s must be one value, not %s. Put quotes around text that starts with {, [ or #.", key, describe(n))
		} else if err := set(n.Value, d.place(n)); err != nil {
			d.errorf(n, "%s: %v", key, err)
		}
	}}
}

func parsed[T any](into *T, parse func(string) (T, error)) shape {
	return scalar(func(text string, _ result.Place) (err error) {
		*into, err = parse(text)
		return err
	})
}

func text(into *string) shape { return parsed(into, func(s string) (string, error) { return s, nil }) }

func choice(into *string, words ...string) shape {
	s := parsed(into, func(word string) (string, error) {
		if !slices.Contains(words, word) {
			return "", fmt.Errorf("%q is not one of %s.%s", word, result.Some(words), suggest.Hint(word, words))
		}
		return word, nil
	})
	s.schema = schema{Enum: words}
	return s
}

// listOf also takes one item without brackets.
func listOf(item shape) shape {
	return shape{schema{Type: append(scalarTypes(), "array", "null"), Items: &item.schema}, func(d *decoder, key string, n *yaml.Node) {
		if n.Kind != yaml.SequenceNode && !isEmpty(n) {
			item.read(d, key, n)
			return
		}
		for _, child := range n.Content {
			item.read(d, "an item of "+key, resolve(child))
		}
	}}
}

func items(into *[]Item, check func(string) error) shape {
	return listOf(scalar(func(text string, at result.Place) error {
		*into = append(*into, Item{text, at})
		return check(text)
	}))
}

// mapOf reads a mapping whose keys are the user's. entry adds one, and returns its shape.
func mapOf(value schema, entry func(name string, at result.Place) (shape, error)) shape {
	return shape{schema{Type: []string{"object", "null"}, Others: value.raw()}, func(d *decoder, key string, n *yaml.Node) {
		for _, p := range d.pairs(key, n) {
			if s, err := entry(p.key.Value, d.place(p.key)); err != nil {
				d.errorf(p.key, "%s: %v", key, err)
			} else {
				s.read(d, p.key.Value, p.value)
			}
		}
	}}
}

func textMap(into *map[string]string, check func(name string) error) shape {
	return mapOf(schema{Type: scalarTypes()}, func(name string, _ result.Place) (shape, error) {
		if *into == nil {
			*into = map[string]string{}
		}
		return scalar(func(text string, _ result.Place) error {
			(*into)[name] = text
			return nil
		}), check(name)
	})
}

// field is a key of an object.
type field struct {
	name, help string
	shape
	required bool
}

// object reads a mapping with fixed keys. Keys that start with x- are the
// user's own, to hold anchors.
func object(fields ...field) shape {
	s := schema{Type: []string{"object"}, Properties: map[string]schema{}, Patterns: map[string]schema{"^x-": {}}, Others: json.RawMessage("false")}
	var names []string
	for _, f := range fields {
		f.schema.Description = f.help
		s.Properties[f.name], names = f.schema, append(names, f.name)
		if f.required {
			s.Required = append(s.Required, f.name)
		}
	}
	if s.Required == nil {
		s.Type = append(s.Type, "null")
	}
	return shape{s, func(d *decoder, key string, n *yaml.Node) {
		missing, before := slices.Clone(s.Required), len(d.findings)
		for _, p := range d.pairs(key, n) {
			name := p.key.Value
			missing = slices.DeleteFunc(missing, func(required string) bool { return required == name })
			if i := slices.Index(names, name); i >= 0 {
				fields[i].read(d, name, p.value)
			} else if !strings.HasPrefix(name, "x-") {
				d.errorf(p.key, "unknown key %q in %s.%s", name, key, cmp.Or(suggest.Hint(name, names), " It takes "+result.Some(names)+"."))
			}
		}
		if len(missing) > 0 && len(d.findings) == before {
			d.errorf(n, "%s lacks %s. %s", key, missing[0], fields[slices.Index(names, missing[0])].help)
		}
	}}
}
