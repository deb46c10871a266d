package consul

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// Group is what a task group registers in Consul.
type Group struct {
	// Namespaces has those of its services. "" is the token's own.
	Namespaces []string
	declared   []declaredCheck
}

// declaredCheck is a check block of the job.
type declaredCheck struct {
	// owner is the task or the group, as a service's ID has it.
	owner, task   string
	service, name *regexp.Regexp
	onUpdate      string
	// lasts is false for the check of a task that runs once, which goes when that ends.
	lasts bool
}

// GroupOf reads a canonical group.
func GroupOf(spec *api.TaskGroup) (g Group) {
	namespace := jobspec.Value(spec.Consul).Namespace
	g.add(spec.Services, namespace, declaredCheck{owner: "group-" + *spec.Name, lasts: true})
	for _, task := range spec.Tasks {
		ofTask := declaredCheck{owner: task.Name, task: task.Name, lasts: verdict.RunsThroughout(task)}
		g.add(task.Services, cmp.Or(jobspec.Value(task.Consul).Namespace, namespace), ofTask)
	}
	return g
}

func (g *Group) add(services []*api.Service, namespace string, common declaredCheck) {
	for _, service := range services {
		if service.Provider != api.ServiceProviderConsul {
			continue
		}
		if !slices.Contains(g.Namespaces, namespace) {
			g.Namespaces = append(g.Namespaces, namespace)
		}
		for _, check := range service.Checks {
			declared := common
			declared.service, declared.name = patternOf(service.Name), patternOf(check.Name)
			declared.task, declared.onUpdate = cmp.Or(check.TaskName, common.task), cmp.Or(check.OnUpdate, service.OnUpdate)
			g.declared = append(g.declared, declared)
		}
	}
}

var interpolation = regexp.MustCompile(`\$\{[^}]*\}`)

// patternOf matches whatever a node may make of a name.
func patternOf(name string) *regexp.Regexp {
	literals := interpolation.Split(name, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	return regexp.MustCompile("(?s)^" + strings.Join(literals, ".*") + "$")
}

func (d declaredCheck) describes(c Check) bool {
	isOwners := strings.HasPrefix(c.ServiceID, servicePrefix+c.allocID()+"-"+d.owner+"-")
	return c.isDeclared() && isOwners && d.service.MatchString(c.ServiceName) && d.name.MatchString(c.Name)
}

func (d declaredCheck) tolerates(status Status) bool {
	return d.onUpdate == "ignore" || d.onUpdate == "ignore_warnings" && status == Warning
}

// IsComplete reports whether one allocation's checks include all that the group declares.
func (g Group) IsComplete(checks []Check) bool {
	lasting := slices.DeleteFunc(slices.Clone(g.declared), func(d declaredCheck) bool { return !d.lasts })
	found := slices.DeleteFunc(slices.Clone(checks), func(c Check) bool {
		return !slices.ContainsFunc(lasting, func(d declaredCheck) bool { return d.describes(c) })
	})
	lacksOne := slices.ContainsFunc(lasting, func(d declaredCheck) bool { return !slices.ContainsFunc(found, d.describes) })
	// Names need not be unique, so the count matters too.
	return !lacksOne && len(found) >= len(lasting)
}

// Results puts one allocation's checks in the terms of Nomad's own, where
// a failure that on_update tolerates is that of a check for readiness.
func (g Group) Results(checks []Check) (results []api.AllocCheckStatus) {
	// Of several checks with one name, each block excuses only one.
	excuses := slices.Clone(g.declared)
	for _, check := range checks {
		r := api.AllocCheckStatus{ID: check.CheckID, Check: check.Name, Service: check.ServiceName, Mode: verdict.ForHealth, Status: verdict.CheckSuccess}
		if i := slices.IndexFunc(g.declared, func(d declaredCheck) bool { return d.describes(check) }); i >= 0 {
			r.Task = g.declared[i].task
		}
		if check.Status != Passing {
			r.Status, r.Output = verdict.CheckFailure, check.Output
			if i := slices.IndexFunc(excuses, func(d declaredCheck) bool { return d.describes(check) && d.tolerates(check.Status) }); i >= 0 {
				r.Mode, excuses = verdict.ForReadiness, slices.Delete(excuses, i, i+1)
			}
		}
		results = append(results, r)
	}
	// A sidecar's check fails along with its service's, which says more.
	slices.SortFunc(results, func(a, b api.AllocCheckStatus) int {
		return cmp.Or(strings.Compare(a.Service, b.Service), strings.Compare(a.Check, b.Check), strings.Compare(a.ID, b.ID))
	})
	return results
}
