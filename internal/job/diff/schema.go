package diff

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Schema has the JSON keys that a server stores for each kind of block.
type Schema map[reflect.Type]blockKeys

type blockKeys struct {
	keys map[string]bool
	// isComplete is true if a key had an unset value. The server then writes out every field of
	// that kind of block. From some kinds, such as networks, it leaves out those that are unset.
	isComplete bool
}

// SchemaOf reads a stored job's JSON, decoded into maps and lists.
func SchemaOf(document any) Schema {
	schema := Schema{}
	schema.learn(document, reflect.TypeFor[api.Job]())
	return schema
}

func (s Schema) learn(document any, t reflect.Type) {
	t = element(t)
	if list, isList := document.([]any); isList {
		for _, item := range list {
			s.learn(item, t)
		}
	}
	object, _ := document.(map[string]any)
	for key, value := range object {
		switch t.Kind() {
		case reflect.Map:
			s.learn(value, t.Elem())
		case reflect.Struct:
			s.learnKey(t, key, value)
		}
	}
}

func (s Schema) learnKey(block reflect.Type, key string, value any) {
	known := s[block]
	if known.keys == nil {
		known.keys = map[string]bool{}
	}
	known.keys[strings.ToLower(key)] = true
	known.isComplete = known.isComplete || value == nil || reflect.ValueOf(value).IsZero()
	s[block] = known
	for field := range block.Fields() {
		if strings.EqualFold(jsonKey(field), key) {
			s.learn(value, field.Type)
		}
	}
}

// Lacks reports whether the server stores blocks of the field's kind, and without that field.
func (s Schema) Lacks(f Field) bool { return s.lacks(f.block, f.steps[len(f.steps)-1]) }

func (s Schema) lacks(block reflect.Type, field reflect.StructField) bool {
	return s[block].isComplete && !s[block].keys[strings.ToLower(jsonKey(field))]
}

// clearUnknown unsets every field below v that the server does not store.
func (s Schema) clearUnknown(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		s.clearUnknown(v.Elem())
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			s.clearUnknown(item)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.CanSet() && s.lacks(v.Type(), field) {
				value.SetZero()
			}
			s.clearUnknown(value)
		}
	}
}

func jsonKey(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return cmp.Or(key, field.Name)
}
