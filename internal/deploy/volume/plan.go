package volume

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Volume is a volume of a run, in one namespace.
type Volume struct {
	*Spec
	// Ref has the volume's name for its ID.
	Ref          jobspec.Ref
	SecretValues map[string]string
	// Options has the run's allow input.
	Options   config.Options
	Claimants []jobspec.Ref
	// PluginJob is the job of this run that runs the volume's plugin, or nil.
	PluginJob *jobspec.Ref
}

// Plan is a volume that has been looked for in the cluster.
type Plan struct {
	Volume
	Exists bool
}

// Plan looks whether the volume exists and fits, or can be made. It writes nothing.
func (v Volume) Plan(ctx context.Context, client *cluster.Client) (Plan, result.Findings) {
	existing, err := v.find(ctx, client)
	if existing != nil {
		return Plan{Volume: v, Exists: true}, v.Options.Weigh(v.Fit(existing))
	}
	if err == nil && v.Type == CSI && v.PluginJob == nil {
		err = v.checkPlugin(ctx, client)
	}
	if err != nil {
		return Plan{Volume: v}, result.Findings{result.FindingOf(err, v.Place)}
	}
	return Plan{Volume: v}, nil
}

// find returns nil if Nomad has no such volume.
func (v Volume) find(ctx context.Context, client *cluster.Client) (*Existing, error) {
	if v.Type == CSI {
		found, err := client.CSIVolume(ctx, v.Ref)
		if err != nil || found == nil {
			return nil, err
		}
		return FromCSI(found), nil
	}
	found, err := client.HostVolume(ctx, v.Ref)
	if err != nil || found == nil {
		return nil, err
	}
	return FromHost(found), nil
}

func (v Volume) checkPlugin(ctx context.Context, client *cluster.Client) error {
	plugin, err := client.Plugin(ctx, v.Ref.Region, v.Plugin)
	if err != nil || plugin != nil {
		return err
	}
	return result.Refusef(result.CodeVolume,
		"the volume %q needs the CSI plugin %q, which Nomad does not have. Compare it with `nomad plugin status`.", v.Name, v.Plugin)
}

// verb says how the volume gets into Nomad.
func (v Volume) verb() string {
	if v.ExternalID != "" {
		return "register"
	}
	return "create"
}

// Result is what the plan command says of the volume.
func (p Plan) Result() result.Item {
	if p.Exists {
		return result.Item{Name: p.Name, Status: result.Planned, Message: leftAlone}
	}
	message := fmt.Sprintf("A deploy would %s it, with the plugin %q.", p.verb(), p.Plugin)
	return result.Item{Name: p.Name, Status: result.Planned, Changed: true, Message: message}
}

// IsAwaitedBy reports whether a group of a job claims the volume, which is yet to be
// made. Nomad's plan finds no node for such a group, and that means nothing.
func (p Plan) IsAwaitedBy(job jobspec.Ref, group *api.TaskGroup) bool {
	return !p.Exists && slices.Contains(p.Claimants, job) && len(p.Claims(group)) > 0
}
