package preflight

import (
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/job/template"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/driver"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkAsClient finds what the servers accept, and the client that starts the task does not.
func (c *checker) checkAsClient(group *api.TaskGroup, task *api.Task, ports []string, at jobspec.Path) {
	c.findings = append(c.findings, driver.Check(c.spec, task, at)...)
	if task.Driver == "docker" {
		c.checkDockerPorts(group, task, ports, at)
	}
	variables := portVariablesOf(group, task, ports)
	c.checkPortVariables(task, variables, at)
	for _, t := range template.Of(c.spec, task, at) {
		c.findings = append(c.findings, t.Check(task)...)
		for _, call := range t.Calls {
			readsEnv := call.Function == "env" || call.Function == "mustEnv"
			if advice, isLacking := variables.lacks(call.Argument); readsEnv && isLacking {
				c.findings = append(c.findings, t.About(call, result.Warnf(result.CodeTemplate, "reads %s, but %s", call.Argument, advice)))
			}
		}
	}
	c.checkLifecycle(group, task, at)
}

func (c *checker) checkLifecycle(group *api.TaskGroup, task *api.Task, at jobspec.Path) {
	if task.Lifecycle == nil || task.Lifecycle.Hook != api.TaskLifecycleHookPoststop || !task.Lifecycle.Sidecar {
		return
	}
	finding := result.Warnf(result.CodeInvalidJob,
		"task %q is a poststop task with sidecar = true. Nomad waits for every sidecar to run, so it never finds the allocation healthy. Remove sidecar.", task.Name)
	// A service with no update block has the default one.
	update := jobspec.Value(group.Update)
	isUnwatched := update.MaxParallel != nil && *update.MaxParallel == 0 || jobspec.Value(update.HealthCheck) == "manual"
	if *c.job.Type == api.JobTypeService && *group.Count > 0 && !isUnwatched {
		finding.Level = result.Error
	}
	c.add(at.Field("Lifecycle.Sidecar"), finding)
}
