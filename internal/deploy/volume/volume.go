// Package volume is all about a manifest's volumes: which jobs claim one, whether
// one that exists fits, and how one is made ready.
package volume

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// The types of volume.
const (
	Host = "host"
	CSI  = "csi"
)

const (
	defaultMin, defaultMax = 1 << 30, 2 << 30
	defaultAccess          = "single-node-writer"
	defaultFilesystem      = "xfs"
	attachment             = "file-system"
)

// Spec is a volume as a manifest describes it. What is unset has its default.
type Spec struct {
	Name, Type, Plugin string
	Place              result.Place
	Owner, OwnerImage  string

	Min, Max               int64
	AccessMode, Filesystem string
	MountFlags             []string
	Topology, Parameters   map[string]string
	// Secrets has names, whose values come from the run's environment.
	Secrets    []string
	ExternalID string
}

// Access is the access mode that the volume is made for.
func (s *Spec) Access() string { return cmp.Or(s.AccessMode, defaultAccess) }

// Serves reports whether a group's volume block names this volume.
func (s *Spec) Serves(claim *api.VolumeRequest) bool {
	return claim.Source == s.Name || claim.PerAlloc && strings.HasPrefix(s.Name, claim.Source+"[")
}

// CheckClaim says why Nomad would never give the volume to a claim, or "".
func (s *Spec) CheckClaim(claim *api.VolumeRequest) string {
	switch kind := cmp.Or(claim.Type, Host); {
	case kind != s.Type:
		return fmt.Sprintf("is claimed with type = %q, but the manifest says %s", kind, s.Type)
	case claim.AccessMode != "" && claim.AccessMode != s.Access():
		return fmt.Sprintf("is claimed with access_mode = %q, but its access-mode is %s", claim.AccessMode, s.Access())
	case claim.AttachmentMode != "" && claim.AttachmentMode != attachment:
		return fmt.Sprintf("is claimed with attachment_mode = %q, but a manifest's volumes are %s", claim.AttachmentMode, attachment)
	}
	return ""
}

// capacity has no default for what exists already or takes no notice of it.
func (s *Spec) capacity() (least, most int64) {
	if s.Type == Host || s.ExternalID != "" {
		return s.Min, s.Max
	}
	least = cmp.Or(s.Min, min(defaultMin, cmp.Or(s.Max, defaultMin)))
	return least, cmp.Or(s.Max, max(defaultMax, least))
}

// CSIRequest is what creates or registers the volume.
func (s *Spec) CSIRequest(namespace string, secrets map[string]string) *api.CSIVolume {
	v := &api.CSIVolume{
		ID: s.Name, Name: s.Name, Namespace: namespace, PluginID: s.Plugin, ExternalID: s.ExternalID, Parameters: s.Parameters, Secrets: secrets,
		MountOptions:          &api.CSIMountOptions{FSType: cmp.Or(s.Filesystem, defaultFilesystem), MountFlags: s.MountFlags},
		RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: api.CSIVolumeAccessMode(s.Access()), AttachmentMode: attachment}},
	}
	// A plugin takes the name for the volume's identity, across namespaces.
	if namespace != api.DefaultNamespace {
		v.Name = namespace + "-" + s.Name
	}
	v.RequestedCapacityMin, v.RequestedCapacityMax = s.capacity()
	if len(s.Topology) > 0 {
		v.RequestedTopologies = &api.CSITopologyRequest{Required: []*api.CSITopology{{Segments: s.Topology}}}
	}
	return v
}

// HostRequest is what creates the volume, on a node that suits the jobs that claim it.
func (s *Spec) HostRequest(namespace string, jobs []*api.Job) *api.HostVolume {
	v := &api.HostVolume{Name: s.Name, Namespace: namespace, PluginID: s.Plugin, Parameters: s.Parameters}
	v.RequestedCapacityMinBytes, v.RequestedCapacityMaxBytes = s.capacity()
	// A claim that is read-only and names no mode asks for the second.
	for _, mode := range slices.Compact([]string{s.Access(), "single-node-reader-only"}) {
		v.RequestedCapabilities = append(v.RequestedCapabilities, &api.HostVolumeCapability{AccessMode: api.HostVolumeAccessMode(mode), AttachmentMode: attachment})
	}
	constrain := func(constraints ...*api.Constraint) {
		for _, c := range constraints {
			if !strings.HasPrefix(c.Operand, "distinct_") {
				v.Constraints = append(v.Constraints, &api.Constraint{LTarget: c.LTarget, Operand: cmp.Or(c.Operand, "="), RTarget: c.RTarget})
			}
		}
	}
	for _, job := range jobs {
		v.NodePool = cmp.Or(jobspec.Value(job.NodePool), api.NodePoolDefault)
		if datacenters := strings.Join(job.Datacenters, ","); datacenters != "" && !strings.Contains(datacenters, "*") {
			constrain(api.NewConstraint("${node.datacenter}", api.ConstraintSetContainsAny, datacenters))
		}
		constrain(job.Constraints...)
		for _, group := range job.TaskGroups {
			if len(s.Claims(group)) > 0 {
				constrain(group.Constraints...)
				for _, task := range group.Tasks {
					constrain(task.Constraints...)
				}
			}
		}
	}
	return v
}

// Claims returns the names of a group's volume blocks that name this volume.
func (s *Spec) Claims(group *api.TaskGroup) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(group.Volumes)), func(name string) bool { return !s.Serves(group.Volumes[name]) })
}

// ClaimedBy reports whether a job claims the volume, and refuses a claim that cannot be met.
func (s *Spec) ClaimedBy(job *jobspec.Spec) (isClaimed bool, findings result.Findings) {
	for i, group := range job.Job.TaskGroups {
		for _, name := range s.Claims(group) {
			isClaimed = true
			if problem := s.CheckClaim(group.Volumes[name]); problem != "" {
				at := job.Place(jobspec.Path("").Item("TaskGroups", i).Field("Volumes").Field(name))
				findings = append(findings, result.Errorf(result.CodeVolume, "the volume %q %s. Make the two agree.", s.Name, problem).At(at))
			}
		}
	}
	return isClaimed, findings
}

// HasPluginIn reports whether a job runs the volume's CSI plugin.
func (s *Spec) HasPluginIn(job *api.Job) bool {
	for _, task := range jobspec.Tasks(job) {
		if task.CSIPluginConfig != nil && task.CSIPluginConfig.ID == s.Plugin {
			return true
		}
	}
	return false
}
