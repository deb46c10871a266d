package load

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/volume"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// addVolumes adds each of the manifest's volumes to the namespaces of the jobs
// that claim it, or else to the run's.
func (l *loader) addVolumes() {
	for _, spec := range l.manifest.Volumes {
		isClaimed := false
		for _, j := range l.jobs {
			claims, findings := spec.ClaimedBy(j.Spec)
			l.report(findings...)
			if claims {
				isClaimed = true
				l.addClaimant(spec, j)
			}
		}
		if !isClaimed && l.Config.JobID == "" {
			l.volumeAt(l.runRef(spec.Name), spec)
		}
		if isClaimed && l.Config.IDSuffix != "" {
			l.report(result.Warnf(result.CodeVolume,
				"the copy shares the volume %q with the original. To keep them apart, deploy copies to a namespace of their own.",
				spec.Name).At(spec.Place))
		}
	}
}

func (l *loader) addClaimant(spec *volume.Spec, j *job) {
	v := l.volumeAt(jobspec.Ref{ID: spec.Name, Namespace: j.Ref.Namespace, Region: j.Ref.Region}, spec)
	v.Claimants = append(v.Claimants, j.Ref)
	// A claimant waits for the job that runs the plugin, unless that would make a cycle.
	if v.PluginJob != nil && !dependsOn(jobsByRef(l.jobs), *v.PluginJob, j.Ref) {
		j.addNeed(*v.PluginJob)
	}
	if spec.Owner == "" {
		return
	}
	j.Spec = j.Spec.Edit(jobspec.DropSource, func(job *api.Job) {
		if err := spec.AddOwnerTask(job); err != nil {
			l.refuse(result.CodeManifest, spec.Place, "%v.", err)
		}
	})
}

// volumeAt returns the run's volume at ref, and adds it if need be.
func (l *loader) volumeAt(ref jobspec.Ref, spec *volume.Spec) *volume.Volume {
	for _, v := range l.volumes {
		if v.Ref == ref {
			return v
		}
	}
	v := &volume.Volume{Spec: spec, Ref: ref, SecretValues: map[string]string{}, Options: l.Config.Options}
	for _, name := range spec.Secrets {
		v.SecretValues[name] = l.secret(name, spec.Place).Text
	}
	for _, j := range l.jobs {
		if spec.HasPluginIn(j.Spec.Job) {
			v.PluginJob = new(j.Ref)
		}
	}
	l.volumes = append(l.volumes, v)
	return v
}

// dependsOn reports whether one job is the other, or needs it, however indirectly.
func dependsOn(jobs map[jobspec.Ref]*job, one, other jobspec.Ref) bool {
	reached := []jobspec.Ref{one}
	for i := 0; i < len(reached); i++ {
		for _, need := range jobs[reached[i]].Needs {
			if !slices.Contains(reached, need) {
				reached = append(reached, need)
			}
		}
	}
	return slices.Contains(reached, other)
}
