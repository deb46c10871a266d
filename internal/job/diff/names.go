package diff

import (
	"reflect"
	"strconv"
	"strings"
	"time"
)

// term is a part of a job as the job file writes it.
type term struct {
	name string
	// of is its Go type without pointers and lists, or nil if that is unknown.
	of reflect.Type
	// isSetting is true for a field that holds no credential.
	isSetting bool
}

// child translates the name that Go, or Nomad's diff, has for a part of t.
func (t term) child(name string) term {
	if t.of != nil && t.of.Kind() == reflect.Map {
		return term{name: name, of: element(t.of.Elem())}
	}
	if t.of == nil || t.of.Kind() != reflect.Struct {
		return term{name: name}
	}
	base, key, isMap := strings.Cut(name, "[")
	for _, candidate := range []string{base, base + "s", goName(base)} {
		field, ok := t.of.FieldByName(candidate)
		if !ok {
			continue
		}
		word, _, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		switch {
		case strings.HasSuffix(candidate, "Ports"):
			word = "port"
		case word == "" || word == "-":
			word = strings.ToLower(base)
		}
		if isMap {
			return term{name: word + "." + strings.TrimSuffix(key, "]")}
		}
		if of := element(field.Type); name == "Volume" && of.Kind() == reflect.Map {
			return term{name: word, of: element(of.Elem())}
		}
		return term{word, element(field.Type), isSetting(field)}
	}
	return term{name: name}
}

// goName returns the field's name for a block that Nomad's diff calls otherwise, and else "".
func goName(block string) string {
	return map[string]string{
		"Static Port": "ReservedPorts", "Dynamic Port": "DynamicPorts", "ConsulConnect": "Connect", "Affinity": "Affinities",
	}[block]
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// literal writes a value of t, which Nomad's diff gives as bare text.
func (t term) literal(value string) string {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && t.of == reflect.TypeFor[time.Duration]() {
		return `"` + time.Duration(n).String() + `"`
	}
	if t.of != nil && t.of.Kind() >= reflect.Bool && t.of.Kind() <= reflect.Float64 {
		return value
	}
	// Not escaped: a secret in it must stay recognisable to the redactor.
	return `"` + value + `"`
}
