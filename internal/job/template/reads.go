package template

import (
	"fmt"
	"regexp"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Variable is a Nomad Variable. An empty Namespace or Region is the job's.
type Variable struct{ Path, Namespace, Region string }

var variableQuery = regexp.MustCompile(`^/?([\w~/-]{1,128}?)/?(?:@([\w-]+)(?:\.([\w-]+))?)?$`)

// Variable returns the Nomad Variable that a call waits for, if it names one literally.
func (c Call) Variable() (Variable, bool) {
	match := variableQuery.FindStringSubmatch(c.Argument)
	if c.Function != "nomadVar" || match == nil {
		return Variable{}, false
	}
	return Variable{Path: match[1], Namespace: match[2], Region: match[3]}, true
}

// Service is a query for a service, in its parts: tag.name@datacenter|filter.
type Service struct {
	// Provider is "consul" or "nomad".
	Provider            string
	Before, Name, After string
}

var serviceQuery = regexp.MustCompile(`^((?:[\w=:.-]+\.)?)([\w-]+)([?@~|].*)?$`)

// Service returns the service that a call looks up, if it names one literally.
func (c Call) Service() (Service, bool) {
	provider := map[string]string{"service": "consul", "connect": "consul", "caLeaf": "consul", "nomadService": "nomad"}[c.Function]
	match := serviceQuery.FindStringSubmatch(c.Argument)
	if provider == "" || match == nil {
		return Service{}, false
	}
	return Service{Provider: provider, Before: match[1], Name: match[2], After: match[3]}, true
}

// VariableOf returns the Nomad Variable that a task's secret block waits for, if it names one literally.
func VariableOf(block *api.Secret) (Variable, bool) {
	variable, isLiteral := Call{Function: "nomadVar", Argument: block.Path}.Variable()
	variable.Namespace, _ = block.Config["namespace"].(string)
	return variable, block.Provider == "nomad" && isLiteral
}

// VariableRead is a place where a task reads a Nomad Variable that it names literally.
type VariableRead struct {
	Variable
	// IsCertain says that no condition can keep the task from waiting for it.
	IsCertain bool
	// IsSecretBlock is false for a read in a template.
	IsSecretBlock bool
	// About puts a finding at the read. Its message must go on from the reader's name, as in "reads X".
	About func(result.Finding) result.Finding
}

// VariableReads returns the reads of the templates and secret blocks of the task that spec has at a path.
func VariableReads(spec *jobspec.Spec, task *api.Task, at jobspec.Path) (reads []VariableRead) {
	for _, t := range Of(spec, task, at) {
		for _, call := range t.Calls {
			if variable, isRead := call.Variable(); isRead {
				about := func(f result.Finding) result.Finding { return t.About(call, f) }
				reads = append(reads, VariableRead{Variable: variable, IsCertain: call.IsCertain, About: about})
			}
		}
	}
	for i, block := range task.Secrets {
		if variable, isRead := VariableOf(block); isRead {
			about := func(f result.Finding) result.Finding {
				f.Message = fmt.Sprintf("the secret block %q %s", block.Name, f.Message)
				return f.At(spec.Place(at.Item("Secrets", i)))
			}
			reads = append(reads, VariableRead{Variable: variable, IsCertain: true, IsSecretBlock: true, About: about})
		}
	}
	return reads
}
