package result

import (
	"errors"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/report/provenance"
)

// Wording is the formats that a message was made from. Nothing in them is ever
// hidden, so a format must be a constant, and all other text an argument.
type Wording = provenance.Wording

// worded is an error that knows its formats.
type worded interface {
	error
	Wording() Wording
}

// wordingOf returns format, with the formats of the errors among args.
func wordingOf(format string, args ...any) Wording {
	wording := Wording(format)
	for _, arg := range args {
		err, _ := arg.(error)
		if known, ok := errors.AsType[worded](err); ok {
			wording = wording.With(known.Wording())
		}
	}
	return wording
}

// Wording returns the formats of all the result's messages.
func (r Result) Wording() (all Wording) {
	add := func(wording Wording, notes []Note) {
		all = all.With(wording)
		for _, note := range notes {
			all = all.With(note.Wording)
		}
	}
	for _, f := range r.Findings {
		add(f.Wording, nil)
	}
	for _, job := range r.Jobs {
		add(job.Wording, job.Notes)
	}
	for _, item := range slices.Concat(r.Nodes, r.Volumes) {
		add(item.Wording, item.Notes)
	}
	return all
}
