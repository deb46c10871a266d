package override

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// What a manifest gives every service. Where the job file has its own, that wins.

func fill(own *map[string]string, defaults map[string]string) {
	for key, value := range defaults {
		if *own == nil {
			*own = map[string]string{}
		}
		if _, ok := (*own)[key]; !ok {
			(*own)[key] = value
		}
	}
}

// Env adds environment variables to every task.
func Env(job *api.Job, env map[string]string) {
	for _, task := range jobspec.Tasks(job) {
		fill(&task.Env, env)
	}
}

// Meta adds to the job's meta.
func Meta(job *api.Job, meta map[string]string) { fill(&job.Meta, meta) }

// KillTimeout sets how long every task gets to end.
func KillTimeout(job *api.Job, timeout time.Duration) {
	for _, task := range jobspec.Tasks(job) {
		task.KillTimeout = cmp.Or(task.KillTimeout, &timeout)
	}
}

// Sidecar adds a copy of a task to each group, to run beside its main tasks.
func Sidecar(job *api.Job, sidecar *api.Task) error {
	for _, group := range job.TaskGroups {
		if jobspec.Task(group, sidecar.Name) != nil {
			return fmt.Errorf("group %q has a task %q already. Rename the sidecar", *group.Name, sidecar.Name)
		}
		task := jobspec.Clone(&api.Job{TaskGroups: []*api.TaskGroup{{Tasks: []*api.Task{sidecar}}}}).TaskGroups[0].Tasks[0]
		task.Lifecycle = cmp.Or(task.Lifecycle, &api.TaskLifecycle{})
		task.Lifecycle.Hook, task.Lifecycle.Sidecar = cmp.Or(task.Lifecycle.Hook, api.TaskLifecycleHookPrestart), true
		group.Tasks = append(group.Tasks, task)
	}
	return nil
}

// Scale multiplies each count, rounding up, and keeps it within the group's
// scaling bounds. A job that runs on every node has no count to scale.
func Scale(job *api.Job, factor *big.Rat) {
	if jobspec.RunsEverywhere(job) {
		return
	}
	for i, canonical := range jobspec.Canonical(job).TaskGroups {
		group := job.TaskGroups[i]
		product := new(big.Rat).Mul(factor, big.NewRat(int64(*canonical.Count), 1))
		whole := new(big.Int).Quo(product.Num(), product.Denom())
		if !whole.IsInt64() || *canonical.Count <= 0 {
			continue
		}
		count := whole.Int64()
		if !product.IsInt() {
			count++
		}
		if s := group.Scaling; s != nil && s.Min != nil {
			count = max(count, *s.Min)
		}
		if s := group.Scaling; s != nil && s.Max != nil {
			count = min(count, *s.Max)
		}
		group.Count = new(int(count))
	}
}

// Share is a number of allocations, or a percentage of a group's.
type Share struct {
	N       int
	Percent bool
}

// MaxUnavailable sets how many allocations a drain moves at once, and at least
// one. Only a service job's are moved that way.
func MaxUnavailable(job *api.Job, share Share) {
	canonical := jobspec.Canonical(job)
	if *canonical.Type != api.JobTypeService || job.Migrate != nil && job.Migrate.MaxParallel != nil {
		return
	}
	for i, group := range job.TaskGroups {
		n := share.N
		if share.Percent {
			n = *canonical.TaskGroups[i].Count * n / 100
		}
		group.Migrate = cmp.Or(group.Migrate, &api.MigrateStrategy{})
		group.Migrate.MaxParallel = cmp.Or(group.Migrate.MaxParallel, new(max(n, 1)))
	}
}

// HealthCheck is an HTTP check of a port label.
type HealthCheck struct{ Port, Path string }

var notInServiceNames = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// AddHealthCheck gives the check to each group that has its port and no check.
// It reports whether any group has the port.
func AddHealthCheck(job *api.Job, h HealthCheck) (found bool) {
	for _, group := range job.TaskGroups {
		if !slices.Contains(jobspec.PortLabels(group.Networks), h.Port) {
			continue
		}
		found = true
		services := jobspec.Services(group)
		if slices.ContainsFunc(services, func(s *api.Service) bool { return len(s.Checks) > 0 }) {
			continue
		}
		i := slices.IndexFunc(services, func(s *api.Service) bool { return s.PortLabel == h.Port })
		if i < 0 {
			name := notInServiceNames.ReplaceAllString(*job.ID+"-"+*group.Name, "-")
			service := &api.Service{Name: strings.Trim(name[:min(len(name), 48)], "-"), PortLabel: h.Port, Provider: "nomad"}
			if len(services) > 0 {
				service.Provider = services[0].Provider
			}
			i, services, group.Services = len(services), append(services, service), append(group.Services, service)
		}
		services[i].Checks = []api.ServiceCheck{{
			Name: "health-check", Type: "http", Path: h.Path, Interval: 10 * time.Second, Timeout: time.Second, CheckRestart: &api.CheckRestart{Limit: 7},
		}}
	}
	return found
}
