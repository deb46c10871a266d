// Package recording keeps what the program saw of Nomad during one deploy, so
// that package verdict can judge it again with no agent. The e2e tests make
// recordings with a Recorder, and the tests of verdict replay them.
package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Extension ends the name of every recording's file.
const Extension = ".json.gz"

// Recording is one deploy of one job, up to its verdict.
type Recording struct {
	// Inputs has the per-job inputs that the test gave. Defaults are left out,
	// so that a replay uses those of today.
	Inputs config.Values
	Want   Want

	// Job is the version that was judged.
	Job *api.Job
	// Existing is true if that version was live before the deploy.
	Existing bool
	// Baseline has the job's allocations from just before it was registered.
	Baseline []*api.AllocationListStub
	Steps    []Step
}

// Want is what the live test asserted of the deploy.
type Want struct {
	Status   result.Status
	Reason   result.Code
	Phrases  []string
	Warnings []result.Code
}

// Step is one snapshot that the program judged.
type Step struct {
	// At is when the last reply of the snapshot arrived.
	At time.Time
	// Promoted is true if the program promoted the canaries after this snapshot.
	Promoted bool
	Snapshot verdict.Snapshot
}

// Read loads a file that Write made.
func Read(path string) (Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return Recording{}, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return Recording{}, fmt.Errorf("%s: %w", path, err)
	}
	var r Recording
	if err := json.NewDecoder(text).Decode(&r); err != nil {
		return Recording{}, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Write stores r as gzipped JSON, and makes the file's directory if needed.
func (r Recording) Write(path string) error {
	var data bytes.Buffer
	text := gzip.NewWriter(&data)
	if err := json.NewEncoder(text).Encode(r); err != nil {
		return err
	}
	if err := text.Close(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}
