package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/template"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// variableRead is a Nomad Variable for which a task's template or secret block waits.
type variableRead struct {
	// variable has the path as its ID.
	variable jobspec.Ref
	plan     *jobPlan
	group    *api.TaskGroup
	task     *api.Task
	// about puts a finding at the read. Its message must go on from the reader's name.
	about func(result.Finding) result.Finding
}

// checkVariables finds the tasks that would wait for a variable that neither exists nor is written by the run.
// It says nothing of a variable that it cannot read.
func (c jointChecks) checkVariables(ctx context.Context, plans []*jobPlan) (findings result.Findings) {
	var reads []variableRead
	isSettled := map[jobspec.Ref]bool{}
	for _, p := range plans {
		reads = append(reads, p.variableReads()...)
		if path, _ := secrets.Path(p.job.Ref.ID); len(p.job.Values) > 0 {
			isSettled[p.variableAt(template.Variable{Path: path})] = true
		}
	}
	var asked []jobspec.Ref
	for i, read := range reads {
		// If the region cannot be resolved, the variable cannot be read either.
		read.variable.Region, _ = c.deployer.Cluster.ResolveRegion(ctx, read.variable.Region)
		reads[i] = read
		if !isSettled[read.variable] {
			isSettled[read.variable], asked = true, append(asked, read.variable)
		}
	}
	isMissing := make([]bool, len(asked))
	parallel.Each(len(asked), c.deployer.Readers, func(i int) {
		exists, err := c.deployer.Cluster.VariableExists(ctx, asked[i], asked[i].ID)
		isMissing[i] = err == nil && !exists
	})
	for _, read := range reads {
		if i := slices.Index(asked, read.variable); i >= 0 && isMissing[i] {
			findings = append(findings, read.plan.job.Options.Weigh(result.Findings{c.explainMissing(ctx, read)})...)
		}
	}
	return findings
}

func (p *jobPlan) variableAt(v template.Variable) jobspec.Ref {
	namespace := cmp.Or(v.Namespace, p.job.Ref.Namespace, api.DefaultNamespace)
	return jobspec.Ref{ID: v.Path, Namespace: namespace, Region: cmp.Or(v.Region, p.job.Ref.Region)}
}

// variableReads returns each task's first certain read of each variable.
func (p *jobPlan) variableReads() (reads []variableRead) {
	for g, group := range p.spec.Job.TaskGroups {
		if group.Count != nil && *group.Count == 0 {
			continue
		}
		for i, task := range group.Tasks {
			seen := map[template.Variable]bool{}
			for _, read := range template.VariableReads(p.spec, task, jobspec.Path("").Item("TaskGroups", g).Item("Tasks", i)) {
				if read.IsCertain && !seen[read.Variable] {
					seen[read.Variable] = true
					reads = append(reads, variableRead{p.variableAt(read.Variable), p, group, task, read.About})
				}
			}
		}
	}
	return reads
}

func (c jointChecks) explainMissing(ctx context.Context, read variableRead) result.Finding {
	const missing = "reads the Nomad Variable %s, which does not exist in the namespace %q. "
	path, namespace := read.variable.ID, read.variable.Namespace
	finding := result.Warnf(result.CodeVariableMissing,
		missing+"Task %q will wait until something writes it. Create it, or mend the path.", path, namespace, read.task.Name)
	// To allow the missing variable is to allow the outage that follows from it.
	isAllowed := read.plan.job.Options.Allows(read.about(finding))
	if !read.mayBeWrittenFirst() && c.replacesRunning(ctx, read.plan, *read.group.Name) {
		finding = outage(missing+"The deploy would stop allocations that run, and their replacements would wait for it. "+
			"Create it, or mend the path.", path, namespace)
	}
	if isAllowed {
		finding = finding.Allowed()
	}
	return read.about(finding)
}

// mayBeWrittenFirst reports whether a job or a task of the run starts before the reader does.
func (r variableRead) mayBeWrittenFirst() bool {
	hook := jobspec.Value(r.task.Lifecycle).Hook
	followsMainTasks := hook == api.TaskLifecycleHookPoststart || hook == api.TaskLifecycleHookPoststop
	followsPrestart := hook == "" && slices.ContainsFunc(r.group.Tasks, func(other *api.Task) bool {
		return jobspec.Value(other.Lifecycle).Hook == api.TaskLifecycleHookPrestart
	})
	return len(r.plan.job.Needs) > 0 || followsMainTasks || followsPrestart
}

// replacesRunning reports whether the deploy stops a running allocation of a group before a new one has proved healthy.
func (c jointChecks) replacesRunning(ctx context.Context, p *jobPlan, group string) bool {
	if p.live == nil || jobspec.IsParent(p.spec.Job) {
		return false
	}
	updates := p.updatesOf(group)
	canaries := jobspec.Value(jobspec.Value(jobspec.Canonical(p.spec.Job).LookupTaskGroup(group).Update).Canary)
	isForced := p.job.Options.Force && canaries == 0
	if updates.DestructiveUpdate == 0 && !isForced {
		return false
	}
	snapshot, _, err := c.deployer.Cluster.Snapshot(ctx, p.job.Ref)
	return err == nil && slices.ContainsFunc(snapshot.Allocs, func(a *api.AllocationListStub) bool {
		return a.TaskGroup == group && verdict.IsRunning(a)
	})
}
