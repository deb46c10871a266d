package jobspec

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Where the job language departs from the API's struct tags: shorthands,
// inherited blocks, and defaults that the CLI fills in while parsing.

func (d *decoder) job(block *hcl.Block, job *api.Job) {
	d.block(block, job, "")
	job.ID = cmp.Or(job.ID, new(block.Labels[0]))
	job.Name = cmp.Or(job.Name, new(block.Labels[0]))
}

func constraintShorthands() []string { return []string{"version", "semver", "regexp", "set_contains"} }

func affinityShorthands() []string {
	return append(constraintShorthands(), "set_contains_all", "set_contains_any")
}

// The CLI accepts these in a constraint, and does nothing with them.
func inertShorthands() []string {
	return []string{"set_contains_all", "set_contains_any", "is_set", "is_not_set"}
}

func extendSchema(schema *hcl.BodySchema, target any) {
	attributes := func(names ...string) {
		for _, name := range names {
			schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
		}
	}
	named := []string{"name"}
	inherited := []hcl.BlockHeaderSchema{{Type: "vault"}, {Type: "secret", LabelNames: named}}
	switch target.(type) {
	case *api.Job:
		attributes("meta")
		schema.Blocks = append(append(schema.Blocks, inherited...), hcl.BlockHeaderSchema{Type: "task", LabelNames: named})
	case *api.TaskGroup:
		attributes("meta")
		schema.Blocks = append(schema.Blocks, inherited...)
	case *api.Task:
		attributes("meta", "env")
		i := slices.IndexFunc(schema.Blocks, func(b hcl.BlockHeaderSchema) bool { return b.Type == "scaling" })
		schema.Blocks[i].LabelNames = named
	case *api.Constraint:
		attributes(slices.Concat(constraintShorthands(), inertShorthands(), []string{"distinct_hosts", "distinct_property"})...)
	case *api.Affinity:
		attributes(affinityShorthands()...)
	}
}

// before gives each task at the top of a job a group of its own. These come
// ahead of the groups that the file writes out.
func (d *decoder) before(content *hcl.BodyContent, target any, path Path) {
	job, ok := target.(*api.Job)
	if !ok {
		return
	}
	for i, block := range content.Blocks.OfType("task") {
		task, groupPath := &api.Task{}, path.Item("TaskGroups", i)
		d.spec.lines[groupPath] = block.DefRange.Start.Line
		d.block(block, task, groupPath.Item("Tasks", 0))
		job.TaskGroups = append(job.TaskGroups, &api.TaskGroup{Name: new(task.Name), Tasks: []*api.Task{task}})
	}
}

func (d *decoder) after(block *hcl.Block, content *hcl.BodyContent, target any, path Path) {
	switch v := target.(type) {
	case *api.Job:
		d.inherit(content, path, v.TaskGroups...)
	case *api.TaskGroup:
		d.inherit(content, path, v)
	case *api.Task:
		takeDefaultIdentity(v)
	case *api.Constraint:
		d.constraint(content, v)
	case *api.Affinity:
		d.shorthands(content, affinityShorthands(), &v.Operand, &v.RTarget)
	case *api.NetworkResource:
		d.splitPorts(content, v)
	case *api.ScalingPolicy:
		d.scaling(block, v)
	case *api.PeriodicConfig:
		if v.Spec != nil || v.Specs != nil {
			v.SpecType = new(api.PeriodicSpecCron)
		}
	case *api.Vault:
		v.Env = cmp.Or(v.Env, new(true))
		v.DisableFile = cmp.Or(v.DisableFile, new(false))
		v.ChangeMode = cmp.Or(v.ChangeMode, new("restart"))
	case *api.Template:
		v.ChangeMode = cmp.Or(v.ChangeMode, new("restart"))
		v.Perms = cmp.Or(v.Perms, new("0644"))
		v.Splay = cmp.Or(v.Splay, new(5*time.Second))
		v.ErrMissingKey = cmp.Or(v.ErrMissingKey, new(false))
	case *api.ChangeScript:
		v.Timeout = cmp.Or(v.Timeout, new(5*time.Second))
		v.FailOnError = cmp.Or(v.FailOnError, new(false))
		if v.Args == nil {
			v.Args = []string{}
		}
	}
}

// inherit hands the vault and secret blocks of a job or group to its tasks.
func (d *decoder) inherit(content *hcl.BodyContent, path Path, groups ...*api.TaskGroup) {
	var vault *api.Vault
	if blocks := content.Blocks.OfType("vault"); len(blocks) > 0 {
		d.single(blocks)
		vault = &api.Vault{}
		d.block(blocks[0], vault, path.Field("Vault"))
	}
	var secrets []*api.Secret
	for i, block := range content.Blocks.OfType("secret") {
		secrets = append(secrets, &api.Secret{})
		d.block(block, secrets[i], path.Item("Secrets", i))
	}
	for i, group := range groups {
		groupPath := path
		if path == "" {
			groupPath = path.Item("TaskGroups", i)
		}
		for k, task := range group.Tasks {
			if task.Vault == nil && vault != nil {
				task.Vault = vault
				d.copyLines(path.Field("Vault"), groupPath.Item("Tasks", k).Field("Vault"), reflect.TypeFor[api.Vault]())
			}
			for n := range secrets {
				d.copyLines(path.Item("Secrets", n), groupPath.Item("Tasks", k).Item("Secrets", len(task.Secrets)+n), reflect.TypeFor[api.Secret]())
			}
			task.Secrets = append(task.Secrets, secrets...)
		}
	}
}

// copyLines gives an inherited block and its fields the lines at which the file has them.
func (d *decoder) copyLines(from, to Path, block reflect.Type) {
	d.spec.lines[to] = d.spec.lines[from]
	for field := range block.Fields() {
		if line, isSet := d.spec.lines[from.Field(field.Name)]; isSet {
			d.spec.lines[to.Field(field.Name)] = line
		}
	}
}

func takeDefaultIdentity(task *api.Task) {
	i := slices.IndexFunc(task.Identities, func(id *api.WorkloadIdentity) bool { return id.Name == "" || id.Name == "default" })
	if i >= 0 {
		task.Identity = task.Identities[i]
		task.Identities = slices.Delete(task.Identities, i, i+1)
	}
}

func (d *decoder) shorthands(content *hcl.BodyContent, names []string, operator, value *string) {
	for _, name := range names {
		var text string
		if attr := content.Attributes[name]; attr != nil && d.attribute(attr, &text) && text != "" {
			*operator, *value = name, text
		}
	}
	*operator = cmp.Or(*operator, "=")
}

func (d *decoder) constraint(content *hcl.BodyContent, c *api.Constraint) {
	d.shorthands(content, constraintShorthands(), &c.Operand, &c.RTarget)
	var distinct bool
	if attr := content.Attributes["distinct_hosts"]; attr != nil && d.attribute(attr, &distinct) {
		c.Operand, c.RTarget = attr.Name, strconv.FormatBool(distinct)
	}
	if attr := content.Attributes["distinct_property"]; attr != nil && d.attribute(attr, &c.LTarget) {
		c.Operand = attr.Name
	}
	for _, name := range inertShorthands() {
		if attr := content.Attributes[name]; attr != nil {
			d.warnf(result.CodeIgnoredField, attr.Range, "Nomad ignores %s as an argument of a constraint. Write operator = %[1]q.", name)
		}
	}
}

func (d *decoder) splitPorts(content *hcl.BodyContent, network *api.NetworkResource) {
	for _, block := range content.Blocks.OfType("reserved_ports") {
		d.warnf(result.CodeIgnoredField, block.DefRange, "Nomad ignores a reserved_ports block. Write port %q { static = … }.", block.Labels[0])
	}
	ports := network.DynamicPorts
	network.ReservedPorts, network.DynamicPorts = nil, nil
	for _, port := range ports {
		if port.Value > 0 {
			network.ReservedPorts = append(network.ReservedPorts, port)
		} else {
			network.DynamicPorts = append(network.DynamicPorts, port)
		}
	}
}

func (d *decoder) scaling(block *hcl.Block, policy *api.ScalingPolicy) {
	kind := "horizontal"
	if len(block.Labels) > 0 {
		if block.Labels[0] != "cpu" && block.Labels[0] != "mem" {
			d.errorf(block.DefRange, `a task's scaling block must be named "cpu" or "mem".`)
		}
		kind = "vertical_" + block.Labels[0]
	} else if policy.Max == nil {
		d.errorf(block.DefRange, "a group's scaling block needs max.")
	}
	if policy.Type != "" && policy.Type != kind {
		d.errorf(block.DefRange, "the type of this scaling block can only be %q. Remove type.", kind)
	}
	policy.Type = kind
}
