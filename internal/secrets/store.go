package secrets

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// Store keeps one job's config and secrets in its Nomad Variable.
type Store struct {
	Cluster  *cluster.Client
	Observer result.Observer
	Job      jobspec.Ref
}

// Plan says under which keys a version of the job finds its values.
type Plan struct {
	Keys     Keys
	Findings result.Findings
	// items is what the version reads of the variable.
	items       map[string]string
	hasNewItems bool
}

func (s Store) path() string {
	path, _ := Path(s.Job.ID)
	return path
}

// Plan chooses a key for each value, and writes nothing. live is nil for a new job.
// A run that is readOnly gets by with a token that may not read the variable.
func (s Store) Plan(ctx context.Context, values []Value, live *api.Job, readOnly bool) (Plan, error) {
	var plan Plan
	if len(values) == 0 {
		return plan, nil
	}
	variable, err := s.Cluster.Variable(ctx, s.Job, s.path())
	switch {
	case readOnly && cluster.Is(err, cluster.Denied):
		plan.Findings = result.Findings{result.Warnf(result.CodeSecret, "%v So the plan takes config and secrets for unchanged.", err)}
		values = slices.Clone(values)
		for i := range values {
			values[i].Unknown = true
		}
	case err != nil:
		return plan, err
	}

	plan.Keys = Choose(values, KeysOf(live), variable.Items)
	plan.items = map[string]string{}
	for _, v := range values {
		key := plan.Keys[v.Name]
		plan.items[key] = v.Text
		if _, isStored := variable.Items[key]; !isStored {
			plan.hasNewItems = true
		}
	}
	maps.Copy(variable.Items, plan.items)
	s.maskSecrets(values, variable.Items)
	if size := sizeOf(variable.Items); size > MaxBytes {
		return plan, result.Refusef(result.CodeSecret,
			"with the values that older versions use, the variable %s would have %s, and Nomad allows 64 KiB. "+
				"Move large values to a variable of their own.", s.path(), result.Size(int64(size)))
	}
	return plan, nil
}

// maskSecrets masks the old values of secrets too, as an old version's task may print them.
func (s Store) maskSecrets(values []Value, items map[string]string) {
	for key, text := range items {
		if slices.ContainsFunc(values, func(v Value) bool { return v.Secret && v.Name == NameOf(key) }) {
			s.Observer.Secret(text)
		}
	}
}

func sizeOf(items map[string]string) (size int) {
	for key, text := range items {
		size += len(key) + len(text)
	}
	return size
}

// CheckAccess finds out now whether Write would be denied, before other jobs are deployed.
func (s Store) CheckAccess(ctx context.Context, plan Plan) error {
	if !plan.hasNewItems {
		return nil
	}
	return s.Cluster.MayWriteVariable(ctx, s.Job, s.path())
}

// Write stores the plan's values. It leaves the variable's other items alone.
func (s Store) Write(ctx context.Context, plan Plan) error { return s.add(ctx, plan.items) }

func (s Store) add(ctx context.Context, items map[string]string) error {
	if len(items) == 0 {
		return nil
	}
	return s.Cluster.EditVariable(ctx, s.Job, s.path(), func(stored map[string]string) { maps.Copy(stored, items) })
}
