package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkHeldPorts refuses a job that waits for a static port which one of the name's orphans holds. As an orphan
// is stopped only once the release has passed, neither would ever give way. A renamed job is the usual cause.
func (d *Deployer) checkHeldPorts(ctx context.Context, p *jobPlan, r CheckedRelease) (findings result.Findings) {
	wanted := p.collidingPorts()
	if len(wanted) == 0 {
		return nil
	}
	for _, other := range d.record.Latest().Jobs {
		isOfRun := slices.ContainsFunc(r.Jobs, func(job preflight.Job) bool { return job.Ref == other.Ref() })
		runListsAllJobs := d.Name.JobID == "" && p.job.Spec.File != ""
		isOrphan := (other.Orphan || runListsAllJobs) && !isOfRun && !slices.Contains(r.LeftOut.Jobs, other.Ref())
		if !isOrphan || other.Region != p.job.Ref.Region {
			continue
		}
		// If the orphan cannot be read, the wait reports the collision.
		live, _ := d.Cluster.Job(ctx, other.Ref())
		if live == nil || jobspec.HasEnded(live) {
			continue
		}
		for _, group := range live.TaskGroups {
			held := slices.DeleteFunc(staticPorts(group), func(port int) bool { return !slices.Contains(wanted, port) })
			if len(held) > 0 && *group.Count > 0 {
				findings = append(findings, result.Errorf(result.CodeOrphan,
					"job %q needs the static port %d, which job %q holds. That job is no longer a part of the release, but prune stops it only after the "+
						"release has passed. Keep the old ID, or use another port, or accept a gap and stop the old job first: %s",
					p.job.Ref.ID, held[0], other.ID, d.Name.stopCommand(other.Ref())).At(p.job.Place()))
			}
		}
	}
	return p.job.Options.Weigh(findings.Distinct())
}

// collidingPorts returns the static ports for whose sake Nomad's plan cannot place a group.
func (p *jobPlan) collidingPorts() (ports []int) {
	failures := jobspec.Value(p.response).FailedTGAllocs
	for _, group := range p.spec.Job.TaskGroups {
		for dimension := range jobspec.Value(failures[*group.Name]).DimensionExhausted {
			for _, port := range staticPorts(group) {
				// Nomad writes "network: reserved port collision http=8080".
				if strings.Contains(dimension, "port collision") && strings.HasSuffix(dimension, fmt.Sprint("=", port)) {
					ports = append(ports, port)
				}
			}
		}
	}
	return ports
}

func staticPorts(group *api.TaskGroup) (ports []int) {
	networks := slices.Clone(group.Networks)
	for _, task := range group.Tasks {
		networks = append(networks, jobspec.Value(task.Resources).Networks...)
	}
	for _, network := range networks {
		for _, port := range network.ReservedPorts {
			ports = append(ports, port.Value)
		}
	}
	return ports
}
