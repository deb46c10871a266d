package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// workflowStep is a step that runs the program, with its expressions filled in.
type workflowStep struct {
	with map[string]string
	// args is empty for a step that uses the action.
	args []string
}

type workflowJob struct {
	Uses, Run     string
	With, Secrets map[string]string
	// A step has the same keys as a job that calls a workflow.
	Steps []workflowJob
}

// contexts gives the value of a name such as github.sha, and "" if it has none.
type contexts func(name string) string

// stepsOf returns the steps of a workflow that run the program, and those of the reusable workflows that it calls.
func (w *world) stepsOf(file string, outer contexts) (steps []workflowStep) {
	w.Helper()
	var workflow struct {
		On   yaml.Node
		Jobs map[string]workflowJob
	}
	check(w.T, yaml.Unmarshal(must(os.ReadFile(file))(w.T), &workflow))
	var on struct {
		Call struct {
			Inputs map[string]struct{ Default string }
		} `yaml:"workflow_call"`
	}
	if workflow.On.Kind == yaml.MappingNode {
		check(w.T, workflow.On.Decode(&on))
	}
	lookUp := func(name string) string {
		if input, isInput := strings.CutPrefix(name, "inputs."); isInput && outer(name) == "" {
			return on.Call.Inputs[input].Default
		}
		return outer(name)
	}
	for _, id := range slices.Sorted(maps.Keys(workflow.Jobs)) {
		job := workflow.Jobs[id]
		if job.Uses != "" {
			called, _, _ := strings.Cut(path.Base(job.Uses), "@")
			passed := map[string]map[string]string{"inputs": w.filledIn(lookUp, job.With), "secrets": w.filledIn(lookUp, job.Secrets)}
			steps = append(steps, w.stepsOf("../.github/workflows/"+called, func(name string) string {
				if context, key, _ := strings.Cut(name, "."); passed[context] != nil {
					return passed[context][key]
				}
				return lookUp(name)
			})...)
		}
		for _, step := range job.Steps {
			line, isCLI := strings.CutPrefix(strings.TrimPrefix(step.Run, "exec "), "nomad-deploy ")
			switch {
			case isCLI:
				steps = append(steps, workflowStep{args: strings.Fields(line)})
			case strings.HasPrefix(step.Uses, "nomaddeploy/nomad-deploy@"):
				steps = append(steps, workflowStep{with: w.filledIn(lookUp, step.With)})
			}
		}
	}
	return steps
}

var (
	expressionInText = regexp.MustCompile(`(?s)\$\{\{.*?\}\}`)
	textOrName       = regexp.MustCompile(`'[^']*'|[a-z]+(\.[\w-]+)+`)
)

// filledIn evaluates the expressions of a mapping. Once its texts and names are Go's strings, an expression is Go.
func (w *world) filledIn(lookUp contexts, mapping map[string]string) map[string]string {
	filled := map[string]string{}
	for key, text := range mapping {
		filled[key] = expressionInText.ReplaceAllStringFunc(text, func(expression string) string {
			asGo := textOrName.ReplaceAllStringFunc(expression[len("${{"):len(expression)-len("}}")], func(operand string) string {
				if operand[0] == '\'' {
					return strconv.Quote(strings.Trim(operand, "'"))
				}
				return strconv.Quote(lookUp(operand))
			})
			return w.evaluate(must(parser.ParseExpr(asGo))(w.T))
		})
	}
	return filled
}

func (w *world) evaluate(expression ast.Expr) string {
	isTrue := func(value string) bool { return value != "" && value != "false" }
	switch e := expression.(type) {
	case *ast.BasicLit:
		return must(strconv.Unquote(e.Value))(w.T)
	case *ast.Ident:
		return e.Name
	case *ast.ParenExpr:
		return w.evaluate(e.X)
	case *ast.UnaryExpr:
		return strconv.FormatBool(!isTrue(w.evaluate(e.X)))
	case *ast.BinaryExpr:
		left, right := w.evaluate(e.X), w.evaluate(e.Y)
		switch {
		case e.Op == token.EQL, e.Op == token.NEQ:
			return strconv.FormatBool((left == right) == (e.Op == token.EQL))
		case isTrue(left) == (e.Op == token.LOR):
			return left
		}
		return right
	}
	w.Fatalf("a workflow has an expression of a kind that the tests cannot evaluate: %T", expression)
	return ""
}
