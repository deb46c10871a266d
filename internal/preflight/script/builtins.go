package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// builtins is all that a script gets beyond the language. None of it reaches a
// file, the network, the environment or a clock.
func (c *interpreter) builtins() starlark.StringDict {
	builtins := starlark.StringDict{marker: starlark.NewBuiltin(marker, c.mark)}
	// within lists the functions that may make the call, where "" is the top level.
	define := func(name string, body func(*starlark.Thread, starlark.Tuple) (starlark.Value, error), within ...string) {
		builtins[name] = starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
			switch {
			case !slices.Contains(within, c.running):
				return nil, fmt.Errorf("%s can only be called within %s", name, strings.Join(within, " or "))
			case len(named) > 0:
				return nil, fmt.Errorf("%s takes no named arguments", name)
			}
			value, err := body(thread, args)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return value, nil
		})
	}
	for _, name := range []string{"deny", "warn"} {
		define(name, c.sayer(name), checkFunction, placeFunction)
	}
	for _, name := range []string{"log_info", "log_warn", "log_error"} {
		define(name, c.sayer(name), "", checkFunction, placeFunction)
	}
	define("set_target", c.setTarget, placeFunction)
	define("get_node_resources", c.asker(aboutResources, func(a answer) starlark.Value { return valueOf(a.Resources) }), placeFunction)
	define("get_node_state", c.asker(aboutState, func(a answer) starlark.Value { return valueOf(a.State) }), placeFunction)
	define("get_group_resources", func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		if len(args) > 0 {
			return nil, errors.New("it takes no arguments, and speaks of the request's group")
		}
		return valueOf(c.Need), nil
	}, placeFunction)
	return builtins
}

// sayer joins its arguments with nothing between them.
func (c *interpreter) sayer(function string) func(*starlark.Thread, starlark.Tuple) (starlark.Value, error) {
	return func(thread *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		var text strings.Builder
		for _, arg := range args {
			if s, ok := starlark.AsString(arg); ok {
				text.WriteString(s)
			} else {
				text.WriteString(arg.String())
			}
		}
		return starlark.None, c.say(thread, function, cmp.Or(text.String(), "no reason is given"))
	}
}

func (c *interpreter) say(thread *starlark.Thread, function, text string) error {
	// The top level runs again for every call, and has been heard when the script was loaded.
	if c.running == "" && c.Function != "" {
		return nil
	}
	if isFinding := function == "deny" || function == "warn"; isFinding {
		if c.findings++; c.findings > maxLines {
			return fmt.Errorf("a call may have %d findings. Look for a loop that does not end", maxLines)
		}
	} else if c.lines++; c.lines == maxLines+1 {
		function, text = "log_warn", fmt.Sprintf("only the first %d lines are shown", maxLines)
	} else if c.lines > maxLines {
		return nil
	}
	return c.send(message{Line: int(thread.CallFrame(1).Pos.Line), Said: &said{function, shortened(text)}})
}

func (c *interpreter) setTarget(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
	if len(args) == 1 {
		if list, ok := args[0].(*starlark.List); ok {
			args = slices.Collect(list.Elements())
		}
	}
	if len(args) == 0 {
		return nil, errors.New("no node was named. To leave the choice to Nomad, do not call it; to refuse, call fail")
	}
	c.target = nil
	for _, arg := range args {
		id, err := c.find(arg)
		if err != nil {
			return nil, err
		}
		c.target = append(c.target, id)
	}
	return starlark.None, nil
}

// find returns the ID of the candidate that has a name or an ID.
func (c *interpreter) find(arg starlark.Value) (string, error) {
	name, ok := starlark.AsString(arg)
	switch ids := c.byName[name]; {
	case !ok:
		return "", fmt.Errorf("it takes a node's name, not a value of type %s. Write node.name", arg.Type())
	case len(ids) == 1:
		return ids[0], nil
	case len(ids) > 1:
		return "", fmt.Errorf("%d candidates are named %q. Use node.id", len(ids), name)
	}
	var names []string
	for _, candidate := range c.Candidates {
		names = append(names, candidate.Name)
	}
	return "", fmt.Errorf("the node %q is not a candidate. Those are the ready, eligible nodes of the job's pool and datacenters: %s.%s",
		name, cmp.Or(result.Some(names), "there are none"), suggest.Hint(name, names))
}

func (c *interpreter) asker(about topic, pick func(answer) starlark.Value) func(*starlark.Thread, starlark.Tuple) (starlark.Value, error) {
	return func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		if len(args) != 1 {
			return nil, errors.New("it takes one node's name")
		}
		id, err := c.find(args[0])
		if err != nil {
			return nil, err
		}
		a, err := c.ask(question{about, id})
		return pick(a), err
	}
}

func (c *interpreter) ask(q question) (answer, error) {
	a, known := c.answered[q]
	if known {
		return a, nil
	}
	c.waiting.Store(true)
	defer c.waiting.Store(false)
	err := c.send(message{Line: int(c.line.Load()), Question: &q})
	if err == nil {
		err = c.answers.Decode(&a)
	}
	c.answered[q] = a
	return a, err
}
