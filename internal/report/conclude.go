package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// frame has the phrases that a report puts around the run's messages.
const frame result.Wording = "rejected: nothing was written.\n%d to change\n%d to stop\n%s to create\n%d rolled back\n" +
	"; live values are kept against the file in %s"

// Conclude prints the report to out. That of one job ends with its cause. That of
// several opens with their tally and their failures, and ends by naming those again.
func (l *Log) Conclude(out io.Writer, r result.Result) {
	l.writing.Lock()
	defer l.writing.Unlock()
	d, errors := digestOf(r), r.Findings.Only(result.Error)
	if r.Status == result.Rejected && len(errors) > 0 {
		l.printHeldWarnings()
		l.printIn(red, out, "rejected: nothing was written.")
		l.printErrors(out, errors)
		return
	}
	if len(errors) > 0 {
		l.printIn(colourOfStatus(r.Status), out, string(r.Status)+".")
		l.printErrors(out, errors)
	}
	for _, job := range d.told {
		if l.runner != nil && job.IsCause() {
			l.printFinding(out, result.Errorf(job.Reason, "%s", headline(job)).At(job.Place), findingCounts{})
		}
	}
	if len(l.timeline)+len(l.warnings) > 0 && len(d.told)+len(d.unchanged) > 0 {
		l.print(out, "")
	}
	if len(r.Jobs) > 1 || len(r.Jobs) == 1 && r.Status == result.Planned {
		l.printIn(colourOfStatus(r.Status), out, l.opening(r))
	}
	l.printHeldWarnings()
	switch {
	case len(r.Releases) > 0:
		l.print(out, historyText(r))
	case r.Release != nil && r.Status != result.Planned:
		l.print(out, releaseSentence(r.Release))
	}
	for _, job := range d.told {
		l.printJob(out, l.cleanQuoted(job))
	}
	if len(d.unchanged) > 0 {
		l.print(out, "Unchanged: "+result.Some(d.unchangedIDs())+".")
	}
	l.repeatCauses(out, d)
}

func (l *Log) opening(r result.Result) string {
	if printed := len(l.warnings) - len(l.held); printed > 0 {
		return fmt.Sprintf("%s. See %s above.", tally(r), result.Count(printed, "warning"))
	}
	return tally(r) + "."
}

func (l *Log) printErrors(out io.Writer, errors result.Findings) {
	alike := findingCounts{}
	for _, f := range errors {
		l.printFinding(out, f, alike)
	}
}

func (l *Log) printHeldWarnings() {
	for _, f := range l.held {
		l.printFinding(l.out, f, l.alike)
	}
	l.held, l.holdsWarnings = nil, false
}

func (l *Log) printJob(out io.Writer, job result.Job) {
	printLines := func(text string) {
		if text != "" {
			l.print(out, strings.TrimPrefix(text, "\n"))
		}
	}
	l.printIn(colourOfStatus(job.Status), out, headline(job))
	printLines(causesText(job))
	if showsPlan(job) {
		for _, line := range planLines(job.Plan) {
			l.printIn(colourOfDiff(line), out, strings.TrimPrefix(indent(line, "  "), "\n"))
		}
	}
	printLines(detailsText(job))
}

// repeatCauses ends a long report with its causes.
func (l *Log) repeatCauses(out io.Writer, d digest) {
	// A few lines about other jobs do not push a cause out of sight.
	const fewOthers = 3
	others := slices.DeleteFunc(slices.Clone(d.told), result.Job.IsCause)
	if len(others) <= fewOthers {
		return
	}
	for _, job := range d.told[:min(len(d.told), 5)] {
		if job.IsCause() {
			l.printIn(colourOfStatus(job.Status), out, headline(job))
		}
	}
}
