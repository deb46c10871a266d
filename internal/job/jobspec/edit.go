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

// WithNote returns a copy of s that is stored with a note: an HCL comment of one line, or "" for none.
func (s *Spec) WithNote(note string) *Spec {
	noted := *s
	noted.note = note
	return &noted
}

// SubmissionOver returns the source to send with a register that replaces live, which may be nil.
// Nomad gives a later version that comes with no source the source of version 0. A job whose own
// source has been dropped is therefore sent with its JSON, and so is one that has a note.
func (s *Spec) SubmissionOver(live *api.Job) *api.JobSubmission {
	if s.Submission != nil {
		noted := *s.Submission
		noted.Variables += s.note
		return &noted
	}
	if live == nil && s.note == "" {
		return nil
	}
	// Clone has shown that the job survives JSON.
	source, _ := json.Marshal(Clone(s.Job))
	return &api.JobSubmission{Source: string(source), Format: "json", Variables: s.note}
}

// RolloutMarker is the job meta key with which we force a new version. A change of
// job meta replaces every allocation, so later deploys carry the value forward.
// Users' clusters hold this key: never rename it.
const RolloutMarker = "nomad_deploy_rollout"
