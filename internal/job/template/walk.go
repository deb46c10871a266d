package template

import "text/template/parse"

// walk collects the calls within a node. isCertain says that every rendering reaches the node.
func (t *Template) walk(node parse.Node, isCertain bool) {
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			t.walk(child, isCertain)
		}
	case *parse.ActionNode:
		t.walk(node.Pipe, isCertain)
	case *parse.TemplateNode:
		if node.Pipe != nil {
			t.walk(node.Pipe, isCertain)
		}
	case *parse.IfNode:
		t.walkBranch(&node.BranchNode, isCertain)
	case *parse.WithNode:
		t.walkBranch(&node.BranchNode, isCertain)
	case *parse.RangeNode:
		t.walkBranch(&node.BranchNode, isCertain)
	case *parse.ChainNode:
		t.walk(node.Node, isCertain)
	case *parse.PipeNode:
		var piped parse.Node
		for _, command := range node.Cmds {
			t.walkCommand(command, piped, isCertain)
			piped = command
			if len(command.Args) == 1 {
				piped = command.Args[0]
			}
		}
	case *parse.IdentifierNode:
		t.Calls = append(t.Calls, Call{Function: node.Ident, IsCertain: isCertain, offset: int(node.Pos)})
	}
}

func (t *Template) walkBranch(branch *parse.BranchNode, isCertain bool) {
	t.walk(branch.Pipe, isCertain)
	// nomadVar waits until it has a variable, and no variable is empty. So its with is always entered.
	commands := branch.Pipe.Cmds
	isEntered := branch.NodeType == parse.NodeWith && len(commands) == 1 && functionOf(commands[0]) == "nomadVar" && endsInText(commands[0])
	t.walk(branch.List, isCertain && isEntered)
	if branch.ElseList != nil {
		t.walk(branch.ElseList, false)
	}
}

// walkCommand takes in piped what a pipe passes to the command as its last argument, or nil.
func (t *Template) walkCommand(command *parse.CommandNode, piped parse.Node, isCertain bool) {
	function := functionOf(command)
	stopsEarly := function == "and" || function == "or"
	for i, arg := range command.Args {
		t.walk(arg, isCertain && (i <= 1 || !stopsEarly))
		if i > 0 || function == "" {
			continue
		}
		last := piped
		if last == nil {
			last = command.Args[len(command.Args)-1]
		}
		// service takes its query first, and may take a filter after it.
		if (function == "service" || function == "connect") && len(command.Args) > 1 {
			last = command.Args[1]
		}
		if literal, isLiteral := last.(*parse.StringNode); isLiteral {
			call := &t.Calls[len(t.Calls)-1]
			call.Argument, call.literal = literal.Text, literal
		}
	}
}

func functionOf(command *parse.CommandNode) string {
	if name, isCall := command.Args[0].(*parse.IdentifierNode); isCall {
		return name.Ident
	}
	return ""
}

func endsInText(command *parse.CommandNode) bool {
	literal, isLiteral := command.Args[len(command.Args)-1].(*parse.StringNode)
	return isLiteral && literal.Text != ""
}
