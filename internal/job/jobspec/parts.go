package jobspec

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// parseTask does the work of Evaluator.ParseTask.
func parseTask(file string, data []byte, opts Options, host host) (*api.Task, []string, result.Findings) {
	src, findings := prepare(file, data)
	if findings.Refused() {
		return nil, nil, findings
	}
	d, task := &decoder{spec: &Spec{File: file, lines: map[Path]int{}, textStarts: map[Path]result.Place{}}, src: src, host: host}, &api.Task{}
	if block := d.open("task", opts); block != nil {
		d.block(block, task, "")
	}
	if d.findings.Refused() {
		return nil, nil, d.findings
	}
	return task, d.spec.Declared, d.findings
}

// name decodes only what finds a job in a cluster.
func (d *decoder) name(block *hcl.Block, job *api.Job) {
	job.ID = new(block.Labels[0])
	for _, field := range []struct {
		name string
		into **string
	}{{"id", &job.ID}, {"namespace", &job.Namespace}, {"region", &job.Region}, {"type", &job.Type}} {
		content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: field.name}}})
		attr := content.Attributes[field.name]
		if attr == nil {
			continue
		}
		if value, _ := attr.Expr.Value(d.ctx); !value.IsWhollyKnown() {
			d.errorf(attr.Range, "the job's %s depends on a variable that has no value. Set it with var, or use job-id.", field.name)
		} else {
			d.attribute(attr, field.into)
		}
	}
}
