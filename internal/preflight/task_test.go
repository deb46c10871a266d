package preflight

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestWhatAClientRefuses(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.tpl"), []byte("one\n{{ end }}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// A config starts on line 5.
	job := func(driver, config, task, group string) string {
		return fmt.Sprintf("job \"j\" {\ngroup \"g\" {\ntask \"t\" {\nconfig {\n%s\n}\n%s\ndriver = %q\n}\n%s\n}\n}", config, task, driver, group)
	}
	const http = "network {\nport \"http\" {}\nport \"my-ui\" {}\n}"
	docker := func(config, task, group string) string { return job("docker", config+"\nimage = \"i\"", task, group) }
	// data is on line 8.
	rendering := func(data string) string {
		return job("other", "", "template {\ndata = "+data+"\ndestination = \"local/t\"\n}", http)
	}
	for _, c := range []struct{ file, want, says string }{
		{job("docker", `imgae = "i"`, "", ""), "error driver-config f:5", `Did you mean "image"?`},
		{job("docker", "", "", ""), "error driver-config f:4", "has no image"},
		{job("podman", `imgae = "${NOMAD_PORT_x}"`, "", ""), "", ""},
		{docker(`image_pull_policy = "x"`, "", ""), "warning driver-config f:5", "we know no key"},
		{docker("mount {}\nmount {\nbind_options {\npropagatio = \"x\"\n}\n}", "", ""), "error driver-config f:8", "mount.bind_options.propagatio"},
		{docker("auth {\npassword = [\"hunter2\"]\n}", "", ""), "error driver-config f:6", "auth.password"},
		{docker("ports = [\n\"http\",\n\"htp\",\n]", "", http), "error invalid-job f:7", `Did you mean "http"?`},
		{docker(`ports = ["http"]`, "", ""), "error invalid-job f:5", "no network defines"},
		{docker(`ports = ["http"]`, "", `network { mode = "bridge" }`), "warning invalid-job f:5", "no network defines"},
		{docker(`args = ["${NOMAD_HOST_PORT_htp}"]`, "", http), "error driver-config f:5", `Did you mean "http"?`},
		{docker(`args = ["${NOMAD_ADDR_my_ui}", "${NOMAD_IP_http}", "${NOMAD_PORT_x}"]`, "env { NOMAD_PORT_x = 1 }", http), "", ""},
		{docker("", `env { A = "${NOMAD_PORT_htp}" }`, http), "warning invalid-job f:8", "has no value"},
		{docker("", "lifecycle {\nhook = \"poststop\"\nsidecar = true\n}", ""), "error invalid-job f:10", "Remove sidecar"},
		{`{"ID": "j", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "docker", "Config": {"image": "i",` +
			"\n\"logging\": [{\n\"typ\": \"x\"}]}}]}]}", "error driver-config f:3", `Did you mean "type"?`},

		{rendering("<<EOT\none\n{{ env\n\nEOT"), "error template f:10", "unclosed action"},
		{rendering("<<-EOT\n  one\n  {{ toUper 1 }}\n  EOT"), "warning template f:10", `Did you mean "toUpper"?`},
		{rendering(`file("a.tpl")`), "error template a.tpl:2", "unexpected {{end}}"},
		{rendering(`"one\n{{ end }}"`), "error template f:8", "line 2 of the template"},
		{rendering(`"{{ 'hunter2' }}"`), "error template f:8", "malformed character constant"},
		{rendering(`"{{ 1hunter2 }}"`), "error template f:8", "bad number syntax"},
		{rendering(`"{{ secret \"a\" }}{{ secret \"b\" }}"`), "warning template f:8", "no vault block"},
		{rendering(`"{{ env \"NOMAD_PORT_htp\" }}"`), "warning template f:8", `Did you mean "http"?`},
		{rendering(`"{{ range loop 2 }}{{ break }}{{ end }}"`), "", ""},
	} {
		spec, findings := jobspec.Parse("f", []byte(c.file), jobspec.Options{Dir: dir})
		if spec == nil {
			t.Fatal(c.file, findings)
		}
		checker := &checker{spec: spec, job: jobspec.Canonical(spec.Job)}
		checker.checkJob()
		got, said := "", ""
		for _, f := range checker.findings {
			got, said = got+fmt.Sprintf("%s %s %s:%d", f.Level, f.Code, filepath.Base(f.File), f.Line), said+f.Message
		}
		if got != c.want || !strings.Contains(said, c.says) || strings.Contains(said, "hunter") {
			t.Errorf("got %q (%s), want %q (%s), for:\n%s", got, said, c.want, c.says, c.file)
		}
	}
}
