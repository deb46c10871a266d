package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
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
	// Colours says whether the log is coloured. Set it before the first line.
	Colours bool
	runner  Runner
	start   time.Time

	writing  sync.Mutex
	out      io.Writer
	warnings result.Findings
	// isWarned has the warnings, and alike counts them by kind.
	isWarned map[result.Finding]bool
	alike    findingCounts
	// held has the warnings that wait for the report, while holdsWarnings is set.
	held          result.Findings
	holdsWarnings bool
	timeline      []moment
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

func (l *Log) print(out io.Writer, text string) { l.printIn(noColour, out, text) }

func (l *Log) printIn(c colour, out io.Writer, text string) {
	text = plain(l.clean(text))
	if l.Colours {
		text = c.paint(text)
	}
	// A closed log must not stop a deploy, and there is nowhere to report it.
	_, _ = io.WriteString(out, text+"\n")
}

// HoldWarnings keeps the warnings for the report, so that this can open with its tally. It
// is for a run that writes nothing: any other must warn before it does.
func (l *Log) HoldWarnings() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.holdsWarnings = true
}

// Secret implements result.Observer.
func (l *Log) Secret(value string) {
	l.writing.Lock()
	defer l.writing.Unlock()
	for _, line := range l.Add(value) {
		// The runner would mask it inside our statuses and commands too.
		if l.runner != nil && !l.masked[line] && !isInTerms(line) {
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
	l.spare(e.Wording)
	after := time.Since(l.start)
	if !e.Transient {
		l.timeline = append(l.timeline, moment{after, e})
	}
	text := e.Text
	if e.Job != "" {
		text = e.Job + ": " + text
	}
	if e.Output != "" {
		text += " | " + strings.Join(l.cleanLines([]string{e.Output}), " ")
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
	l.spare(f.Wording)
	l.isWarned[f] = true
	l.warnings = append(l.warnings, f)
	if l.holdsWarnings {
		l.held = append(l.held, f)
		return
	}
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
		l.printIn(colourOfLevel(f.Level), out, fmt.Sprintf("%s: %s [%s]", f.Level, f, f.Code))
	}
}

// Complete returns r with the warnings of the whole run after its errors. Every report of r must follow it.
func (l *Log) Complete(r result.Result) result.Result {
	l.writing.Lock()
	defer l.writing.Unlock()
	r.Findings = slices.Concat(r.Findings.Only(result.Error), l.warnings)
	l.spare(frame)
	l.spare(r.Wording())
	return r
}
