package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/values"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// planValues points a plan's job at the keys of its config and secrets.
func (d *Deployer) planValues(ctx context.Context, p *plan) error {
	if len(p.Values) == 0 {
		return nil
	}
	path, _ := values.Path(p.Ref.ID)
	variable, err := d.Cluster.Variable(ctx, p.Ref, path)
	wanted := slices.Clone(p.Values)
	if cluster.Is(err, cluster.Denied) && d.planOnly {
		p.findings = append(p.findings, result.Warnf(result.CodeSecret, "%v So the plan takes config and secrets for unchanged.", err))
		for i := range wanted {
			wanted[i].Unknown = true
		}
	} else if err != nil {
		return err
	}
	keys := values.Choose(wanted, values.KeysOf(p.live), variable.Items)
	values.Point(p.job, keys)

	p.items = map[string]string{}
	for _, v := range wanted {
		_, stored := variable.Items[keys[v.Name]]
		p.items[keys[v.Name]], p.hasNewItems = v.Text, p.hasNewItems || !stored
	}
	size := 0
	maps.Copy(variable.Items, p.items)
	for key, text := range variable.Items {
		size += len(key) + len(text)
		// An old version's task may print an old secret.
		if slices.ContainsFunc(wanted, func(v values.Value) bool { return v.Secret && v.Name == values.NameOf(key) }) {
			d.Observer.Secret(text)
		}
	}
	if size > values.MaxBytes {
		return refusef(result.CodeSecret, "with the values that older versions use, the variable %s would have %s, and Nomad allows 64 KiB. Move large values to a variable of their own.", path, result.Size(int64(size)))
	}
	return nil
}

// valueLines names the config and secrets that a plan changes, as lines of a diff.
func (p *plan) valueLines() (lines []string) {
	before, after := values.KeysOf(p.live), values.KeysOf(p.job)
	for _, v := range p.Values {
		kind := map[bool]string{true: "secret", false: "config"}[v.Secret]
		if before[v.Name] == "" {
			lines = append(lines, fmt.Sprintf("+ %s %s", kind, v.Name))
		} else if before[v.Name] != after[v.Name] {
			lines = append(lines, fmt.Sprintf("! %s %s has a new value", kind, v.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == "" {
			lines = append(lines, "- config or secret "+name)
		}
	}
	return lines
}

// mayStoreValues finds out now what would otherwise fail after other jobs are deployed.
func (d *Deployer) mayStoreValues(ctx context.Context, p *plan) error {
	if !p.hasNewItems {
		return nil
	}
	path, _ := values.Path(p.Ref.ID)
	return d.Cluster.MayWriteVariable(ctx, p.Ref, path)
}

func (d *Deployer) storeValues(ctx context.Context, ref cluster.Ref, items map[string]string) error {
	if len(items) == 0 {
		return nil
	}
	path, _ := values.Path(ref.ID)
	return d.Cluster.EditVariable(ctx, ref, path, func(stored map[string]string) { maps.Copy(stored, items) })
}

// tidyValues removes the values that no retained version of a job uses. was is
// the job before this run, or nil. A failure costs only space, and is a warning.
func (d *Deployer) tidyValues(ctx context.Context, u *Unit, was *api.Job) {
	hasValues := len(u.Values)+len(values.KeysOf(was)) > 0
	path, ok := values.Path(u.Ref.ID)
	if !ok || !hasValues && !u.FromManifest || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := d.removeUnused(ctx, u.Ref, path); err != nil && hasValues {
		d.Observer.Warn(result.Warnf(result.CodeSecret, "%s: values that are no longer used may be left. %v", u.Ref.ID, err))
	}
}

func (d *Deployer) removeUnused(ctx context.Context, ref cluster.Ref, path string) error {
	variable, err := d.Cluster.Variable(ctx, ref, path)
	if err != nil || len(values.Unused(variable.Items, nil)) == 0 {
		return err
	}
	versions, err := d.Cluster.Versions(ctx, ref)
	unused := values.Unused(variable.Items, versions)
	if err != nil || len(unused) == 0 {
		return err
	}
	// An allocation can outlive its version, and reads its values at every restart.
	snapshot, _, err := d.Cluster.Snapshot(ctx, ref)
	if err != nil || slices.ContainsFunc(snapshot.Allocs, func(a *api.AllocationListStub) bool {
		return !verdict.IsOver(a) && !slices.ContainsFunc(versions, func(v *api.Job) bool { return *v.Version == a.JobVersion })
	}) {
		return err
	}
	if err := d.Cluster.EditVariable(ctx, ref, path, func(items map[string]string) {
		maps.DeleteFunc(items, func(key, _ string) bool { _, ok := unused[key]; return ok })
	}); err != nil {
		return err
	}
	// Another run may have registered a version with these values meanwhile.
	if versions, err = d.Cluster.Versions(ctx, ref); err != nil {
		return err
	}
	for key := range values.Unused(unused, versions) {
		delete(unused, key)
	}
	return d.storeValues(ctx, ref, unused)
}
