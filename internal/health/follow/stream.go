package follow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const (
	// maxLine is the longest line that is shown. A longer one is left out whole, as a cut might run through a secret.
	maxLine = 16 << 10
	// flushed is how long a client may take to write a task's last output to disk.
	flushed = 200 * time.Millisecond
	// redrawEvery is how often a progress bar is shown, and lastLines is how much is shown of the end of a stream that was cut.
	redrawEvery = 2 * time.Second
	lastLines   = 25
)

type streamName struct{ allocID, task, kind string }

// stream is the stdout or the stderr of one task. It prints only whole lines, so that a secret is never split.
type stream struct {
	streamName
	job                  *Job
	hasStarted, hasEnded atomic.Bool
	// offset counts the bytes that have been read, so a new connection repeats none.
	offset int64
	// line is the start of one that has not ended yet.
	line      []byte
	isTooLong bool
	// redraw is the last line that has ended in a carriage return, if that was not printed. redrawn is when such a line was printed last.
	redraw  string
	redrawn time.Time
	// isClosed is true once nothing more is to be read, and isCut if that is for its size.
	isClosed, isCut bool
}

var errFull = errors.New("enough has been read")

// follow reads until ctx or the task ends, and connects again whenever it has to.
func (s *stream) follow(ctx context.Context) {
	select {
	case s.job.connections <- struct{}{}:
		defer func() { <-s.job.connections }()
	case <-ctx.Done():
		return
	}
	for began := time.Now(); !s.isClosed && ctx.Err() == nil; {
		if s.hasEnded.Load() {
			s.finish(ctx)
			return
		}
		s.read(ctx, true)
		// The task may be about to start or to restart, or have ended. Most tasks start within seconds.
		_ = poll.Pause(ctx, min(max(time.Since(began)/10, 200*time.Millisecond), time.Second))
	}
}

// finish reads the rest of an ended task's output.
func (s *stream) finish(ctx context.Context) {
	if poll.Pause(ctx, flushed) == nil && s.read(ctx, false) {
		s.endLine()
		s.isClosed = true
	}
}

// read reports whether it has come to the end of the output.
func (s *stream) read(ctx context.Context, follows bool) bool {
	j := s.job
	err := j.cluster.CopyLog(ctx, j.ref, cluster.LogPart{AllocID: s.allocID, Task: s.task, Stream: s.kind, Offset: s.offset, Follows: follows}, s)
	switch {
	case s.isClosed, err == nil, ctx.Err() != nil:
	case cluster.Is(err, cluster.Denied):
		s.isClosed = true
		j.note("the tasks' output is not shown, as the token lacks read-logs")
	case s.hasStarted.Load() && !cluster.Is(err, cluster.NotFound):
		j.note("the connection for a task's output was lost, so some may come late or be missing")
	}
	return err == nil
}

// Write takes the next bytes.
func (s *stream) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		part := rest
		if end >= 0 {
			part = rest[:end+1]
		}
		if s.offset += int64(len(part)); s.isFullWith(len(part)) {
			return 0, errFull
		}
		if s.isTooLong = s.isTooLong || len(s.line)+len(part) > maxLine; !s.isTooLong {
			s.line = append(s.line, part...)
		}
		if rest = rest[len(part):]; end >= 0 {
			s.endLine()
		}
	}
	return len(data), nil
}

// isFullWith closes the stream if it, or the run, has had its share.
func (s *stream) isFullWith(size int) bool {
	// Each line costs about this much more in the log.
	const prefix = 40
	switch {
	case s.job.bytes.Add(int64(size+prefix)) > maxRunBytes:
		s.job.note("no more output is shown, as the run has printed " + result.Size(maxRunBytes) + " of it")
	case s.offset > maxStreamBytes:
		s.job.note(fmt.Sprintf("the rest of %s is left out, after %s", s.title(), result.Size(maxStreamBytes)))
	default:
		return false
	}
	s.isClosed, s.isCut = true, true
	return true
}

func (s *stream) endLine() {
	isRedraw := bytes.HasSuffix(s.line, []byte("\r"))
	text := strings.TrimRight(string(s.line), "\r\n")
	if s.isTooLong {
		text = tooLong()
	}
	s.line, s.isTooLong = s.line[:0], false
	// A line may end in both characters, and a bar may be followed by nothing but a line feed.
	text, s.redraw = cmp.Or(text, s.redraw), ""
	switch {
	case text == "":
	case !isRedraw:
		s.print(text)
	case time.Since(s.redrawn) < redrawEvery:
		s.redraw = text
	default:
		s.redrawn = time.Now()
		s.print(text)
	}
}

func tooLong() string { return "(a line of over " + result.Size(maxLine) + " is left out)" }

func (s *stream) print(text string) {
	s.job.observer.Event(result.Event{Job: s.job.ref.ID, Text: s.title(), Output: text, Transient: true})
}

// showEnd prints the last lines of a stream that was cut, since a task's result is mostly there.
func (s *stream) showEnd(ctx context.Context) {
	if poll.Pause(ctx, flushed) != nil {
		return
	}
	// A note has said already that output is missing.
	lines, _ := s.job.cluster.Logs(ctx, s.job.ref, s.allocID, s.task, s.kind, lastLines)
	if len(lines) > 0 {
		s.job.note("these are the last lines of " + s.title())
	}
	for _, line := range lines {
		if len(line) > maxLine {
			line = tooLong()
		}
		s.print(line)
	}
}

func (s *stream) title() string {
	return fmt.Sprintf("%s %s %s", result.ShortID(s.allocID), s.task, s.kind)
}
