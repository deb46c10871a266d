package verdict

import "github.com/hashicorp/nomad/api"

// IsUnderWay reports whether a deployment has begun and not ended. It may be nil.
func IsUnderWay(d *api.Deployment) bool {
	return d != nil && (d.Status == api.DeploymentStatusRunning || d.Status == api.DeploymentStatusPaused)
}
