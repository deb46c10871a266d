package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
)

// ChildCommand is the hidden argument with which the program must call Serve.
const ChildCommand = "__script"

// interpreter is the child process that runs a script.
type interpreter struct {
	task
	answers *json.Decoder

	writing  sync.Mutex
	messages *json.Encoder

	// line is the statement under way, and waiting is true while the parent has a question.
	line    atomic.Int32
	waiting atomic.Bool

	reached map[int32]bool
	// running is the function under way, and empty at the top level.
	running         string
	lines, findings int
	target          []string
	answered        map[question]answer
	// byName has the IDs of the candidates with each name or ID.
	byName map[string][]string
}

// Serve is the child process. It may return while the script still runs, so the
// program must exit then.
func Serve(in io.Reader, out io.Writer) error {
	c := &interpreter{answers: json.NewDecoder(in), messages: json.NewEncoder(out), reached: map[int32]bool{}, answered: map[question]answer{}}
	if err := c.answers.Decode(&c.task); err != nil {
		return fmt.Errorf("reading the task: %w", err)
	}
	return c.send(c.supervise())
}

func (c *interpreter) send(m message) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.messages.Encode(m)
}

func (c *interpreter) run() message {
	thread := &starlark.Thread{
		Print: func(thread *starlark.Thread, text string) { _ = c.say(thread, "print", text) }, // a parent that is gone reads no more
		Load: func(*starlark.Thread, string) (starlark.StringDict, error) {
			return nil, errors.New("a script cannot read other files. Name each in script")
		},
	}
	limit(thread)
	globals, err := c.load(thread)
	if err == nil && c.Function != "" {
		err = c.call(thread, globals[c.Function])
	}
	if err != nil {
		return c.explain(thread, err)
	}
	return message{Ending: &ending{Checks: globals.Has(checkFunction), Places: globals.Has(placeFunction), Target: c.target}}
}

func (c *interpreter) load(thread *starlark.Thread) (starlark.StringDict, error) {
	file, err := (&syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true}).Parse(c.File, c.Source, 0)
	if err != nil {
		return nil, err
	}
	file.Stmts = marked(file.Stmts)
	builtins := c.builtins()
	program, err := starlark.FileProgram(file, builtins.Has)
	if err != nil {
		return nil, err
	}
	globals, err := program.Init(thread, builtins)
	if err != nil {
		return nil, err
	}
	// Each call starts afresh, so a global that seemed to keep state would mislead.
	globals.Freeze()
	return globals, c.checkFunctions(globals)
}

func (c *interpreter) checkFunctions(globals starlark.StringDict) error {
	if !globals.Has(checkFunction) && !globals.Has(placeFunction) {
		c.line.Store(1)
		return errors.New("the script defines neither check(job) nor place(request, candidates). Define one")
	}
	for _, signature := range []string{"check(job)", "place(request, candidates)"} {
		name, _, _ := strings.Cut(signature, "(")
		function, isFunction := globals[name].(*starlark.Function)
		if isFunction {
			c.line.Store(function.Position().Line)
		}
		if wanted := 1 + strings.Count(signature, ","); globals.Has(name) && (!isFunction || function.NumParams() < wanted && !function.HasVarargs()) {
			return fmt.Errorf("%s must be a function, as in `def %s:`", name, signature)
		}
	}
	return nil
}

func (c *interpreter) call(thread *starlark.Thread, function starlark.Value) error {
	args, advice := starlark.Tuple{valueOf(c.Job)}, "Call deny to refuse a job"
	if c.Function == placeFunction {
		args, advice = starlark.Tuple{valueOf(c.Request), c.candidates()}, "Call set_target to choose nodes"
	}
	c.running = c.Function
	if defined, ok := function.(*starlark.Function); ok {
		c.line.Store(defined.Position().Line)
	}
	returned, err := starlark.Call(thread, function, args, nil)
	if err == nil && returned != starlark.None {
		// Ignoring a False, or a node's name, would deploy what the author meant to stop.
		return fmt.Errorf("%s returned a value of type %s, which has no effect. %s, and return nothing", c.Function, returned.Type(), advice)
	}
	return err
}

func (c *interpreter) explain(thread *starlark.Thread, err error) message {
	line, end := c.line.Load(), &ending{Error: err.Error()}
	if invalid, ok := errors.AsType[syntax.Error](err); ok {
		line, end.Error = invalid.Pos.Line, "this is not Starlark: "+invalid.Msg
	}
	if unresolved, ok := errors.AsType[resolve.ErrorList](err); ok {
		line, end.Error = unresolved[0].Pos.Line, unresolved[0].Msg
		if name, ok := strings.CutPrefix(end.Error, "undefined: "); ok && !strings.HasSuffix(name, ")") {
			end.Error = fmt.Sprintf("the name %q is not defined.%s", name, suggest.Hint(name, slices.Concat(c.builtins().Keys(), starlark.Universe.Keys())))
		}
	}
	if failed, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range failed.CallStack {
			line = cmp.Or(frame.Pos.Line, line)
			end.Failed = frame.Name == "fail" && frame.Pos.Line == 0
		}
	}
	switch {
	case thread.ExecutionSteps() >= maxSteps:
		line, end = c.line.Load(), &ending{Error: tooManySteps}
	case end.Failed:
		end.Error = shortened(strings.TrimPrefix(end.Error, "fail: "))
	default:
		if end.Error = shortened(end.Error); strings.TrimRight(end.Error, ".?") == end.Error {
			end.Error += "."
		}
	}
	return message{Line: int(line), Ending: end}
}
