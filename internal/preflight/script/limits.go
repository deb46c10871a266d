package script

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/child"
)

// The limits of one call of a script.
const (
	maxSteps  = 20_000_000
	maxMemory = 256 << 20
	// maxTime is CPU time. It is for built-in functions, which take one step however long they run.
	maxTime  = 10 * time.Second
	maxLines = 1000
	maxText  = 16 << 10

	tooManySteps  = "the script was stopped at its limit of 20 million steps. Look for a loop that does not end."
	tooMuchMemory = "the script was stopped at its limit of 256 MB of memory. Build smaller values."
	tooMuchTime   = "the script was stopped at its limit of 10 s of CPU time. Look for a huge range or number."
)

// limit sets the step limit, and lets garbage be collected only between steps.
// A collection that began within one would stop supervise until that step had
// ended, and one step can fill gigabytes.
func limit(thread *starlark.Thread) {
	const stride, slack = 32, 32 << 20
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	debug.SetGCPercent(-1)
	heap, live := child.NewHeapGauge(), uint64(0)
	thread.SetMaxExecutionSteps(stride)
	thread.OnMaxSteps = func(thread *starlark.Thread) {
		if thread.ExecutionSteps() >= maxSteps {
			thread.Cancel(tooManySteps)
		}
		if heap() > live+slack {
			runtime.GC()
			live = heap()
		}
		thread.SetMaxExecutionSteps(thread.ExecutionSteps() + stride)
	}
}

// supervise runs the script. It returns the script's last message, or its own once a limit is passed.
func (c *interpreter) supervise() message {
	limits := child.Limits{Memory: maxMemory, CPUTime: maxTime, Interval: 2 * time.Millisecond, IsWaiting: c.waiting.Load}
	last, err := child.Within(context.Background(), limits, c.run)
	switch {
	case errors.Is(err, child.ErrMemory):
		return message{Line: int(c.line.Load()), Ending: &ending{Error: tooMuchMemory}}
	case errors.Is(err, child.ErrCPUTime):
		return message{Line: int(c.line.Load()), Ending: &ending{Error: tooMuchTime}}
	}
	return last
}

// marker is the built-in that notes a line. No script can spell its name.
const marker = "<line>"

// marked puts a call of marker before each statement. The interpreter's own
// position cannot be read from another thread, nor after a crash.
func marked(statements []syntax.Stmt) (out []syntax.Stmt) {
	for _, statement := range statements {
		switch s := statement.(type) {
		case *syntax.DefStmt:
			s.Body = marked(s.Body)
		case *syntax.ForStmt:
			s.Body = marked(s.Body)
		case *syntax.WhileStmt:
			s.Body = marked(s.Body)
		case *syntax.IfStmt:
			s.True, s.False = marked(s.True), marked(s.False)
		}
		at := syntax.Start(statement)
		out = append(out, &syntax.ExprStmt{X: &syntax.CallExpr{
			Fn: &syntax.Ident{NamePos: at, Name: marker}, Lparen: at, Rparen: at,
			Args: []syntax.Expr{&syntax.Literal{Token: syntax.INT, TokenPos: at, Value: int64(at.Line)}},
		}}, statement)
	}
	return out
}

// mark tells the parent of each line once: an allocation that the system
// refuses ends the process with no last message.
func (c *interpreter) mark(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	line, _ := starlark.AsInt32(args[0])
	if c.line.Store(int32(line)); c.reached[int32(line)] {
		return starlark.None, nil
	}
	c.reached[int32(line)] = true
	return starlark.None, c.send(message{Line: line})
}

// shortened cuts at a line's or a word's end, where it splits no token that must be redacted.
func shortened(text string) string {
	if len(text) <= maxText {
		return text
	}
	return text[:strings.LastIndexAny(text[:maxText], " \n")+1] + "…"
}
