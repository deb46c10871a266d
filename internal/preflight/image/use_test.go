package image

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestUsesOf(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("ab", 32)
	const none, invalid, nodeKnows = "none", "invalid", "only a node knows"
	for _, c := range []struct{ driver, image, want string }{
		{docker, "redis", "docker.io/library/redis:latest"},
		{docker, "https://127.0.0.1:5000/a/b:1", "127.0.0.1:5000/a/b:1"},
		{docker, "127.0.0.1/web:1" + digest, "127.0.0.1/web" + digest},
		{docker, "127.0.0.1/web:${NOMAD_META_tag}", "127.0.0.1/web:7"},
		{docker, "127.0.0.1/web:${attr.cpu.arch}", nodeKnows},
		{docker, `127.0.0.1/web:${env["a-b"]}`, nodeKnows},
		{docker, "sha256:" + strings.Repeat("ab", 32), none},
		{docker, "127.0.0.1/Web:1", invalid},
		{docker, "127.0.0.1/web:", invalid},
		{docker, "127.0.0.1/web:1.0+build", invalid},
		{docker, "127.0.0.1/web:feature/x", invalid},
		{docker, "127.0.0.1/web:1 ", invalid},
		{docker, "http://127.0.0.1/web", invalid},
		{docker, "127.0.0.1/web@sha256:ab", invalid},
		{podman, "docker://127.0.0.1/web:1", "127.0.0.1/web:1"},
		{podman, "redis:7", nodeKnows},
		{podman, "localhost/web", nodeKnows},
		{podman, "oci-archive:local/web.tar", none},
		{"qemu", "Any Thing", none},
	} {
		task := &api.Task{Name: "t", Driver: c.driver, Config: map[string]any{"image": c.image}, Meta: map[string]string{"tag": "7"}}
		uses := usesOf(&jobspec.Spec{Job: &api.Job{ID: new("j"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{task}}}}})
		var got string
		switch {
		case len(uses) == 0:
			got = none
		case uses[0].invalid != nil:
			got = invalid
		case uses[0].name == nil:
			got = nodeKnows
		default:
			got = uses[0].name.String()
		}
		if got != c.want {
			t.Errorf("the %s image %q is read as %q, want %q", c.driver, c.image, got, c.want)
		}
	}
}

func TestATemplateMayReplaceTheEnv(t *testing.T) {
	task := &api.Task{Name: "t", Driver: docker, Config: map[string]any{"image": "127.0.0.1/web:${TAG}"}, Env: map[string]string{"TAG": "1"}}
	spec := &jobspec.Spec{Job: &api.Job{ID: new("j"), TaskGroups: []*api.TaskGroup{{Tasks: []*api.Task{task}}}}}
	if tag := usesOf(spec)[0].tag(); tag != "1" {
		t.Errorf("with no template the tag is %q, want that of env", tag)
	}
	task.Templates = []*api.Template{{Envvars: new(true)}}
	if name := usesOf(spec)[0].name; name != nil {
		t.Errorf("with an env template the name is %s, want none", name)
	}
}
