package jobspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// isHCLJSON tells HCL's JSON syntax, {"job": {"web": {…}}}, from the API's
// JSON, whose keys Go matches in any case.
func isHCLJSON(src []byte) bool {
	var top map[string]json.RawMessage
	if json.Unmarshal(src, &top) != nil || top["job"] == nil {
		return false
	}
	var job struct{ ID string }
	return json.Unmarshal(top["job"], &job) != nil || job.ID == ""
}

func parseAPIJSON(spec *Spec, src []byte) result.Findings {
	var wrapped struct{ Job *api.Job }
	err := json.Unmarshal(src, &wrapped)
	hasWrapper := wrapped.Job != nil
	if err == nil && !hasWrapper {
		err = json.Unmarshal(src, &wrapped.Job)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return refuse(spec.File, lineAt(src, int(syntax.Offset)-1), "invalid JSON: %v.", err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := mismatch.Type.String()
		if want == "time.Duration" {
			want = "a number of nanoseconds"
		}
		return refuse(spec.File, lineAt(src, int(mismatch.Offset)), "%s is a JSON %s, but must be %s.", mismatch.Field, mismatch.Value, want)
	}
	if err != nil {
		return refuse(spec.File, 0, "invalid JSON job: %v.", err)
	}
	if wrapped.Job.ID == nil || *wrapped.Job.ID == "" {
		return refuse(spec.File, 1, `the file holds no job: it has no "ID", at the top or inside "Job".`)
	}
	spec.Job = wrapped.Job
	spec.Submission = &api.JobSubmission{Source: string(src), Format: "json"}

	walk := jsonWalk{spec: spec, src: src, tokens: json.NewDecoder(bytes.NewReader(src)), line: 1}
	walk.tokens.UseNumber()
	if hasWrapper {
		walk.value(reflect.TypeOf(wrapped), "", true)
	} else {
		walk.value(reflect.TypeFor[api.Job](), "", false)
	}
	return walk.findings
}

// jsonWalk goes over JSON that is known to decode, beside the Go type that it
// decodes into, to note lines and to find what the decoding dropped.
type jsonWalk struct {
	spec         *Spec
	src          []byte
	tokens       *json.Decoder
	offset, line int
	findings     result.Findings
}

func (w *jsonWalk) next() (json.Token, result.Place) {
	token, _ := w.tokens.Token()
	offset := int(w.tokens.InputOffset())
	w.line += bytes.Count(w.src[w.offset:offset], []byte("\n"))
	w.offset = offset
	return token, result.Place{File: w.spec.File, Line: w.line}
}

// value consumes one value. t is nil where any shape will do.
func (w *jsonWalk) value(t reflect.Type, path Path, wrapper bool) json.Token {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	token, place := w.next()
	if t != nil {
		w.spec.lines[path] = place.Line
	}
	if token != json.Delim('{') && token != json.Delim('[') {
		return token
	}
	for i := 0; w.tokens.More(); i++ {
		if token == json.Delim('[') {
			w.element(t, path.Field(strconv.Itoa(i)))
			continue
		}
		key, place := w.next()
		name, _ := key.(string)
		if t != nil && t.Kind() == reflect.Struct {
			w.field(t, name, path, place, wrapper)
		} else {
			w.element(t, path.Field(name))
		}
	}
	w.next()
	return token
}

func (w *jsonWalk) element(container reflect.Type, path Path) {
	var t reflect.Type
	if container != nil && (container.Kind() == reflect.Slice || container.Kind() == reflect.Map) {
		t = container.Elem()
	} else if container != nil && container.Kind() == reflect.Interface {
		t = container
	}
	if w.value(t, path, false) == nil && t != nil && t.Kind() == reflect.Pointer {
		w.findings = append(w.findings, refuse(w.spec.File, w.line, "%s is null. Remove it.", path)...)
	}
}

func (w *jsonWalk) field(t reflect.Type, name string, path Path, place result.Place, wrapper bool) {
	var known []string
	for field := range t.Fields() {
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		jsonName = cmp.Or(jsonName, field.Name)
		if strings.EqualFold(jsonName, name) {
			if !wrapper {
				path = path.Field(field.Name)
			}
			w.value(field.Type, path, false)
			return
		}
		known = append(known, jsonName)
	}
	// Older Nomad versions print since-removed fields with empty values.
	if token := w.value(nil, "", false); token != nil && token != "" && token != false {
		w.findings = append(w.findings, result.Warnf(result.CodeIgnoredField,
			"%s is not a field of a Nomad job, and is dropped.%s", path.Field(name), suggest.Hint(name, known)).At(place))
	}
}
