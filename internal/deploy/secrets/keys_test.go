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
	Point(job, choose([]Value{{Name: "A_B", Text: "used"}}, job, stored))
	if *template.EmbeddedTmpl != format1 {
		t.Errorf("the template became %q", *template.EmbeddedTmpl)
	}
	if got := fmt.Sprint(unreadBy(stored, job)); got != "map[nomad_deploy_zzzzz23456_A_B:old]" {
		t.Errorf("unused: %s", got)
	}
}

func TestANewValueGetsARandomKey(t *testing.T) {
	newKey := func() string { return choose([]Value{{Name: "A", Text: "same"}}, nil, nil)["A"] }
	if first := newKey(); first == newKey() || NameOf(first) != "A" {
		t.Errorf("the key is %q", first)
	}
}

func TestAKeyIsPendingUntilTheJobMovesOn(t *testing.T) {
	for _, index := range []uint64{1, 36, 1 << 40} {
		live, next := &api.Job{JobModifyIndex: &index}, &api.Job{JobModifyIndex: new(index + 1)}
		key := choose([]Value{{Name: "A"}}, live, nil)["A"]
		if NameOf(key) != "A" || !isPending(key, live) || isPending(key, next) {
			t.Errorf("at index %d the key is %q", index, key)
		}
	}
}

func TestWhichVersionTheNextRegisterDrops(t *testing.T) {
	// The versions are newest first. A capital S is stable, and a T has a tag.
	for _, c := range []struct {
		versions string
		newest   uint64
		want     int
	}{
		{"sssss", 4, -1},
		{"ssssss", 5, 0},
		{"SSSSSS", 9, 4},
		{"sssssS", 5, 1},
		{"sssssST", 9, 5},
		{"sssssss", 6, -1},
		{"sss", 9, 7},
	} {
		var versions []*api.Job
		for i, kind := range c.versions {
			version := &api.Job{Version: new(c.newest - uint64(i)), Stable: new(kind == 'S')}
			if kind == 'T' {
				version.VersionTag = &api.JobVersionTag{Name: "kept"}
			}
			versions = append(versions, version)
		}
		got := -1
		if dropped := nextToBeDropped(versions); dropped != nil {
			got = int(*dropped.Version)
		}
		if got != c.want {
			t.Errorf("of %s from version %d, it drops %d, want %d", c.versions, c.newest, got, c.want)
		}
	}
}
