package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// right is what one volume or one CSI plugin of a job asks of the token, besides submit-job.
type right struct {
	// capability names it as a policy does.
	capability string
	at         jobspec.Path
	// It belongs to either a volume or a task of the group.
	group        int
	volume, task string
}

// checkRegister asks Nomad whether it would refuse the job for what only a register checks.
// A lone job that needs no special right is left to its own register, which no other job's precedes.
func (pl Planner) checkRegister(ctx context.Context, p *Plan, isOneOfSeveral bool) error {
	rights := rightsOf(p.Spec.Job, p.Job.Ref.Namespace)
	willBeWritten := !p.Unchanged || p.Job.Options.Force
	isWorthAsking := isOneOfSeveral || len(rights) > 0
	if !willBeWritten || !isWorthAsking {
		return nil
	}
	opts := api.RegisterOptions{PolicyOverride: p.Job.Options.PolicyOverride, Submission: new(p.Spec.Source())}
	err := pl.Cluster.TryRegister(ctx, p.Job.Ref, p.Spec.Job, opts)
	if !cluster.Is(err, cluster.Denied) {
		return ExplainRefusal(err, p.Spec)
	}
	// Nomad does not say what it has denied, so each right is tried alone.
	isDenied := func(only right) bool {
		return cluster.Is(pl.Cluster.TryRegister(ctx, p.Job.Ref, needingOnly(p.Spec.Job, only), opts), cluster.Denied)
	}
	if len(rights) == 0 || isDenied(right{}) {
		return err
	}
	lacking := slices.DeleteFunc(rights, func(r right) bool { return !isDenied(r) })
	if len(lacking) == 0 {
		return err
	}
	var capabilities []string
	for _, r := range lacking {
		if !slices.Contains(capabilities, r.capability) {
			capabilities = append(capabilities, r.capability)
		}
	}
	return result.Errorf(result.CodeAccessDenied, "Nomad would refuse to register job %q. Add to the token's policy: %s.",
		p.Job.Ref.ID, strings.Join(capabilities, "; ")).At(p.Spec.Place(lacking[0].at)).Err()
}

func rightsOf(job *api.Job, namespace string) (rights []right) {
	for i, group := range job.TaskGroups {
		at := jobspec.Path("").Item("TaskGroups", i)
		for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
			capability := mountCapability(group, name, namespace)
			rights = append(rights, right{capability: capability, at: at.Field("Volumes").Field(name), group: i, volume: name})
		}
		for k, task := range group.Tasks {
			if task.CSIPluginConfig != nil {
				capability := fmt.Sprintf("csi-register-plugin in namespace %q", namespace)
				rights = append(rights, right{capability: capability, at: at.Item("Tasks", k).Field("CSIPluginConfig"), group: i, task: task.Name})
			}
		}
	}
	return rights
}

func mountCapability(group *api.TaskGroup, name, namespace string) string {
	volume := jobspec.Value(group.Volumes[name])
	isBidirectional := slices.ContainsFunc(group.Tasks, func(task *api.Task) bool {
		return slices.ContainsFunc(task.VolumeMounts, func(mount *api.VolumeMount) bool {
			return jobspec.Value(mount.Volume) == name && jobspec.Value(mount.PropagationMode) == "bidirectional"
		})
	})
	readWrite := fmt.Sprintf("mount-readwrite in host_volume %q", volume.Source)
	csi := fmt.Sprintf(`csi-mount-volume in namespace %q, with plugin { policy = "read" }`, namespace)
	switch {
	case volume.Type == "csi" && isBidirectional:
		return csi + " and " + readWrite
	case volume.Type == "csi":
		return csi
	case volume.ReadOnly && !isBidirectional:
		return fmt.Sprintf("mount-readonly in host_volume %q", volume.Source)
	}
	return readWrite
}

// needingOnly returns a copy of job without the volumes and plugins that need other rights. The zero right keeps none.
func needingOnly(job *api.Job, only right) *api.Job {
	job = jobspec.Clone(job)
	for i, group := range job.TaskGroups {
		maps.DeleteFunc(group.Volumes, func(name string, _ *api.VolumeRequest) bool { return i != only.group || name != only.volume })
		for _, task := range group.Tasks {
			task.VolumeMounts = slices.DeleteFunc(task.VolumeMounts, func(mount *api.VolumeMount) bool {
				return group.Volumes[jobspec.Value(mount.Volume)] == nil
			})
			if i != only.group || task.Name != only.task {
				task.CSIPluginConfig = nil
			}
		}
	}
	return job
}
