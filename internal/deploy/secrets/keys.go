// Package secrets reads a manifest's config and secrets, stores them in Nomad, and
// ties them to versions of a job.
//
// With ACLs, a task can read only the exact path nomad/jobs/<job>. So each value
// is an item of that one variable, under a random key, and a template in the job
// names the keys. A new value is a new key, and so a new version of the job,
// while older versions keep theirs.
//
// A run stores its values before it registers the version that reads them. Meanwhile
// nothing but the key shows that they are needed. So a key begins with a stamp of the
// job's modify index, under which the register is made. Once the job has moved past
// that index, the register can no longer succeed, and a value that nothing reads may go.
//
// Users' clusters hold the keys and the template: KeysOf must always read them.
package secrets

import (
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// MaxBytes is the most that Nomad stores in one variable.
const MaxBytes = 64 << 10

const (
	destination = "secrets/nomad-deploy.env"
	keyPattern  = `nomad_deploy_[a-z0-9]{10}_(\w+)`
)

var (
	wholeKey   = regexp.MustCompile(`^` + keyPattern + `$`)
	keyInText  = regexp.MustCompile(`\{\{ \.(` + keyPattern + `)\.Value`)
	pathSyntax = regexp.MustCompile(`^[a-zA-Z0-9_~/-]{1,128}$`)
)

// Value is one environment variable of a job's tasks.
type Value struct {
	Name, Text string
	Secret     bool
	// Unknown marks a secret that this run was not given.
	Unknown bool
}

// Keys maps names to the keys of their values.
type Keys map[string]string

// Path returns the job's variable, and whether Nomad allows such a path.
func Path(jobID string) (string, bool) {
	path := "nomad/jobs/" + jobID
	return path, pathSyntax.MatchString(path)
}

// NameOf returns the name in a key, and "" for an item that is someone else's.
func NameOf(key string) string {
	if match := wholeKey.FindStringSubmatch(key); match != nil {
		return match[1]
	}
	return ""
}

// Attach gives every task the template, with placeholder keys that Point replaces.
func Attach(job *api.Job, values []Value) {
	keys := Keys{}
	for _, v := range values {
		keys[v.Name] = "nomad_deploy_0000000000_" + v.Name
	}
	for _, task := range jobspec.Tasks(job) {
		// The text never changes under a running task, and a lost key must not pass for an empty value.
		task.Templates = append(task.Templates, &api.Template{DestPath: new(destination), Envvars: new(true), ChangeMode: new("noop"), ErrMissingKey: new(true)})
	}
	Point(job, keys)
}

// Point makes the attached templates read keys.
func Point(job *api.Job, keys Keys) {
	path, _ := Path(*job.ID)
	var text strings.Builder
	fmt.Fprintf(&text, "{{ with nomadVar %q }}\n", path)
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		fmt.Fprintf(&text, "%s={{ .%s.Value | toJSON }}\n", name, keys[name])
	}
	text.WriteString("{{ end }}\n")
	for _, template := range templates(job) {
		template.EmbeddedTmpl = new(text.String())
	}
}

// KeysOf returns the keys that a version of a job reads. job may be nil.
func KeysOf(job *api.Job) Keys {
	keys := Keys{}
	for _, template := range templates(job) {
		for _, match := range keyInText.FindAllStringSubmatch(*template.EmbeddedTmpl, -1) {
			keys[match[2]] = match[1]
		}
	}
	return keys
}

func templates(job *api.Job) (ours []*api.Template) {
	if job == nil {
		return nil
	}
	for _, task := range jobspec.Tasks(job) {
		for _, template := range task.Templates {
			if jobspec.Value(template.DestPath) == destination {
				ours = append(ours, template)
			}
		}
	}
	return ours
}

const (
	keyPrefix    = "nomad_deploy_"
	stampLength  = 4
	randomLength = 6
)

// stampedPrefix is how the keys begin that are made for a register over live, which may be nil.
func stampedPrefix(live *api.Job) string {
	index := jobspec.Value(jobspec.Value(live).JobModifyIndex)
	digits := strings.Repeat("0", stampLength) + strconv.FormatUint(index, 36)
	return keyPrefix + digits[len(digits)-stampLength:]
}

// isPending reports whether a run may be about to register a version that reads the key. live may be nil.
func isPending(key string, live *api.Job) bool { return strings.HasPrefix(key, stampedPrefix(live)) }

// choose returns a key for each value: the live version's if that holds the same, else another
// that does, else a new one. An unknown value keeps its key. stored has the items to choose from.
func choose(values []Value, live *api.Job, stored map[string]string) Keys {
	keys, liveKeys := Keys{}, KeysOf(live)
	for _, v := range values {
		candidates := append([]string{liveKeys[v.Name]}, slices.Sorted(maps.Keys(stored))...)
		i := slices.IndexFunc(candidates, func(key string) bool {
			if NameOf(key) != v.Name {
				return false
			}
			if v.Unknown {
				return key == liveKeys[v.Name]
			}
			text, isStored := stored[key]
			return isStored && text == v.Text
		})
		if i >= 0 {
			keys[v.Name] = candidates[i]
		} else {
			keys[v.Name] = stampedPrefix(live) + strings.ToLower(rand.Text()[:randomLength]) + "_" + v.Name
		}
	}
	return keys
}

// unreadBy returns our items of a variable that none of the jobs reads.
func unreadBy(stored map[string]string, jobs ...*api.Job) map[string]string {
	unread := maps.Clone(stored)
	maps.DeleteFunc(unread, func(key, _ string) bool { return NameOf(key) == "" })
	for _, job := range jobs {
		for _, key := range KeysOf(job) {
			delete(unread, key)
		}
	}
	return unread
}

// withoutKeysOf returns a copy of items without the keys that other has.
func withoutKeysOf(items, other map[string]string) map[string]string {
	rest := maps.Clone(items)
	for key := range other {
		delete(rest, key)
	}
	return rest
}

// WithoutTemplate returns a copy of a job without the template that Attach adds, whose text is our own.
func WithoutTemplate(job *api.Job) *api.Job {
	job = jobspec.Clone(job)
	for _, task := range jobspec.Tasks(job) {
		task.Templates = slices.DeleteFunc(task.Templates, func(t *api.Template) bool { return jobspec.Value(t.DestPath) == destination })
	}
	return job
}
