package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
)

// shell runs a command line in the world's directory.
func (w *world) shell(line string) (string, error) {
	cmd := exec.CommandContext(w.Context(), needProgram(w.T, "bash"), "-ec", line)
	cmd.Dir, cmd.Env = w.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir}
	out, err := cmd.CombinedOutput()
	w.Logf("%s\n%s", line, out)
	return string(out), err
}

// TestReleaseTagPinsWhatItInstalls leaves building to `make rehearse-release`.
func TestReleaseTagPinsWhatItInstalls(t *testing.T) {
	w := offline(t)
	needProgram(t, "curl")
	for _, name := range []string{"action.yml", ".github/workflows/plan.yml", ".github/workflows/deploy.yml", "cli/install.sh", "scripts/release/tag.sh"} {
		w.write(name, w.example("../"+name))
	}
	const name, image = "nomad-deploy_linux_amd64.tar.gz", "registry.invalid/nomad-deploy@sha256:abc"
	archive := fixture.TarGz(entry{Name: "nomad-deploy", Body: "#!/bin/sh\necho released\n"})
	must(w.shell("git init -q -b main; git config user.name test; git config user.email test@example.com; git add -A; git commit -qm Start"))(t)
	w.write("dist/image.txt", image)
	w.write("dist/checksums.txt", strings.TrimPrefix(fixture.Checksum(archive), "sha256:")+"  "+name+"\n")
	must(w.shell("bash scripts/release/tag.sh v1.2.3; git diff --exit-code; git checkout -q v1"))(t)
	equal(t, "the action names the image", strings.Contains(w.read("action.yml"), "image: docker://"+image+"\n"), true)
	equal(t, "the pinned references", strings.Count(w.read(".github/workflows/plan.yml")+w.read(".github/workflows/deploy.yml"), "nomad-deploy@v1.2.3\n"), 3)

	server := w.files()
	install := "RUNNER_OS=Linux RUNNER_ARCH=X64 GITHUB_PATH=path INTO=$PWD/bin FROM=" + server.URL + " bash cli/install.sh"
	server.File(name, fixture.TarGz(entry{Name: "nomad-deploy", Body: "#!/bin/sh\necho swapped\n"}))
	out, err := w.shell(install)
	equal(t, "a swapped archive is refused", err != nil && strings.Contains(out, "the checksum") && w.read("bin/nomad-deploy") == "", true)
	server.File(name, archive)
	equal(t, "what the installed program says", must(w.shell(install))(t), "released\n")
	equal(t, "the addition to PATH", w.read("path"), w.path("bin")+"\n")
}
