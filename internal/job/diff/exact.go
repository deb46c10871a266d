package diff

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Server answers what a comparison cannot tell from two jobs alone. It is asked only in doubt.
type Server interface {
	// Schema returns the fields that the server stores.
	Schema() (Schema, error)
	// SeesChange reports whether the server's plan of a job shows a change.
	SeesChange(job *api.Job) (bool, error)
}

// maxDefaults bounds the plans that one comparison asks for.
const maxDefaults = 8

// Unchanged reports whether the server would store ours as it has stored the live job.
// planned is the diff of its plan for ours. Whatever it drops or rewrites is no change.
func Unchanged(ours, live *api.Job, planned *api.JobDiff, server Server) (bool, error) {
	if !IsEmpty(planned) {
		return false, nil
	}
	a, b := aligned(ours, live)
	adoptEqualParts(a, b, planned)
	if Same(a, b) {
		return true, nil
	}
	schema, err := server.Schema()
	if err != nil {
		return false, err
	}
	schema.clearUnknown(reflect.ValueOf(a))
	defaults := adoptDefaults(reflect.ValueOf(a), reflect.ValueOf(b), "")
	if !Same(a, b) || len(defaults) > maxDefaults {
		return false, nil
	}
	for _, filled := range defaults {
		covered, err := filled.isCovered(ours, server)
		if !covered {
			return false, err
		}
	}
	return true, nil
}

// SameKnown is for a stored version that no plan can speak of. It compares the fields that the server stores.
func SameKnown(ours, stored *api.Job, schema Schema) bool {
	a, b := aligned(ours, stored)
	schema.clearUnknown(reflect.ValueOf(a))
	return Same(a, b)
}

// adoptEqualParts takes from stored the groups and tasks that an empty diff vouches for.
// Nomad gives one the type "None" only if all that it would store of it is equal, also
// the fields that the diff cannot name.
func adoptEqualParts(ours, stored *api.Job, planned *api.JobDiff) {
	for _, groupDiff := range planned.TaskGroups {
		group, storedGroup := ours.LookupTaskGroup(groupDiff.Name), stored.LookupTaskGroup(groupDiff.Name)
		if group == nil || storedGroup == nil {
			continue
		}
		if groupDiff.Type == "None" {
			*group = *storedGroup
			continue
		}
		for _, taskDiff := range groupDiff.Tasks {
			task, storedTask := jobspec.Task(group, taskDiff.Name), jobspec.Task(storedGroup, taskDiff.Name)
			if task != nil && storedTask != nil {
				*task = *storedTask
			}
		}
	}
}

// filledField is a number or a text that is zero in our job, and not in the stored one.
// Either the server fills it in, or the user has cleared it.
type filledField struct {
	path   jobspec.Path
	stored reflect.Value
}

// adoptDefaults copies each filledField from stored into ours, and returns them.
func adoptDefaults(ours, stored reflect.Value, path jobspec.Path) (filled []filledField) {
	switch ours.Kind() {
	case reflect.Pointer:
		if !ours.IsNil() && !stored.IsNil() {
			return adoptDefaults(ours.Elem(), stored.Elem(), path)
		}
	case reflect.Struct:
		for field, value := range ours.Fields() {
			filled = append(filled, adoptDefaults(value, stored.FieldByIndex(field.Index), path.Field(field.Name))...)
		}
	case reflect.Slice:
		for i := range min(ours.Len(), stored.Len()) {
			filled = append(filled, adoptDefaults(ours.Index(i), stored.Index(i), path.Field(strconv.Itoa(i)))...)
		}
	default:
		isNumberOrText := ours.CanInt() || ours.Kind() == reflect.String
		if isNumberOrText && ours.CanSet() && ours.IsZero() && !stored.IsZero() {
			ours.Set(stored)
			return []filledField{{path, stored}}
		}
	}
	return filled
}

// isCovered reports whether the plan's diff sees the field: it shows no change for
// the stored value, and one for another. Its silence about our value is then an answer.
func (f filledField) isCovered(ours *api.Job, server Server) (bool, error) {
	probe := jobspec.Canonical(ours)
	field := valueAt(reflect.ValueOf(probe), f.path)
	if !field.CanSet() {
		return false, nil
	}
	field.Set(f.stored)
	changed, err := server.SeesChange(probe)
	if changed || err != nil {
		return false, err
	}
	switch {
	case field.Type() == reflect.TypeFor[time.Duration]():
		field.SetInt(field.Int() + int64(time.Second))
	case field.CanInt():
		field.SetInt(field.Int() + 1)
	default:
		field.SetString(field.String() + "x")
	}
	return server.SeesChange(probe)
}

// valueAt follows a path of fields and list indexes. It returns the zero Value if the path leads nowhere.
func valueAt(v reflect.Value, path jobspec.Path) reflect.Value {
	for step := range strings.SplitSeq(string(path), ".") {
		v = reflect.Indirect(v)
		i, err := strconv.Atoi(step)
		switch {
		case v.Kind() == reflect.Struct:
			v = v.FieldByName(step)
		case v.Kind() == reflect.Slice && err == nil && i < v.Len():
			v = v.Index(i)
		default:
			return reflect.Value{}
		}
	}
	return reflect.Indirect(v)
}
