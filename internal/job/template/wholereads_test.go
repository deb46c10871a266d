package template

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestWholeReads(t *testing.T) {
	env := func(name string) string { return map[string]string{"NOMAD_JOB_ID": "web"}[name] }
	for text, want := range map[string]string{
		`{{ with nomadVar "a" }}{{ .KEY }}{{ .KEY.Value | toJSON }}{{ index . "B-C" }}{{ end }}`: `[]`,
		`{{ $v := nomadVar "a" }}{{ if and $v $v.KEY }}{{ (nomadVar "b").KEY }}{{ end }}`:        `[]`,
		`{{ with nomadVar "a" }}{{ range .LIST.Value | split "," }}{{ . }}{{ end }}{{ end }}`:    `[]`,
		`{{ with nomadVar "a" }}{{ range nomadService "s" }}{{ . }}{{ end }}{{ end }}`:           `[]`,
		`{{ with nomadVar "a" }}{{ range .Tuples }}{{ .K }}{{ end }}{{ end }}`:                   `["a"]`,
		`{{ with nomadVar "a" }}{{ range $k, $v := . }}{{ $k }}{{ end }}{{ end }}`:               `["a"]`,
		`{{ range $k, $v := nomadVar "a" }}{{ $v }}{{ end }}`:                                    `["a"]`,
		`{{ $v := nomadVar "a" }}{{ range $v.Keys }}{{ end }}{{ "b" | nomadVar | toJSON }}`:      `["a" "b"]`,
		`{{ define "t" }}{{ . }}{{ template "t" . }}{{ end }}{{ template "t" nomadVar "a" }}`:    `["a"]`,
		`{{ nomadVar (printf "nomad/jobs/%s" (env "NOMAD_JOB_ID")) }}`:                           `["nomad/jobs/web"]`,
		`{{ range nomadVarList "a" }}{{ with nomadVar .Path }}{{ .Values }}{{ end }}{{ end }}`:   `[""]`,
	} {
		parsed, err := Parse(&api.Template{EmbeddedTmpl: &text})
		var queries []string
		for _, read := range parsed.WholeReads(env) {
			queries = append(queries, read.Query)
		}
		if got := fmt.Sprintf("%q", queries); got != want || err != nil {
			t.Errorf("%s: got %s and %v, want %s", text, got, err, want)
		}
	}
}
