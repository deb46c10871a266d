package checkout_test

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/input/checkout"
)

func TestCommitted(t *testing.T) {
	t.Chdir(t.TempDir())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(path, text string) {
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(text), 0o644))
	}
	git := func(args ...string) {
		check(exec.Command("git", append([]string{"-C", "repo", "-c", "user.name=t", "-c", "user.email=t@localhost"}, args...)...).Run())
	}
	write("outside", "outside")
	write("repo/jobs/a b.hcl", "one\ntwo\n")
	write("repo/edited", "as committed")
	git("init")
	git("add", ".")
	git("commit", "--no-gpg-sign", "--message=first")
	write("repo/edited", "as rendered")
	write("repo/added 12", "only added")
	git("add", ".")
	check(os.Symlink("jobs/a b.hcl", "repo/link"))
	if os.Geteuid() == 0 {
		// A container action is root, in a workspace that is another user's.
		check(filepath.WalkDir("repo", func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, 1001, 1001) }))
	}

	paths := []string{"outside", "repo/jobs/a b.hcl", "repo/edited", "repo/added 12", "repo/link", "repo/jobs", "repo/none", ""}
	want := map[string]string{"repo/jobs/a b.hcl": "one\ntwo\n", "repo/link": "one\ntwo\n", "repo/edited": "as committed"}
	got := checkout.Committed(t.Context(), paths)
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for path, text := range want {
		if isUnchanged := checkout.IsUnchanged(path, text); isUnchanged != (path != "repo/edited") {
			t.Errorf("%s is unchanged: %t", path, isUnchanged)
		}
	}
	t.Setenv("PATH", "")
	if got := checkout.Committed(t.Context(), paths); len(got) > 0 {
		t.Errorf("without git, got %q", got)
	}
}
