package plan

import (
	"fmt"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// CollidingPorts returns the static ports for whose sake Nomad's plan cannot place a group.
func (p *Plan) CollidingPorts() (ports []int) {
	failures := p.Response.FailedTGAllocs
	for _, group := range p.Spec.Job.TaskGroups {
		for dimension := range jobspec.Value(failures[*group.Name]).DimensionExhausted {
			for _, port := range jobspec.StaticPorts(group) {
				// Nomad writes "network: reserved port collision http=8080".
				if strings.Contains(dimension, "port collision") && strings.HasSuffix(dimension, fmt.Sprint("=", port)) {
					ports = append(ports, port)
				}
			}
		}
	}
	return ports
}
