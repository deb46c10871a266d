package jobspec

import (
	"encoding/json"
	"reflect"

	"github.com/hashicorp/nomad/api"
)

// EditKind says whether an edit makes a job differ from its source.
type EditKind int

const (
	// DropSource is an edit of what the job is, such as its image. The source is then
	// not stored with the job, because running it from Nomad's UI would undo the edit.
	DropSource EditKind = iota
	// KeepSource fits the job to the cluster: its namespace and region, the preserved
	// values, and the rollout marker. The source is still stored, as it is when the
	// Nomad CLI's flags do such things.
	KeepSource
)

// Edit returns a copy of s whose job has been changed by edit. Every change to a
// parsed job is made here, so that its stored source is never forgotten.
func (s *Spec) Edit(kind EditKind, edit func(job *api.Job)) *Spec {
	edited := *s
	edited.Job = Clone(s.Job)
	edit(edited.Job)
	if kind == DropSource && !reflect.DeepEqual(Clone(edited.Job), Clone(s.Job)) {
		edited.Submission = nil
	}
	return &edited
}

// Source returns the source to store with the job. A job whose own source has been dropped is stored with its JSON.
func (s *Spec) Source() api.JobSubmission {
	if s.Submission != nil {
		return *s.Submission
	}
	// Clone has shown that the job survives JSON.
	source, _ := json.Marshal(Clone(s.Job))
	return api.JobSubmission{Source: string(source), Format: "json"}
}

// RolloutMarker is the job meta key with which we force a new version. A change of
// job meta replaces every allocation, so later deploys carry the value forward.
// Users' clusters hold this key: never rename it.
const RolloutMarker = "nomad_deploy_rollout"
