package diff

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Field is an attribute or a block that a job file sets.
type Field struct {
	Path jobspec.Path
	// block is the type that has the field, and steps are the fields that lead to it from the job.
	block reflect.Type
	steps []reflect.StructField
	// inNewBlock is true if the stored job lacks the block around the field too.
	inNewBlock bool
}

// Name is the field as a job file has it, as in "group.task.vault.policies".
func (f Field) Name() string {
	words := make([]string, len(f.steps))
	for i, step := range f.steps {
		words[i], _, _ = strings.Cut(step.Tag.Get("hcl"), ",")
	}
	return strings.Join(words, ".")
}

// Mistyped returns the JSON of a job that has only this field, with a value of the
// wrong type. A server that can decode it does not know the field.
func (f Field) Mistyped() any {
	var value any = map[string]any{}
	last := element(f.steps[len(f.steps)-1].Type).Kind()
	if last == reflect.Struct || last == reflect.Map {
		value = true
	}
	for i, step := range slices.Backward(f.steps) {
		isAround := i < len(f.steps)-1
		switch {
		case isAround && step.Type.Kind() == reflect.Slice:
			value = []any{value}
		case isAround && step.Type.Kind() == reflect.Map:
			value = map[string]any{"name": value}
		}
		value = map[string]any{jsonKey(step): value}
	}
	return value
}

// Dropped returns what the server has dropped from ours, given the job that it made of it.
func Dropped(ours, stored *api.Job) []Field {
	return distinct(slices.DeleteFunc(missing(ours, stored), func(f Field) bool { return f.inNewBlock }))
}

// Unconfirmed returns what ours sets, and neither the live job nor the plan's diff has.
// The server may drop those fields, or its diff may not name them. live may be nil.
func Unconfirmed(ours, live *api.Job, planned *api.JobDiff) []Field {
	named := namesIn(planned)
	return distinct(slices.DeleteFunc(missing(ours, live), func(f Field) bool {
		name := f.steps[len(f.steps)-1].Name
		return named[name] || named[strings.TrimSuffix(name, "s")]
	}))
}

// distinct keeps the first of the fields that share a name.
func distinct(fields []Field) []Field {
	seen := map[string]bool{}
	return slices.DeleteFunc(fields, func(f Field) bool {
		isRepeat := seen[f.Name()]
		seen[f.Name()] = true
		return isRepeat
	})
}

// namesIn returns the names of the fields and blocks that a diff has, as Go spells them.
func namesIn(planned *api.JobDiff) map[string]bool {
	named := map[string]bool{"TaskGroups": true, "Tasks": true, "ID": true, "Namespace": true, "Region": true}
	var add func(fields []*api.FieldDiff, objects []*api.ObjectDiff)
	add = func(fields []*api.FieldDiff, objects []*api.ObjectDiff) {
		for _, field := range fields {
			name, _, _ := strings.Cut(field.Name, "[")
			named[name] = true
		}
		for _, object := range objects {
			named[object.Name] = true
			named[goName(object.Name)] = true
			add(object.Fields, object.Objects)
		}
	}
	job := jobspec.Value(planned)
	add(job.Fields, job.Objects)
	for _, group := range job.TaskGroups {
		add(group.Fields, group.Objects)
		for _, task := range group.Tasks {
			add(task.Fields, task.Objects)
		}
	}
	return named
}

// missing returns the fields that ours sets and stored lacks, each block before its own fields. stored may be nil.
func missing(ours, stored *api.Job) []Field {
	// A job that is aligned with itself is rid of what every server merges into other blocks.
	kept, _ := aligned(ours, ours)
	if stored != nil {
		stored = jobspec.Canonical(stored)
	}
	return sides{reflect.ValueOf(ours), reflect.ValueOf(kept), reflect.ValueOf(stored)}.missing(Field{})
}

// sides is one part of a job: as the file has it, as a server should keep it, and as it is stored.
// Where a side lacks the part, its Value is not valid.
type sides struct{ file, kept, stored reflect.Value }

func (s sides) missing(at Field) (fields []Field) {
	s = sides{reflect.Indirect(s.file), reflect.Indirect(s.kept), reflect.Indirect(s.stored)}
	if !s.file.IsValid() || !s.kept.IsValid() {
		return nil
	}
	if s.file.Kind() == reflect.Struct {
		return s.missingInBlock(at)
	}
	if s.file.Kind() != reflect.Slice && s.file.Kind() != reflect.Map {
		return nil
	}
	for _, key := range keysOf(s.file) {
		item := at
		item.Path = at.Path.Field(key)
		fields = append(fields, sides{itemOf(s.file, key), itemOf(s.kept, key), s.storedItem(key)}.missing(item)...)
	}
	return fields
}

func (s sides) missingInBlock(at Field) (fields []Field) {
	for field, value := range s.file.Fields() {
		tag := field.Tag.Get("hcl")
		inner := sides{file: value, kept: s.kept.FieldByIndex(field.Index)}
		isWritten := tag != "" && tag != "-" && !strings.HasSuffix(tag, ",label")
		if !isWritten || isEmpty(inner.file) || isEmpty(inner.kept) {
			continue
		}
		if s.stored.IsValid() {
			inner.stored = s.stored.FieldByIndex(field.Index)
		}
		f := Field{
			Path: at.Path.Field(field.Name), block: s.file.Type(),
			steps: append(slices.Clip(at.steps), field), inNewBlock: !s.stored.IsValid(),
		}
		if isEmpty(inner.stored) {
			fields = append(fields, f)
		}
		fields = append(fields, inner.missing(f)...)
	}
	return fields
}

// storedItem finds a group or a task by its name. Other lists are matched by position, if they are equally long.
func (s sides) storedItem(key string) reflect.Value {
	if !s.stored.IsValid() {
		return reflect.Value{}
	}
	switch item := itemOf(s.file, key).Interface().(type) {
	case *api.TaskGroup:
		groups, _ := reflect.TypeAssert[[]*api.TaskGroup](s.stored)
		return reflect.ValueOf((&api.Job{TaskGroups: groups}).LookupTaskGroup(jobspec.Value(jobspec.Value(item).Name)))
	case *api.Task:
		tasks, _ := reflect.TypeAssert[[]*api.Task](s.stored)
		return reflect.ValueOf(jobspec.Task(&api.TaskGroup{Tasks: tasks}, jobspec.Value(item).Name))
	}
	if s.stored.Len() != s.file.Len() {
		return reflect.Value{}
	}
	return itemOf(s.stored, key)
}

// keysOf returns the indexes of a list, or the sorted keys of a map.
func keysOf(collection reflect.Value) (keys []string) {
	if collection.Kind() == reflect.Slice {
		for i := range collection.Len() {
			keys = append(keys, strconv.Itoa(i))
		}
		return keys
	}
	for _, key := range collection.MapKeys() {
		keys = append(keys, key.String())
	}
	slices.Sort(keys)
	return keys
}

func itemOf(collection reflect.Value, key string) reflect.Value {
	if collection.Kind() == reflect.Map {
		return collection.MapIndex(reflect.ValueOf(key))
	}
	i, _ := strconv.Atoi(key)
	if i >= collection.Len() {
		return reflect.Value{}
	}
	return collection.Index(i)
}

func isEmpty(v reflect.Value) bool {
	return !v.IsValid() || difference(v, reflect.Zero(v.Type()), "") == ""
}
