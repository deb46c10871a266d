package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/volume"
)

// Volume is a volume of a run, in one namespace.
type Volume struct {
	*volume.Spec
	// Ref has the volume's name for its ID.
	Ref     cluster.Ref
	Secrets map[string]string
	// Options has the run's allow input.
	Options   config.Options
	Claimants []*Unit
	// Provider is the job of this run that is the volume's plugin, or nil.
	Provider *Unit

	exists bool
	once   sync.Once
	result result.Item
}

// planVolume looks whether a volume exists and fits, or can be made.
func (d *Deployer) planVolume(ctx context.Context, v *Volume) result.Findings {
	v.result = result.Item{Name: v.Name, Status: result.Skipped, Reason: result.CodeNotStarted, Message: "It was not looked at."}
	existing, err := d.Cluster.Volume(ctx, v.Ref, v.Type)
	if v.exists = existing != nil; v.exists {
		return v.Options.Weigh(v.Fit(existing))
	}
	if err == nil && v.Type == volume.CSI && v.Provider == nil {
		var plugin *api.CSIPlugin
		if plugin, err = d.Cluster.Plugin(ctx, v.Ref.Region, v.Plugin); err == nil && plugin == nil {
			err = refusef(result.CodeVolume, "the volume %q needs the CSI plugin %q, which Nomad does not have. Compare it with `nomad plugin status`.", v.Name, v.Plugin)
		}
	}
	if err != nil {
		return result.Findings{findingOf(err, v.Place)}
	}
	return nil
}

func (v *Volume) preview() result.Item {
	item := result.Item{Name: v.Name, Status: result.Planned, Message: "It exists, and is left alone."}
	if !v.exists {
		item.Changed, item.Message = true, fmt.Sprintf("A deploy would %s it, with the plugin %q.", v.verb(), v.Plugin)
	}
	return item
}

func (v *Volume) verb() string {
	if v.ExternalID != "" {
		return "register"
	}
	return "create"
}

// provide makes a volume ready, once however many jobs ask, and says whether it is.
func (d *Deployer) provide(ctx context.Context, v *Volume) bool {
	v.once.Do(func() {
		ctx, cancel := d.bounded(ctx)
		defer cancel()
		v.result = result.Item{Name: v.Name, Status: result.Done, Message: "It exists, and is left alone."}
		state, err := d.makeReady(ctx, v)
		if err == nil {
			return
		}
		abortItem(&v.result, err, v.result.Changed)
		if _, _, interrupted := Interruption(err); interrupted {
			v.result.Message = "It is not ready: " + cmp.Or(state, "Nomad has not answered") + "."
		} else if cluster.Is(err, cluster.Refused) {
			v.result.Reason = result.CodeVolume
			if v.Type == volume.Host {
				v.result.Message += fmt.Sprintf(" Check that a ready node in the jobs' datacenters and pool has the plugin %q.", v.Plugin)
			}
		}
	})
	return v.result.Status.OK()
}

// makeReady returns what was last awaited.
func (d *Deployer) makeReady(ctx context.Context, v *Volume) (state string, err error) {
	subject, asked := "volume "+v.Name, false
	err = d.poll(ctx, subject, func() (pending, error) {
		existing, err := d.Cluster.Volume(ctx, v.Ref, v.Type)
		switch {
		case err != nil:
		case existing != nil:
			state, v.result.ID = existing.Pending, existing.ID
		case asked:
			state = "Nomad does not show it yet"
		default:
			if state, err = d.awaitedPlugin(ctx, v); state == "" && err == nil {
				d.Observer.Event(result.Event{Job: subject, Text: fmt.Sprintf("asking the plugin %q to %s it", v.Plugin, v.verb())})
				state, asked, err = "waiting until it is ready", true, d.create(ctx, v)
			}
		}
		return pending{state: state, pace: 500 * time.Millisecond}, err
	})
	return state, err
}

func (d *Deployer) awaitedPlugin(ctx context.Context, v *Volume) (string, error) {
	if v.Type != volume.CSI {
		return "", nil
	}
	plugin, err := d.Cluster.Plugin(ctx, v.Ref.Region, v.Plugin)
	if err == nil && (plugin == nil || plugin.NodesHealthy == 0 || plugin.ControllerRequired && plugin.ControllersHealthy == 0) {
		return fmt.Sprintf("the plugin %q is not healthy", v.Plugin), nil
	}
	return "", err
}

func (d *Deployer) create(ctx context.Context, v *Volume) (err error) {
	if v.Type == volume.CSI {
		err = d.Cluster.CreateCSIVolume(ctx, v.Ref, v.CSIRequest(v.Ref.Namespace, v.Secrets))
	} else {
		var jobs []*api.Job
		for _, u := range v.Claimants {
			jobs = append(jobs, u.Spec.Job)
		}
		err = d.Cluster.CreateHostVolume(ctx, v.Ref, v.HostRequest(v.Ref.Namespace, jobs))
	}
	v.result.Changed, v.result.Message = mayHaveLanded(err, d.Cluster), fmt.Sprintf("It is new, and ready, with the plugin %q.", v.Plugin)
	if cluster.Is(err, cluster.Unanswered) {
		if existing, _ := d.Cluster.Volume(ctx, v.Ref, v.Type); existing != nil {
			return nil
		}
	}
	return err
}

// awaitsVolume reports whether a group claims a volume that is yet to be made.
// A plan finds no node for it, which means nothing.
func (u *Unit) awaitsVolume(group *api.TaskGroup) bool {
	return slices.ContainsFunc(u.Volumes, func(v *Volume) bool { return !v.exists && len(v.Claims(group)) > 0 })
}
