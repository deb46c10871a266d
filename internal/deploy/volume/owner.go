package volume

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"
)

const defaultOwnerImage = "busybox:1.37"

// AddOwnerTask adds a prestart task that gives a volume's top directory to its owner,
// to each group that mounts the volume to write.
func (s *Spec) AddOwnerTask(job *api.Job) error {
	const mounted = "/volume"
	for _, group := range job.TaskGroups {
		for _, claim := range s.Claims(group) {
			i := slices.IndexFunc(group.Tasks, func(t *api.Task) bool {
				return slices.ContainsFunc(t.VolumeMounts, func(m *api.VolumeMount) bool { return m.Volume != nil && *m.Volume == claim })
			})
			if i < 0 || group.Volumes[claim].ReadOnly {
				continue
			}
			task := &api.Task{
				Name: "owner-of-" + claim, Driver: group.Tasks[i].Driver, User: "root",
				Lifecycle:    &api.TaskLifecycle{Hook: api.TaskLifecycleHookPrestart},
				Config:       map[string]any{"command": "chown", "args": []any{s.Owner, mounted}},
				VolumeMounts: []*api.VolumeMount{{Volume: new(claim), Destination: new(mounted)}},
				Resources:    &api.Resources{CPU: new(20), MemoryMB: new(32)},
				LogConfig:    &api.LogConfig{MaxFiles: new(1), MaxFileSizeMB: new(1)},
			}
			switch task.Driver {
			case "docker", "podman":
				task.Config["image"], task.Config["network_mode"] = cmp.Or(s.OwnerImage, defaultOwnerImage), "none"
			case "exec":
			default:
				return fmt.Errorf("task %q mounts the volume %q with the driver %q, but owner works with docker, podman and exec. Remove owner", group.Tasks[i].Name, s.Name, task.Driver)
			}
			group.Tasks = append(group.Tasks, task)
		}
	}
	return nil
}
