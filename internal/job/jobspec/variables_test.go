package jobspec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func varFiles(t *testing.T, sources ...string) (files []*VarFile) {
	t.Helper()
	for _, src := range sources {
		file, findings := ParseVarFile("v", []byte(src))
		if file == nil {
			t.Fatal(findings)
		}
		files = append(files, file)
	}
	return files
}

func TestTheStoredSourceHasOnlyTheValuesThatApply(t *testing.T) {
	const src = `
variable "a" {}
variable "b" {}
variable "c" {}
variable "d" { type = object({ kept = list(string) }) }
variable "e" { default = 1 }
job "j" { meta = { all = jsonencode(var) } }`
	spec := parse(t, src, Options{
		Env:  map[string]string{"a": "LOSES", "b": "LOSES", "c": "env", "other": "FOREIGN"},
		Vars: map[string]string{"a": "flag", "other": "FOREIGN"},
		VarFiles: varFiles(t,
			"# COMMENT\na = \"LOSES\"\nb = \"LOSES\"\nother = \"FOREIGN\"",
			`{"b": "two\nlines ${x} %{y}", "d": {"kept": [1], "dropped": "FOREIGN"}}`),
	})
	stored := spec.Submission
	if diff := cmp.Diff(map[string]string{"a": "flag", "c": "env"}, stored.VariableFlags); diff != "" {
		t.Error(diff)
	}
	for _, marker := range []string{"LOSES", "FOREIGN", "COMMENT"} {
		if strings.Contains(stored.Variables, marker) {
			t.Errorf("%s is stored in:\n%s", marker, stored.Variables)
		}
	}
	again := parse(t, stored.Source, Options{Vars: stored.VariableFlags, VarFiles: varFiles(t, stored.Variables)})
	if diff := cmp.Diff(spec.Job, again.Job); diff != "" {
		t.Errorf("the stored source gives another job:\n%s", diff)
	}
}

func TestErrorsInAVarFileRepeatNoValue(t *testing.T) {
	for src, says := range map[string]string{
		`{"v": hunter}`:      "has no quotes",
		`{"v": [hunter]}`:    "has no quotes",
		`v = hunter`:         "has no quotes",
		`v = "a${hunter}"`:   "$${",
		`v = hunter()`:       "Function calls not allowed",
		`v = "%{hunter}"`:    "template control keyword",
		`v = {a = 1}.hunter`: "Unsupported attribute",
		"v = 1\nhunter {}":   "block",
		`v = {for x in [1, 2] : "hun${"t"}er" => x}`: "same key",
		"v = \"hunter\"\nv = 2":                      `"v" was already set`,
	} {
		file, findings := ParseVarFile("vars", []byte(src))
		if file != nil {
			_, findings = Parse("f", []byte("variable \"v\" {}\njob \"j\" {}"), Options{VarFiles: []*VarFile{file}})
		}
		got := fmt.Sprint(findings)
		if !findings.Refused() || strings.Contains(got, "hunter") || !strings.Contains(got, says) || findings[0].File != "vars" {
			t.Errorf("%s: got %s, want %q", src, got, says)
		}
	}
}

func TestErrorsInAJobRepeatNoValue(t *testing.T) {
	for _, c := range []struct{ inVariable, inTask, says string }{
		{inTask: `kill_timeout = var.v`, says: `"${var.v}" is not a duration`},
		{inTask: `kill_timeout = upper(var.v)`, says: `"…" is not a duration`},
		{inTask: `kill_timeout = "5"`, says: `"5" is not a duration`},
		{inTask: `user = file("conf/${var.v}.tpl")`, says: `"conf/${var.v}.tpl"`},
		{inTask: `user = file(substr(var.v, 0, 6))`, says: "cannot read"},
		{inTask: `user = parseint(var.v, 10)`, says: `"number" parameter`},
		{inTask: `user = cidrhost(var.v, 1)`, says: "CIDR"},
		{inTask: `user = timeadd(var.v, "1h")`, says: "timeadd"},
		{inTask: `user = regex_replace("a", "(${var.v}", "")`, says: "regex"},
		{inTask: `user = indent(-1, var.v)`, says: "indent"},
		{inTask: `env = {for x in [1, 2] : var.v => x}`, says: "Duplicate"},
		{inVariable: "type = number", says: "a number is required"},
		{inVariable: "type = list(string)", says: "Write it in HCL"},
		{inVariable: "validation {\ncondition = false\nerror_message = \"Bad: ${var.v}.\"\n}", says: "Bad: ${var.v}."},
	} {
		src := fmt.Sprintf("variable \"v\" {\n%s\n}\njob \"j\" {\ntask \"t\" {\n%s\n}\n}", c.inVariable, c.inTask)
		_, findings := Parse("f", []byte(src), Options{Vars: map[string]string{"v": `hunter"2`}})
		got := fmt.Sprint(findings)
		showsTooMuch := strings.Contains(strings.ToLower(got), "hunter") || strings.Contains(got, "goroutine")
		if !findings.Refused() || showsTooMuch || !strings.Contains(got, c.says) {
			t.Errorf("%s%s: got %s, want %q", c.inVariable, c.inTask, got, c.says)
		}
	}
}

func TestOnValueHearsOfEveryRouteThoughTheParseFails(t *testing.T) {
	const src = `
variable "text" { default = "default" }
variable "db" {}
variable "pin" { type = number }
variable "list" { type = list(string) }
variables { ports = { http = 80 } }
job "j" { priority = "high" }`
	var heard []string
	spec, _ := Parse("f", []byte(src), Options{
		Env:      map[string]string{"text": "env", "undeclared": "no"},
		VarFiles: varFiles(t, `db = { users = [{ password = "file" }], tls = true, none = null }`),
		Vars:     map[string]string{"text": "flag", "pin": "007", "list": "[broken"},
		OnValue:  func(path []string, text string) { heard = append(heard, strings.Join(path, ".")+"="+text) },
	})
	slices.Sort(heard)
	want := []string{"db.users.password=file", "list=[broken", "pin=007", "pin=7", "ports.http=80", "text=default", "text=env", "text=flag"}
	if diff := cmp.Diff(want, heard); diff != "" || spec != nil {
		t.Errorf("got a job: %t\n%s", spec != nil, diff)
	}
}
