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
	// isWarned has the warnings, and alike counts them by kind.
	isWarned map[result.Finding]bool
	alike    findingCounts
	timeline []moment
	// masked has the lines that the runner has been told to mask.
	masked map[string]bool
}

// findingCounts counts the findings that have one code and one place.
type findingCounts map[findingKind]int

type findingKind struct {
	code  result.Code
	place result.Place
}

type moment struct {
	after time.Duration
	result.Event
}

// NewLog writes to out. runner is nil outside CI, and must write to out too: a
// line on another stream could overtake its mask.
func NewLog(out io.Writer, runner Runner) *Log {
	return &Log{
		out: out, runner: runner, start: time.Now(),
		isWarned: map[result.Finding]bool{}, alike: findingCounts{}, masked: map[string]bool{},
	}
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
	if l.isWarned[f] {
		return
	}
	l.isWarned[f] = true
	l.warnings = append(l.warnings, f)
	l.printFinding(l.out, f, l.alike)
}

const findingsOfAKind = 10

// printFinding counts a finding and prints it, unless there were too many like it.
func (l *Log) printFinding(out io.Writer, f result.Finding, counts findingCounts) {
	kind := findingKind{f.Code, f.Place}
	// One line of a policy speaks of many tasks, and each needs mending.
	if f.Code != result.CodePolicy {
		counts[kind]++
	}
	alike := counts[kind]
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
		alike := findingCounts{}
		for _, f := range errors {
			l.printFinding(out, f, alike)
		}
		if r.Status == result.Rejected {
			return
		}
	}
	jobs := slices.Concat(itemsAsJobs(r), r.Jobs)
	slices.SortStableFunc(jobs, func(a, b result.Job) int { return rank(a) - rank(b) })
	for _, job := range jobs {
		if l.runner != nil && job.IsCause() {
			l.printFinding(out, result.Errorf(job.Reason, "%s", headline(job)).At(job.Place), findingCounts{})
		}
	}
	if len(l.timeline)+len(l.warnings) > 0 && len(jobs) > 0 {
		l.print(out, "")
	}
	for _, job := range jobs {
		l.print(out, jobText(l.cleanQuoted(job)))
	}
}
