// Package template reads a task's templates as a client's consul-template does,
// without rendering them: their syntax, the functions that they call, and what those read.
package template

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// maxBytes bounds what is parsed, since the parser's stack grows with a template's nesting.
const maxBytes = 2 << 20

// Template is the parsed data of a template block.
type Template struct {
	text  string
	trees map[string]*parse.Tree
	// Calls is in the order of the text.
	Calls []Call
}

// Call is one use of a function.
type Call struct {
	Function string
	// Argument is the path, key or query that the call is given, if that is a literal string.
	Argument string
	// IsCertain says that no condition can keep the call from being made.
	IsCertain bool

	offset int
	// literal is the node that Argument comes from.
	literal *parse.StringNode
}

// SyntaxError says why a template does not parse. It repeats none of the template's strings.
type SyntaxError struct {
	// Line counts from the start of the template.
	Line  int
	Cause string
}

// Parse reads a block's data. A template that comes from a source, that is too
// large or that does not parse has no calls.
func Parse(block *api.Template) (Template, *SyntaxError) {
	if block.EmbeddedTmpl == nil || len(*block.EmbeddedTmpl) > maxBytes {
		return Template{}, nil
	}
	t := Template{text: *block.EmbeddedTmpl}
	main, trees := parse.New(""), map[string]*parse.Tree{}
	main.Mode = parse.SkipFuncCheck
	if _, err := main.Parse(t.text, jobspec.Value(block.LeftDelim), jobspec.Value(block.RightDelim), trees); err != nil {
		return t, syntaxErrorOf(err)
	}
	t.trees = trees
	for name, tree := range trees {
		t.walk(tree.Root, name == "")
	}
	slices.SortFunc(t.Calls, func(a, b Call) int { return a.offset - b.offset })
	return t, nil
}

// Line returns the line of a call, counted from the start of the template.
func (t Template) Line(call Call) int { return 1 + strings.Count(t.text[:call.offset], "\n") }

// Rewrite returns the template's text, with each call's literal argument replaced by what argument returns.
func (t Template) Rewrite(argument func(Call) string) string {
	calls := slices.DeleteFunc(slices.Clone(t.Calls), func(call Call) bool { return call.literal == nil })
	slices.SortFunc(calls, func(a, b Call) int { return int(a.literal.Pos - b.literal.Pos) })
	var text strings.Builder
	copied := 0
	for _, call := range calls {
		if changed := argument(call); changed != call.Argument {
			text.WriteString(t.text[copied:call.literal.Pos] + strconv.Quote(changed))
			copied = int(call.literal.Pos) + len(call.literal.Quoted)
		}
	}
	return text.String() + t.text[copied:]
}

var (
	parserMessage = regexp.MustCompile(`(?s)^template: :(\d+): (.*?)(?: started at :(\d+))?$`)
	// quotedWords leaves quoted punctuation alone, as in: unexpected "}" in operand.
	quotedWords = regexp.MustCompile(`(?s)["'](?:.*[\pL\pN].*|.{4,})["'](?:\.\.\.)?`)
)

func syntaxErrorOf(err error) *SyntaxError {
	syntax := &SyntaxError{Line: 1, Cause: err.Error()}
	if match := parserMessage.FindStringSubmatch(err.Error()); match != nil {
		syntax.Line, _ = strconv.Atoi(cmp.Or(match[3], match[1]))
		syntax.Cause = match[2]
	}
	if !strings.HasPrefix(syntax.Cause, "undefined variable") {
		syntax.Cause = quotedWords.ReplaceAllString(syntax.Cause, `"…"`)
	}
	if syntax.Cause == "unexpected EOF" {
		syntax.Cause = "an if, with, range or define has no end"
	}
	return syntax
}
