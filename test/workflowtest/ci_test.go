package workflowtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// runnerPrograms stand in for what GitHub's Ubuntu image has, by its published list. It has
// no micromamba and no qemu, its conda is at $CONDA, and its user is not root.
func runnerPrograms() map[string]string {
	return map[string]string{
		"bin/git": "", "bin/curl": "", "bin/gcc": "", "bin/java": "", "bin/docker": "", "bin/chown": "",
		"bin/go":       `[ "$1" = env ] && echo "$HOME/$2"`,
		"bin/id":       `echo "${USER_ID:-1001}"`,
		"bin/sudo":     `exec env -i PATH="$PATH" USER_ID=0 "$@"`,
		"bin/apt-get":  `[ "$1" = download ] || [ "$(id -u)" = 0 ]`,
		"bin/dpkg-deb": `mkdir -p usr/bin && cp "$(command -v git)" usr/bin/docker-registry`,
		"conda/bin/conda": `case "$*" in *"--override-channels -c conda-forge"*) ;; *) exit 1 ;; esac
for word; do
  [ "$before" = -p ] && prefix=$word && mkdir -p "$prefix/bin"
  case $word in *=*) cp "$(command -v git)" "$prefix/bin/${word%=*}" ;; esac
  before=$word
done`,
		"bin/make": `for name in act actionlint golangci-lint consul vault traefik prometheus docker-registry; do command -v $name >/dev/null || exit 1; done
echo "make $* as $(id -u) with CI=$CI"
[ "$1" = build ] || ls "$NOMAD_DEPLOY_CACHE"`,
	}
}

func TestCIGetsAllThatItNeedsOnGitHubsImage(t *testing.T) {
	home := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, script := range runnerPrograms() {
		path := filepath.Join(home, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	for _, name := range []string{"bash", "env", "dirname", "mkdir", "rm", "cp", "mv", "ls"} {
		path, err := exec.LookPath(name)
		check(err)
		check(os.Symlink(path, filepath.Join(home, "bin", name)))
	}
	run := exec.CommandContext(t.Context(), filepath.Join(root, ".ci", "run"))
	run.Env = []string{"HOME=" + home, "PATH=" + filepath.Join(home, "bin"), "CONDA=" + filepath.Join(home, "conda")}
	out, err := run.CombinedOutput()
	t.Log(string(out))
	check(err)
	for _, want := range []string{
		"make build lint as 1001", "make test as 0 with CI=true", "test-race test-container as 0",
		"nomad-" + nomadtest.Current, "nomad-" + nomadtest.Older, "nomad-" + nomadtest.Oldest,
	} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the output lacks %q", want)
		}
	}
}
