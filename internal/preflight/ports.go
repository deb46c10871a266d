package preflight

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/driver"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkDockerPorts checks the labels in a docker task's ports.
func (c *checker) checkDockerPorts(group *api.TaskGroup, task *api.Task, ports []string, at jobspec.Path) {
	labels, _ := task.Config["ports"].([]any)
	for i, item := range labels {
		label, isText := item.(string)
		if number, isNumber := item.(float64); isNumber {
			label, isText = strconv.FormatFloat(number, 'f', -1, 64), true
		}
		if !isText || mayBePort(label, ports) {
			continue
		}
		finding := undefinedPort(label, ports)
		if mayIgnorePorts(group, task) {
			finding.Level = result.Warning
		}
		c.add(at.Field("Config").Item("ports", i), finding)
	}
}

// mayIgnorePorts reports whether a container may join another's network, where the driver does not read ports.
func mayIgnorePorts(group *api.TaskGroup, task *api.Task) bool {
	if mode, _ := task.Config["network_mode"].(string); mode != "" {
		return strings.HasPrefix(mode, "container:") || strings.Contains(mode, "${")
	}
	return slices.ContainsFunc(group.Networks, func(n *api.NetworkResource) bool { return n.Mode != "" && n.Mode != "host" })
}

const portVariable = `NOMAD_(?:HOST_|ALLOC_)?(?:PORT|ADDR|IP|IPv4|IPv6)_([\w-]+)`

var (
	wholePortVariable  = regexp.MustCompile(`^` + portVariable + `$`)
	interpolatedName   = regexp.MustCompile(`\$+\{\s*(` + portVariable + `)\s*\}`)
	notInVariableNames = regexp.MustCompile(`\W`)
)

// portVariables knows which of NOMAD_PORT_x and its kin a task has.
type portVariables struct {
	labels []string
	env    map[string]string
}

func portVariablesOf(group *api.TaskGroup, task *api.Task, ports []string) portVariables {
	labels := slices.Clone(ports)
	for _, other := range group.Tasks {
		for _, label := range jobspec.PortLabels(other.Resources.Networks) {
			labels = append(labels, other.Name+"_"+label)
		}
	}
	return portVariables{labels: labels, env: task.Env}
}

// lacks reports whether name is a port's variable that the task does not have, and says which port it lacks.
func (v portVariables) lacks(name string) (advice string, isLacking bool) {
	match := wholePortVariable.FindStringSubmatch(name)
	if _, isSetByJob := v.env[name]; match == nil || isSetByJob {
		return "", false
	}
	label := match[1]
	isAddedForConnect := strings.HasPrefix(label, "connect") || strings.HasPrefix(label, "svc_")
	isDefined := slices.ContainsFunc(v.labels, func(defined string) bool {
		return notInVariableNames.ReplaceAllString(defined, "_") == notInVariableNames.ReplaceAllString(label, "_")
	})
	if isDefined || isAddedForConnect {
		return "", false
	}
	return undefinedPort(label, v.labels).Message, true
}

// checkPortVariables checks a task's config and env. A client refuses a config
// with an unknown name, and leaves one in env as it stands.
func (c *checker) checkPortVariables(task *api.Task, variables portVariables, at jobspec.Path) {
	check := func(text string, at jobspec.Path, level result.Level, code result.Code) {
		for _, match := range interpolatedName.FindAllStringSubmatch(text, -1) {
			isEscaped := strings.HasPrefix(match[0], "$$")
			if advice, isLacking := variables.lacks(match[1]); isLacking && !isEscaped {
				c.add(at, result.Finding{Level: level, Code: code, Message: "${" + match[1] + "} has no value, as " + advice})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(task.Env)) {
		check(task.Env[name], at.Field("Env").Field(name), result.Warning, result.CodeInvalidJob)
	}
	if !driver.IsBuiltIn(task.Driver) {
		return
	}
	level := result.Error
	// A template can set any variable.
	if slices.ContainsFunc(task.Templates, func(t *api.Template) bool { return *t.Envvars }) {
		level = result.Warning
	}
	eachText(task.Config, at.Field("Config"), func(text string, at jobspec.Path) { check(text, at, level, result.CodeDriverConfig) })
}

// eachText visits the strings within a free-form value.
func eachText(value any, at jobspec.Path, visit func(string, jobspec.Path)) {
	switch value := value.(type) {
	case string:
		visit(value, at)
	case []any:
		for i, item := range value {
			eachText(item, at.Field(strconv.Itoa(i)), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachText(value[key], at.Field(key), visit)
		}
	}
}

// mayBePort reports whether a label is defined, is known only to a node, or is one that the server adds for Connect.
func mayBePort(label string, ports []string) bool {
	return slices.Contains(ports, label) || strings.Contains(label, "${") || strings.HasPrefix(label, "connect-")
}

func undefinedPort(label string, ports []string) result.Finding {
	return result.Errorf(result.CodeInvalidJob,
		"no network defines the port %q. Add port %[1]q {} to the group's network block.%s", label, suggest.Hint(label, ports))
}
