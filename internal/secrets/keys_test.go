package secrets

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// Clusters hold jobs with this very text. It must stay readable, and another
// text for the same keys would restart their tasks.
const format1 = "{{ with nomadVar \"nomad/jobs/web\" }}\nA_B={{ .nomad_deploy_abcde23456_A_B.Value | toJSON }}\n{{ end }}\n"

func TestFormat1(t *testing.T) {
	template := &api.Template{DestPath: new("secrets/nomad-deploy.env"), EmbeddedTmpl: new(format1)}
	job := &api.Job{ID: new("web"), TaskGroups: []*api.TaskGroup{{Tasks: []*api.Task{{Templates: []*api.Template{template}}}}}}
	stored := map[string]string{"nomad_deploy_abcde23456_A_B": "used", "nomad_deploy_zzzzz23456_A_B": "old", "nomad_deploy_theirs": "theirs"}
	Point(job, Choose([]Value{{Name: "A_B", Text: "used"}}, KeysOf(job), stored))
	if *template.EmbeddedTmpl != format1 {
		t.Errorf("the template became %q", *template.EmbeddedTmpl)
	}
	if got := fmt.Sprint(Unused(stored, []*api.Job{job})); got != "map[nomad_deploy_zzzzz23456_A_B:old]" {
		t.Errorf("unused: %s", got)
	}
}

func TestANewValueGetsARandomKey(t *testing.T) {
	choose := func() string { return Choose([]Value{{Name: "A", Text: "same"}}, nil, nil)["A"] }
	if first := choose(); first == choose() || NameOf(first) != "A" {
		t.Errorf("the key is %q", first)
	}
}
