package e2e

import (
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

func TestPreviewSaysWhatIsShared(t *testing.T) {
	w := offline(t)
	w.write("t.tpl", "{{ nomadService \"own\" }}\n{{ nomadService \"db\" }}\n{{ nomadVar \"nomad/jobs/"+w.id+"/app\" }}\n")
	file := w.file(job{
		Group: `service {
				name     = "own"
				provider = "nomad"
				tags     = ["urlprefix-www.test/"]
			}
			volume "data" {
				type   = "host"
				source = "uploads"
			}`,
		Task: "template {\ndestination = \"local/t\"\ndata = file(\"t.tpl\")\n}",
	})
	o := w.run("check", file, "--id-suffix=-pr-1").warns(result.CodePreviewConflict)
	o.says("t.tpl:2", `the service "db"`, "t.tpl:3", "which is the original's", `the volume "uploads"`, "urlprefix-www.test/")
	equal(t, "the number of findings", len(o.Findings), 4)
	equal(t, "the exit code", o.exit, 0)
}
