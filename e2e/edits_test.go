package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// A server with these adds identities and constraints to jobs. It calls neither service.
const integrations = `
vault {
  enabled = true
  address = "http://127.0.0.1:1"
  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}
consul {
  address = "127.0.0.1:1"
  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}`

// eachField calls visit with every field that a job file can set, in a fixed order.
func eachField(v reflect.Value, path string, visit func(path string, field reflect.Value)) {
	kind := v.Kind()
	holdsBlocks := slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, kind) && strings.Contains(v.Type().Elem().String(), "api.") &&
		(v.Type().Elem().Kind() == reflect.Struct || v.Type().Elem().Kind() == reflect.Pointer)
	switch {
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if _, ok := field.Tag.Lookup("hcl"); ok || field.Name == "Identity" {
				eachField(value, path+"."+field.Name, visit)
			}
		}
	case !holdsBlocks:
		visit(path, v)
	case kind == reflect.Pointer && !v.IsNil():
		eachField(v.Elem(), path, visit)
	case kind != reflect.Pointer:
		for key, element := range v.Seq2() {
			eachField(element, fmt.Sprintf("%s[%v]", path, key), visit)
		}
	}
}

// edit changes a value, to another valid one where it knows of any.
func edit(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		edit(v.Elem())
	case reflect.Bool:
		v.SetBool(!v.Bool())
	case reflect.String:
		other := map[string]string{
			"prestart": "poststart", "node": "controller", "=": "!=", "checks": "task_states", "fail": "delay", "exponential": "fibonacci",
			"any": "dir", "restart": "noop", "script": "noop", "0644": "0600", "SIGINT": "SIGHUP", "local": "remote", "best_score": "keep_original",
			"private": "host-to-task", "require_healthy": "ignore", "auto": "host", "multi-node-multi-writer": "multi-node-reader-only", "9001": "9002",
		}[v.String()]
		if other == "" {
			other = v.String() + "x"
		}
		v.SetString(other)
	case reflect.Slice:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		edit(v.Index(v.Len() - 1))
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		value := reflect.New(v.Type().Elem()).Elem()
		edit(value)
		v.SetMapIndex(reflect.ValueOf("edited"), value)
	case reflect.Interface:
		v.Set(reflect.ValueOf("x"))
	case reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		v.SetUint(v.Uint() + 1)
	default:
		step := int64(1)
		if v.Type() == reflect.TypeFor[time.Duration]() {
			step = int64(time.Second)
		}
		v.SetInt(v.Int() + step)
	}
}

// TestNoEditIsLost changes each field, and changes it back. Whenever we say
// "unchanged", the job is registered directly, and Nomad must store the same.
func TestNoEditIsLost(t *testing.T) {
	t.Parallel()
	agent := ownAgent(t, nomadtest.Options{Config: integrations})
	for share := range editShares {
		t.Run(fmt.Sprint("share ", share), func(t *testing.T) { tryEdits(t, agent, share) })
	}
}

// editShares is how many jobs share the fields. A deploy mostly waits, so one job alone would take ten minutes.
const editShares = 4

func tryEdits(t *testing.T, agent *nomadtest.Agent, share int) {
	w := offline(t).on(agent)
	spec, findings := jobspec.Parse("f", must(os.ReadFile(filepath.Join(fixtures, "everything.nomad.hcl")))(t), jobspec.Options{})
	if spec == nil {
		t.Fatal(findings)
	}
	base := jobspec.Canonical(spec.Job)
	base.ID = &w.id
	deploy := func(job *api.Job) *outcome {
		quiet := *w
		quiet.quiet = true
		file := w.write("job.json", string(must(json.Marshal(job))(t)))
		return quiet.run("deploy", file, "--wait=false", "--artifacts=skip", "--images=skip", "--preserve-resources=false", "--preserve-counts=false")
	}
	if o := deploy(base); !o.Changed {
		t.Fatal(o.log)
	}
	// With another token, a register in doubt would make a version, so none may be sent.
	proxy := w.through(nil)
	if deploy(base).is("registered"); strings.Contains(fmt.Sprint(proxy.Requests()), "PUT /v1/jobs}") {
		t.Fatal("an unchanged job was registered, so every edit would pass")
	}
	w.on(w.agent)

	var all, paths []string
	eachField(reflect.ValueOf(base), "", func(path string, _ reflect.Value) { all = append(all, path) })
	editable := all[3:]   // after the region, the namespace and the ID
	slices.Sort(editable) // Maps are visited in any order, and the shares must agree on one.
	for i, path := range editable {
		if i%editShares == share {
			paths = append(paths, path)
		}
	}
	applied := 0
	bookkeeping := cmp.Options{
		cmpopts.IgnoreFields(api.Job{}, "Version", "SubmitTime", "ModifyIndex", "JobModifyIndex", "Status"),
		cmpopts.IgnoreFields(api.ScalingPolicy{}, "ID", "CreateIndex", "ModifyIndex"),
	}
	for _, path := range paths {
		edited := jobspec.Clone(base)
		eachField(reflect.ValueOf(edited), "", func(at string, field reflect.Value) {
			if at == path {
				edit(field)
			}
		})
		for _, job := range []*api.Job{edited, base} {
			o := deploy(job)
			if o.Status == "rejected" {
				break
			}
			if o.Status != "registered" {
				t.Fatalf("after an edit of %s:\n%s", path, o.log)
			}
			if o.Changed {
				applied++
				continue
			}
			before := w.live()
			_, _, err := w.agent.API.Jobs().Register(job, nil)
			check(t, err)
			if diff := cmp.Diff(before, w.live(), bookkeeping); diff != "" {
				t.Errorf("an edit of %s was taken for no change:\n%s", path, diff)
			}
		}
	}
	t.Logf("%d fields, %d edits applied", len(paths), applied)
	if applied < len(paths) {
		t.Errorf("only %d edits of %d fields were accepted, so the test proves too little", applied, len(paths))
	}
}
