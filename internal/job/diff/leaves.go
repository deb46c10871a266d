package diff

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// scope is the job, a group or a task.
type scope struct{ group, task string }

func (s scope) goType() reflect.Type {
	switch {
	case s.task != "":
		return reflect.TypeFor[api.Task]()
	case s.group != "":
		return reflect.TypeFor[api.TaskGroup]()
	}
	return reflect.TypeFor[api.Job]()
}

// leaf is one value of a job that is not zero.
type leaf struct {
	// path has Go's field names and the keys of maps, and no indexes of lists.
	path []string
	// value is written as Nomad's diff writes it.
	value string
}

func (l leaf) name() string { return l.path[len(l.path)-1] }

// leavesOf returns a canonical job's values, in a fixed order.
func leavesOf(job *api.Job) map[scope][]leaf {
	leaves := map[scope][]leaf{{}: flatten(reflect.ValueOf(job), nil)}
	for _, group := range job.TaskGroups {
		leaves[scope{group: *group.Name}] = flatten(reflect.ValueOf(group), nil)
		for _, task := range group.Tasks {
			own := *task
			if Same(own.RestartPolicy, group.RestartPolicy) {
				own.RestartPolicy = nil
			}
			leaves[scope{*group.Name, task.Name}] = flatten(reflect.ValueOf(own), nil)
		}
	}
	return leaves
}

func flatten(v reflect.Value, path []string) (leaves []leaf) {
	path = slices.Clip(path)
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		return flatten(v.Elem(), path)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "TaskGroups" && field.Name != "Tasks" {
				leaves = append(leaves, flatten(value, append(path, field.Name))...)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			leaves = append(leaves, flatten(v.Index(i), path)...)
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			leaves = append(leaves, flatten(v.MapIndex(key), append(path, key.String()))...)
		}
	default:
		if v.IsZero() {
			return nil
		}
		if v.CanInt() {
			return []leaf{{path, fmt.Sprint(v.Int())}}
		}
		return []leaf{{path, fmt.Sprint(v.Interface())}}
	}
	return leaves
}

// without returns the leaves that other lacks. Order does not count, or one
// block put in front would make all that follow look changed.
func without(leaves, other []leaf) (rest []leaf) {
	type key struct{ path, value string }
	counts := map[key]int{}
	for _, l := range other {
		counts[key{strings.Join(l.path, "\x00"), l.value}]++
	}
	for _, l := range leaves {
		k := key{strings.Join(l.path, "\x00"), l.value}
		if counts[k]--; counts[k] < 0 {
			rest = append(rest, l)
		}
	}
	return rest
}
