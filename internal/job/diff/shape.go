package diff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Shape has digests of the three parts of a stored version, so that many versions can be compared cheaply.
// None depends on the rollout marker, or on whether the job is stopped.
type Shape struct {
	// Code stands for everything but the other two.
	Code, Resources, Counts [sha256.Size]byte
}

// ShapeOf returns the shape of a stored version.
func ShapeOf(version *api.Job) Shape {
	job := WithoutBookkeeping(version)
	job.Stop = nil
	var counts []int
	var resources []*api.Resources
	for _, group := range job.TaskGroups {
		counts, group.Count = append(counts, *group.Count), nil
		if group.Scaling != nil {
			// A stop disables it.
			group.Scaling.Enabled = nil
		}
		for _, task := range group.Tasks {
			resources, task.Resources = append(resources, task.Resources), nil
		}
	}
	digestOf := func(part reflect.Value) [sha256.Size]byte { return sha256.Sum256(appendSet(nil, part)) }
	return Shape{Code: digestOf(reflect.ValueOf(job)), Resources: digestOf(reflect.ValueOf(resources)), Counts: digestOf(reflect.ValueOf(counts))}
}

// SameButForCounts is SameRelease for the versions that have two shapes.
func (s Shape) SameButForCounts(other Shape) bool {
	return s.Code == other.Code && s.Resources == other.Resources
}

// appendSet writes what is set in a value. As for Same, unset equals zero and empty.
func appendSet(text []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		text = appendSet(text, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			start := len(text)
			if text = appendSet(text, v.Field(i)); len(text) > start {
				text = fmt.Appendf(text, "<%d:%d>", i, len(text)-start)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			text = append(appendSet(text, v.Index(i)), ',')
		}
	case reflect.Map:
		byName := func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }
		for _, key := range slices.SortedFunc(slices.Values(v.MapKeys()), byName) {
			text = fmt.Appendf(appendSet(text, v.MapIndex(key)), "=%q", key.String())
		}
	default:
		if !v.IsZero() {
			text = fmt.Appendf(text, "%#v", v)
		}
	}
	return text
}
