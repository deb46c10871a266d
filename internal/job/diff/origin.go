package diff

import (
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/provenance"
)

// This file hides values for where they came from. hide.go hides more, for what they look like.

const (
	hiddenValue = "(hidden)"
	// ourKeys starts the keys of the meta that we give a job, such as its rollout marker.
	ourKeys = "nomad_deploy_"
)

// isSetting reports whether a field of Nomad's own holds no credential: a number, a
// switch, one of a few fixed words, or the name of a place in the cluster.
func isSetting(field reflect.StructField) bool {
	kind := element(field.Type).Kind()
	return kind >= reflect.Bool && kind <= reflect.Float64 || slices.Contains([]string{
		"Type", "Driver", "Region", "Namespace", "NodePool", "Datacenters", "HostNetwork", "Cluster", "Provider", "Audience",
		"Mode", "AddressMode", "AccessMode", "AttachmentMode", "PropagationMode", "ChangeMode", "GetterMode", "SpecType",
		"ChangeSignal", "KillSignal", "Perms", "LeftDelim", "RightDelim", "DelayFunction", "HealthCheck", "OnUpdate",
		"Operand", "Hook", "Protocol", "Method", "TimeZone", "Reconcile",
	}, field.Name)
}

// isSettingAt also knows the settings that are kept under a key: the image, and our own meta.
func isSettingAt(t term, path []string) bool {
	name := dotted(path)
	return t.isSetting || name == "Config.image" || strings.HasPrefix(name, "Meta."+ourKeys)
}

// TextsOf sorts a job's values and keys into settings and free text.
func TextsOf(job *api.Job) provenance.Texts {
	job = jobspec.Canonical(job)
	texts := provenance.Texts{Settings: []string{*job.ID, *job.Namespace, *job.Region}}
	stripBookkeeping(job)
	for at, leaves := range leavesOf(job) {
		texts.Settings = append(texts.Settings, at.group, at.task)
		for _, l := range leaves {
			t := term{of: at.goType()}
			for _, name := range l.path {
				switch isKey := t.of == nil || t.of.Kind() != reflect.Struct; {
				case isKey && strings.HasPrefix(name, ourKeys):
					texts.Settings = append(texts.Settings, name)
				case isKey:
					texts.Free = append(texts.Free, name)
				}
				t = t.child(name)
			}
			if isSettingAt(t, l.path) {
				texts.Settings = append(texts.Settings, l.value)
			} else {
				texts.Free = append(texts.Free, l.value)
			}
		}
	}
	return texts
}

// showsLine returns one line of a value as it may be shown. isOld says that only the live version has it.
func (o Options) showsLine(line string, isOld bool) (string, bool) {
	isFromNomad := isOld || o.IsStored
	switch {
	case slices.Contains([]string{"", "0", "true", "false"}, strings.TrimSpace(line)):
		return line, true
	case !o.IsPublic && (o.ShowValues || !isFromNomad):
		return line, true
	case o.Provenance == nil, isFromNomad && o.MovesSecrets:
		return "", false
	case isFromNomad:
		return line, o.Provenance.Accounts(line)
	}
	return o.Provenance.AsCommitted(line)
}

// withoutUnaccounted takes the lines of a text's diff, each with its mark and a space.
func (o Options) withoutUnaccounted(lines []string) []string {
	shown := make([]string, len(lines))
	for i, line := range lines {
		mark := line[:len("- ")]
		text, isShown := o.showsLine(line[len(mark):], mark == "- ")
		switch {
		case line == gapInText:
			shown[i] = line
		case isShown:
			shown[i] = mark + text
		default:
			shown[i] = mark + hiddenValue
		}
	}
	return shown
}
