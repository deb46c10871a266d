package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Runner is a CI system that reads commands from the log.
type Runner interface {
	// Annotate prints a finding, whose text is already safe.
	Annotate(result.Finding)
	Mask(secret string)
}

// Log is the one writer of a run's log. It is the run's result.Observer, and
// keeps what it is told for the summary.
type Log struct {
	Redactor
	runner Runner
	start  time.Time

	writing  sync.Mutex
	out      io.Writer
	warnings result.Findings
	timeline []moment
	// masked has the lines that the runner has been told to mask.
	masked map[string]bool
}

type moment struct {
	after time.Duration
	result.Event
}

// NewLog writes to out. runner is nil outside CI, and must write to out too: a
// line on another stream could overtake its mask.
func NewLog(out io.Writer, runner Runner) *Log {
	return &Log{out: out, runner: runner, start: time.Now(), masked: map[string]bool{}}
}

func (l *Log) print(out io.Writer, text string) {
	// A closed log must not stop a deploy, and there is nowhere to report it.
	_, _ = io.WriteString(out, plain(l.clean(text))+"\n")
}

// Secret implements result.Observer.
func (l *Log) Secret(value string) {
	l.writing.Lock()
	defer l.writing.Unlock()
	for _, line := range l.Add(value) {
		// The runner would mask it inside our own words too.
		if l.runner != nil && !l.masked[line] && !isInOurWords(line) {
			l.masked[line] = true
			l.runner.Mask(line)
		}
	}
}

// Hide implements result.Observer.
func (l *Log) Hide(value string) { l.Add(value) }

// Event implements result.Observer.
func (l *Log) Event(e result.Event) {
	l.writing.Lock()
	defer l.writing.Unlock()
	after := time.Since(l.start)
	if !e.Transient {
		l.timeline = append(l.timeline, moment{after, e})
	}
	text := e.Text
	if e.Job != "" {
		text = e.Job + ": " + text
	}
	l.print(l.out, fmt.Sprintf("%6s  %s", clock(after), text)+evidenceText(l.cleanEvidence(e.Evidence), strings.Repeat(" ", 10)))
}

func clock(d time.Duration) string {
	return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
}

// Warn implements result.Observer. After a few of a kind it only counts them,
// since one archive can hold thousands of links.
func (l *Log) Warn(f result.Finding) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if slices.Contains(l.warnings, f) {
		return
	}
	l.warnings = append(l.warnings, f)
	l.printFinding(l.out, l.warnings)
}

const findingsOfAKind = 10

// printFinding prints the last of findings, unless there were too many like it.
func (l *Log) printFinding(out io.Writer, findings result.Findings) {
	f, alike := findings[len(findings)-1], 0
	for _, other := range findings {
		// One line of a policy speaks of many tasks, and each needs mending.
		if other.Code == f.Code && other.Place == f.Place && f.Code != result.CodePolicy {
			alike++
		}
	}
	switch {
	case alike == findingsOfAKind+1:
		l.print(out, fmt.Sprintf("More %s findings follow from the same place. The result's JSON lists them.", f.Code))
	case alike > findingsOfAKind:
	case l.runner != nil:
		f.Message = plain(l.clean(f.String()))
		f.File = plain(l.clean(f.File))
		l.runner.Annotate(f)
	default:
		l.print(out, fmt.Sprintf("%s: %s [%s]", f.Level, f, f.Code))
	}
}

// Complete returns r with the warnings of the whole run after its errors.
func (l *Log) Complete(r result.Result) result.Result {
	l.writing.Lock()
	defer l.writing.Unlock()
	r.Findings = slices.Concat(r.Findings.Only(result.Error), l.warnings)
	return r
}

// Conclude prints the report to out, with what went wrong last.
func (l *Log) Conclude(out io.Writer, r result.Result) {
	l.writing.Lock()
	defer l.writing.Unlock()
	errors := r.Findings.Only(result.Error)
	if len(errors) > 0 {
		headline := "rejected: nothing was written."
		if r.Status != result.Rejected {
			headline = string(r.Status) + "."
		}
		l.print(out, headline)
		for i := range errors {
			l.printFinding(out, errors[:i+1])
		}
		if r.Status == result.Rejected {
			return
		}
	}
	jobs := slices.Concat(itemsAsJobs(r), r.Jobs)
	slices.SortStableFunc(jobs, func(a, b result.Job) int { return rank(a) - rank(b) })
	for _, job := range jobs {
		if l.runner != nil && job.IsCause() {
			l.printFinding(out, result.Findings{result.Errorf(job.Reason, "%s", headline(job)).At(job.Place)})
		}
	}
	if len(l.timeline)+len(l.warnings) > 0 && len(jobs) > 0 {
		l.print(out, "")
	}
	for _, job := range jobs {
		l.print(out, jobText(l.cleanQuoted(job)))
	}
}
