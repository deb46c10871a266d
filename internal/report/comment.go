package report

import (
	"regexp"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/report/provenance"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Comment is Markdown for a pull request, where GitHub masks nothing. It has only what r's tracker
// accounts for. It leaves out the tasks' own words, and the texts in withhold, such as Nomad's address.
// isCommitted says whether a file is as git has it.
func (l *Log) Comment(r result.Result, limit int, isCommitted func(file string) bool, withhold ...string) string {
	redactor := l.clone()
	for _, text := range withhold {
		redactor.Add(text)
	}
	r.Findings = slices.Clone(r.Findings)
	for i, f := range r.Findings {
		// A file that cannot be parsed has no values that we could look for, and its error may quote any part of it.
		isAboutItsText := f.Line > 0 && (f.Code == result.CodeJobFile || f.Code == result.CodeManifest)
		if isAboutItsText && !isCommitted(f.File) {
			r.Findings[i].Message = "The message is only in the log, since this file is not as it is committed."
		}
	}
	r.Provenance.AddTexts(textsOf(r))
	return fit(redactor, r.Provenance.Censor(r.Wording()), r, nil, limit)
}

// textsOf returns what a result has that is in no job.
func textsOf(r result.Result) provenance.Texts {
	// Our advice quotes these words of Nomad's.
	texts := provenance.Texts{Settings: []string{"any", "batch", "checks", "cpu", "dir", "docker", "file", "manual", "mem", "nomad", "read"}}
	for _, job := range r.Jobs {
		texts.Settings = append(texts.Settings, job.ID, job.Namespace)
		for _, verification := range job.Verifications {
			texts.Free = append(texts.Free, verification.Check)
		}
	}
	return texts
}

// taskEvent matches a sentence about a task, up to where it repeats the message of Nomad's event, and then all the rest.
var taskEvent = regexp.MustCompile(`(?s)(Task "[^"]*" .*?)\.?(: | \().*`)

// withoutTaskEvent is needed because a client writes its events after it has filled in values that we never see.
func withoutTaskEvent(text string) string {
	return taskEvent.ReplaceAllString(text, "$1. The log has more.")
}
