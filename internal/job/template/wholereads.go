package template

import (
	"fmt"
	"slices"
	"strings"
	"text/template/parse"
)

// WholeRead is a use of all the items of a Nomad Variable, whatever their names, as by range or toJSON.
type WholeRead struct {
	// Call is the nomadVar whose result is used so.
	Call Call
	// Query is that call's argument. It is empty if only a client can work it out.
	Query string
}

// WholeReads finds the Variables of which a template uses every item. env gives what the function env would, or "".
func (t Template) WholeReads(env func(name string) string) []WholeRead {
	f := &flow{env: env, trees: t.trees, variables: map[string]value{}}
	if main := t.trees[""]; main != nil {
		f.evaluate(main.Root, value{})
	}
	return f.found
}

// flow follows the results of nomadVar through a template.
type flow struct {
	env       func(name string) string
	trees     map[string]*parse.Tree
	variables map[string]value
	// entered has the defined templates that have been followed.
	entered []string
	found   []WholeRead
}

// value is what is known of an expression: that it is a whole Variable, or its text, or nothing.
type value struct {
	variable *WholeRead
	text     string
}

func (f *flow) useWhole(v value) {
	if v.variable != nil && !slices.Contains(f.found, *v.variable) {
		f.found = append(f.found, *v.variable)
	}
}

func (f *flow) evaluate(node parse.Node, dot value) value {
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			f.evaluate(child, dot)
		}
	case *parse.ActionNode:
		if printed := f.evaluate(node.Pipe, dot); len(node.Pipe.Decl) == 0 {
			f.useWhole(printed)
		}
	case *parse.IfNode:
		f.evaluate(node.Pipe, dot)
		f.evaluateBranches(&node.BranchNode, dot, dot)
	case *parse.WithNode:
		f.evaluateBranches(&node.BranchNode, f.evaluate(node.Pipe, dot), dot)
	case *parse.RangeNode:
		f.useWhole(f.evaluate(node.Pipe, dot))
		for _, element := range node.Pipe.Decl {
			delete(f.variables, element.Ident[0])
		}
		f.evaluateBranches(&node.BranchNode, value{}, dot)
	case *parse.TemplateNode:
		f.enter(node, dot)
	case *parse.PipeNode:
		return f.evaluatePipe(node, dot)
	case *parse.StringNode:
		return value{text: node.Text}
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return f.pick(dot, node.Ident)
	case *parse.VariableNode:
		return f.pick(f.variables[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		return f.pick(f.evaluate(node.Node, dot), node.Field)
	}
	return value{}
}

func (f *flow) evaluateBranches(branch *parse.BranchNode, inside, outside value) {
	f.evaluate(branch.List, inside)
	if branch.ElseList != nil {
		f.evaluate(branch.ElseList, outside)
	}
}

// enter follows a defined template, once with a Variable and once without.
func (f *flow) enter(call *parse.TemplateNode, dot value) {
	var argument value
	if call.Pipe != nil {
		argument = f.evaluate(call.Pipe, dot)
	}
	key := fmt.Sprint(call.Name, argument.variable != nil)
	if tree := f.trees[call.Name]; tree != nil && !slices.Contains(f.entered, key) {
		f.entered = append(f.entered, key)
		f.evaluate(tree.Root, argument)
	}
}

// pick follows fields. These few are methods that give all the items, and any other is one item.
func (f *flow) pick(from value, fields []string) value {
	if len(fields) == 0 {
		return from
	}
	if slices.Contains([]string{"Tuples", "Keys", "Values", "ItemsMap", "Parent"}, fields[0]) {
		f.useWhole(from)
	}
	return value{}
}

func (f *flow) evaluatePipe(pipe *parse.PipeNode, dot value) (last value) {
	for i, command := range pipe.Cmds {
		var args []value
		for _, arg := range command.Args[1:] {
			args = append(args, f.evaluate(arg, dot))
		}
		if i > 0 {
			args = append(args, last)
		}
		if function := functionOf(command); function != "" {
			last = f.call(function, args, int(command.Pos))
		} else {
			last = f.evaluate(command.Args[0], dot)
		}
	}
	for _, declared := range pipe.Decl {
		f.variables[declared.Ident[0]] = last
	}
	return last
}

func (f *flow) call(function string, args []value, offset int) value {
	var texts []any
	for _, arg := range args {
		if arg.text != "" {
			texts = append(texts, arg.text)
		}
	}
	areAllKnown := len(args) > 0 && len(texts) == len(args)
	switch {
	case function == "nomadVar" && len(args) == 1:
		return value{variable: &WholeRead{Call: Call{Function: function, offset: offset}, Query: args[0].text}}
	case function == "env" && areAllKnown:
		return value{text: f.env(args[0].text)}
	case function == "print" && areAllKnown:
		return value{text: fmt.Sprint(texts...)}
	case function == "printf" && areAllKnown && strings.Count(args[0].text, "%") == strings.Count(args[0].text, "%s"):
		return value{text: fmt.Sprintf(args[0].text, texts[1:]...)}
	case !slices.Contains([]string{"index", "and", "or", "not"}, function):
		for _, arg := range args {
			f.useWhole(arg)
		}
	}
	return value{}
}

// Variable returns the Nomad Variable that is read, if that is known.
func (r WholeRead) Variable() (Variable, bool) {
	return Call{Function: "nomadVar", Argument: r.Query}.Variable()
}
