// Package receipt is what we write down with every version that we register: what the file said, and who deployed it.
// It stands in the source that Nomad stores with the version. So it is atomic with the register, restarts nothing,
// and needs no right beyond a deploy's. docs/record-format.md describes it. The package is pure.
package receipt

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// format is the version of what is stored.
const format = 1

// Receipt holds no secret: whoever can read the job can read it.
type Receipt struct {
	Format int `json:"format"`
	// Version is the one that the receipt was written for. Nomad copies a source to later versions, as when a job is scaled.
	Version uint64 `json:"version"`
	// Digest stands for all that the job's file, its inputs and its values have said.
	Digest string `json:"digest,omitempty"`
	// Deploy is the same in the receipts of all jobs that one deploy has changed, also if that was killed and run again.
	Deploy string `json:"deploy,omitempty"`
	// HasChecks is true if the version has to pass probes or queries before it counts as good.
	HasChecks bool `json:"has_checks,omitempty"`
	// Said is what the file said of counts and resources. A deploy that had no file passes on what was known.
	Said jobspec.Sizes `json:"said,omitempty"`
	// Config has a digest of each value of the manifest's config, by the key under which that is stored.
	Config map[string]string `json:"config,omitempty"`
	// Changes says how the deploy has changed the job.
	Changes []result.Change `json:"changes,omitempty"`
	// Images has the digest that each image's tag had when the job began to run it.
	Images map[string]string `json:"images,omitempty"`
	// ReplacedImages has the file's images that deploys by job-id have replaced.
	ReplacedImages []string `json:"replaced_images,omitempty"`
	// CommittedLines has digests of the version's lines that git had.
	CommittedLines []string `json:"committed_lines,omitempty"`

	Commit  string `json:"commit,omitempty"`
	Actor   string `json:"actor,omitempty"`
	Run     Run    `json:"run,omitzero"`
	Release string `json:"release,omitempty"`
	// CheckIndex is the guard that the deploy has passed, if it had one.
	CheckIndex *uint64 `json:"check_index,omitempty"`
	// RollbackFrom is the version that a rollback has left. It is nil for a deploy.
	RollbackFrom *uint64 `json:"rollback_from,omitempty"`
	// RollbackTo is the version that it has brought back, if that is one of this job's, and LeftDigest is the Digest of the release that it has left.
	RollbackTo *uint64 `json:"rollback_to,omitempty"`
	LeftDigest string  `json:"left_digest,omitempty"`
	// IsUndo is true if a deploy has taken back its own failure, and false for the rollback command.
	IsUndo bool `json:"is_undo,omitempty"`
	// RestoresSecrets is true if the rollback has set out to bring back old secrets.
	RestoresSecrets bool `json:"restores_secrets,omitempty"`
}

// WasWrittenFor reports whether the receipt is a version's own, and no copy of another's. r may be nil.
func (r *Receipt) WasWrittenFor(version *api.Job) bool {
	return r != nil && r.Version == *version.Version
}

// Run is one run of a CI workflow. The zero Run is that of a terminal, or of a CI whose runs have no order.
type Run struct {
	// Workflow tells a workflow from all others, of any repository.
	Workflow string `json:"workflow"`
	// ID is higher for a run that began later. A re-run keeps it.
	ID uint64 `json:"id"`
}

// IsLaterThan reports whether both are runs of one workflow, and r began after other.
func (r Run) IsLaterThan(other Run) bool {
	return r.Workflow != "" && r.Workflow == other.Workflow && r.ID > other.ID
}

const (
	label = "nomad-deploy receipt: "
	// maxSource is the most that Nomad stores of a source and its variables, by default.
	maxSource = 1_000_000
)

// carrier matches a receipt as a comment in HCL, or as the key "//" in JSON, which is a comment to HCL and unknown to Nomad's API.
var carrier = regexp.MustCompile(`\n# ` + label + `([\w-]+)\n|"//": "` + label + `([\w-]+)",`)

// AttachTo returns a copy of a source with the receipt in place of any other.
func (r Receipt) AttachTo(source api.JobSubmission) *api.JobSubmission {
	r.Format = format
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	// A Receipt is a plain JSON value, and a buffer takes every write.
	_ = errors.Join(json.NewEncoder(packer).Encode(r), packer.Close())
	text := label + base64.RawURLEncoding.EncodeToString(packed.Bytes())

	source.Source = carrier.ReplaceAllString(source.Source, "")
	if sizeOf(source)+len(text)+len(`"//": "",`) > maxSource {
		// Nomad would drop all of it.
		source = api.JobSubmission{Format: "hcl2", Source: "# The source is too large for Nomad to store."}
	}
	if before, members, _ := strings.Cut(source.Source, "{"); strings.TrimSpace(before) == "" {
		source.Source = before + `{"//": "` + text + `",` + members
	} else {
		source.Source += "\n# " + text + "\n"
	}
	return &source
}

func sizeOf(source api.JobSubmission) int {
	size := len(source.Source) + len(source.Variables)
	for name, value := range source.VariableFlags {
		size += len(name) + len(value)
	}
	return size
}

// In returns the receipt in a stored source, which may be nil. It returns nil if there is none that can be read.
func In(source *api.JobSubmission) *Receipt {
	match := carrier.FindStringSubmatch(jobspec.Value(source).Source)
	if match == nil {
		return nil
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(match[1]+match[2])))
	var r Receipt
	if err != nil || json.NewDecoder(io.LimitReader(unpacked, 16*maxSource)).Decode(&r) != nil || r.Format != format {
		return nil
	}
	return &r
}
