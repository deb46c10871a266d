package record

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Fingerprint stands for a once job as its file has it, with its config. Secrets do not count:
// the record must not help to guess one, and rotating a password is no reason to migrate again.
func Fingerprint(job *api.Job, config map[string]string) string {
	var tree any
	// A job and its config are plain JSON values.
	text, _ := json.Marshal([]any{job, config})
	_ = json.Unmarshal(text, &tree)
	text, _ = json.Marshal(withoutZeros(tree))
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

// Fingerprints returns what may stand for a once job in the record, whose region has several spellings. The first is the one to keep.
func (s *Store) Fingerprints(ref jobspec.Ref, job *api.Job, config map[string]string) (fingerprints []string) {
	var regions []string
	for _, name := range s.spelling.toStore(NameOf(ref)) {
		regions = append(regions, name.Region)
	}
	if ref.Region == "" {
		regions = append(regions, api.GlobalRegion)
	}
	for _, region := range regions {
		spelt := *job
		spelt.Region = &region
		fingerprints = append(fingerprints, Fingerprint(&spelt, config))
	}
	return fingerprints
}

// withoutZeros keeps a fingerprint the same when a later release of Nomad's library adds fields to a job.
func withoutZeros(tree any) any {
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			tree[i] = withoutZeros(item)
		}
		if len(tree) == 0 {
			return nil
		}
	case map[string]any:
		for key, value := range tree {
			tree[key] = withoutZeros(value)
		}
		maps.DeleteFunc(tree, func(_ string, value any) bool { return value == nil })
		if len(tree) == 0 {
			return nil
		}
	default:
		if tree == "" || tree == 0.0 || tree == false {
			return nil
		}
	}
	return tree
}
