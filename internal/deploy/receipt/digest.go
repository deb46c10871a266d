package receipt

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

var randomUUID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}`)

// DigestOf stands for a job before any live value is merged into it. A secret counts by its key, so the digest is no help in guessing one.
// What uuidv4() has given does not count, as it is new in every run of the same file.
func DigestOf(spec *jobspec.Spec) string {
	// A job is a plain JSON value.
	text, _ := json.Marshal(diff.WithoutBookkeeping(spec.Job))
	if spec.Spells("uuidv4") {
		text = randomUUID.ReplaceAll(text, nil)
	}
	return digest(text)
}

// DeployOf stands for all the jobs of a deploy, each given as a text that is the same in every run of the same files.
func DeployOf(jobs []string) string {
	return digest([]byte(strings.Join(slices.Sorted(slices.Values(jobs)), "\n")))
}

func digest(text []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(text)) }
