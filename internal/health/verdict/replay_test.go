package verdict_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest/recording"
)

// TestRecordedDeploys judges what real agents showed during the e2e tests, and
// expects what those tests assert. `make record` writes the files.
func TestRecordedDeploys(t *testing.T) {
	const dir = "testdata/recordings"
	names, err := fs.Glob(os.DirFS(dir), "*/*"+recording.Extension)
	if err != nil {
		t.Fatal(err)
	}
	if len(names) == 0 {
		t.Fatalf("%s has no recordings", dir)
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(name, recording.Extension), func(t *testing.T) {
			t.Parallel()
			deploy, err := recording.Read(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			got, err := deploy.Replay()
			if err != nil {
				t.Fatal(err)
			}
			text := recording.Text(got)
			for _, phrase := range deploy.Want.Phrases {
				if !strings.Contains(text, phrase) {
					t.Errorf("the verdict lacks %q:\n%s", phrase, text)
				}
			}
			for _, code := range deploy.Want.Warnings {
				if !recording.Warns(got, code) {
					t.Errorf("no %s warning among %v", code, got.Warnings)
				}
			}
		})
	}
}
