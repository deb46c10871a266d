package template

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestCertainReads(t *testing.T) {
	for text, want := range map[string]string{
		`{{ with nomadVar "a" }}{{ nomadVar "b" }}{{ else }}{{ nomadVar "c" }}{{ end }}`: "a b",
		`{{ (nomadVar "/a@prod.eu").key }}{{ $b := "b" | nomadVar }}`:                    "aprodeu b",
		`{{ if nomadVarExists "a" }}{{ nomadVar "a" }}{{ end }}`:                         "",
		`{{ range nomadVarList }}{{ nomadVar "a" }}{{ end }}`:                            "",
		`{{ or (nomadVar "a") (nomadVar "b") }}`:                                         "a",
		`{{ define "x" }}{{ nomadVar "a" }}{{ end }}{{/* nomadVar "b" */}}`:              "",
		`{{ nomadVar (print "a") }}{{ "a" | print "b" | nomadVar }}`:                     "",
	} {
		parsed, err := Parse(&api.Template{EmbeddedTmpl: &text})
		var got []string
		for _, call := range parsed.Calls {
			if v, isRead := call.Variable(); isRead && call.IsCertain {
				got = append(got, v.Path+v.Namespace+v.Region)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s reads %q, want %q (%v)", text, got, want, err)
		}
	}
}
