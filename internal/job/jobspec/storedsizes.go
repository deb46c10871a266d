package jobspec

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
)

// StoredSizes returns what a source in HCL that Nomad has stored says of counts and resources. The files that such a source
// reads are not at hand, so only numbers, variables and locals are evaluated. It returns nil if a size needs anything more.
func StoredSizes(source *api.JobSubmission) Sizes {
	if source == nil || source.Format != "hcl2" || checkShape("", []byte(source.Source)).Refused() {
		return nil
	}
	file, diags := hclsyntax.ParseConfig([]byte(source.Source), "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil
	}
	top := file.Body.(*hclsyntax.Body)
	reader, job := &sizeReader{scope: scopeOfStored(top, source)}, &api.Job{}
	for _, jobBlock := range blocksOf(top, "job") {
		for _, group := range blocksOf(jobBlock.Body, "group") {
			job.AddTaskGroup(reader.group(group.Labels, reader.number(group.Body, "count"), blocksOf(group.Body, "task")))
		}
		// A task that stands in no group gets one of its own name.
		for _, task := range blocksOf(jobBlock.Body, "task") {
			job.AddTaskGroup(reader.group(task.Labels, nil, []*hclsyntax.Block{task}))
		}
	}
	if reader.hasFailed || hasDynamicSizes(top) {
		return nil
	}
	return SizesOf(job)
}

// hasDynamicSizes reports whether a dynamic block makes groups, tasks or resources.
func hasDynamicSizes(body *hclsyntax.Body) bool {
	return slices.ContainsFunc(body.Blocks, func(block *hclsyntax.Block) bool {
		makesSizes := block.Type == "dynamic" && slices.Contains([]string{"group", "task", "resources"}, strings.Join(block.Labels, ""))
		return makesSizes || hasDynamicSizes(block.Body)
	})
}

func blocksOf(body *hclsyntax.Body, kind string) []*hclsyntax.Block {
	return slices.DeleteFunc(slices.Clone(body.Blocks), func(block *hclsyntax.Block) bool { return block.Type != kind })
}

// scopeOfStored has the variables and locals of a stored source, as far as they can be evaluated.
func scopeOfStored(top *hclsyntax.Body, source *api.JobSubmission) *hcl.EvalContext {
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{}}
	variables, locals := map[string]cty.Value{}, map[string]cty.Value{}
	assign := func(into map[string]cty.Value, name string, attribute *hclsyntax.Attribute) {
		if attribute == nil || hasLoop(attribute) {
			return
		}
		if value, diags := attribute.Expr.Value(scope); !diags.HasErrors() {
			into[name] = value
		}
	}
	assignAll := func(into map[string]cty.Value, body *hclsyntax.Body) {
		for name, attribute := range body.Attributes {
			assign(into, name, attribute)
		}
	}
	for _, block := range blocksOf(top, "variable") {
		assign(variables, strings.Join(block.Labels, ""), block.Body.Attributes["default"])
	}
	for _, block := range blocksOf(top, "variables") {
		assignAll(variables, block.Body)
	}
	if !checkShape("", []byte(source.Variables)).Refused() {
		varFile, _ := hclsyntax.ParseConfig([]byte(source.Variables), "", hcl.InitialPos)
		assignAll(variables, varFile.Body.(*hclsyntax.Body))
	}
	for name, text := range source.VariableFlags {
		variables[name] = cty.StringVal(text)
	}
	scope.Variables["var"] = cty.ObjectVal(variables)
	for _, block := range blocksOf(top, "locals") {
		assignAll(locals, block.Body)
	}
	scope.Variables["local"] = cty.ObjectVal(locals)
	return scope
}

type sizeReader struct {
	scope     *hcl.EvalContext
	hasFailed bool
}

func (r *sizeReader) group(labels []string, count *int, tasks []*hclsyntax.Block) *api.TaskGroup {
	group := &api.TaskGroup{Name: new(strings.Join(labels, "")), Count: count}
	for _, block := range tasks {
		task := &api.Task{Name: strings.Join(block.Labels, "")}
		for _, resources := range blocksOf(block.Body, "resources") {
			number := func(name string) *int { return r.number(resources.Body, name) }
			task.Resources = &api.Resources{
				CPU: number("cpu"), Cores: number("cores"), MemoryMB: number("memory"), MemoryMaxMB: number("memory_max"), SecretsMB: number("secrets"),
			}
		}
		group.AddTask(task)
	}
	return group
}

// number returns nil for an attribute that the body lacks.
func (r *sizeReader) number(body *hclsyntax.Body, name string) (number *int) {
	if attribute := body.Attributes[name]; attribute != nil {
		r.hasFailed = r.hasFailed || hasLoop(attribute) || gohcl.DecodeExpression(attribute.Expr, r.scope, &number).HasErrors()
	}
	return number
}

// hasLoop finds what could take without bound to evaluate. A stored source is read in the program's own process.
func hasLoop(attribute *hclsyntax.Attribute) (found bool) {
	_ = hclsyntax.VisitAll(attribute, func(node hclsyntax.Node) hcl.Diagnostics {
		_, isLoop := node.(*hclsyntax.ForExpr)
		found = found || isLoop
		return nil
	})
	return found
}
