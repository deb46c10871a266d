package command

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/override"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/volume"
)

// addVolumes adds each of the manifest's volumes to the namespaces of the jobs
// that claim it, or else to the run's.
func (l *loader) addVolumes() {
	for _, spec := range l.release.Volumes {
		claimants := slices.DeleteFunc(slices.Clone(l.units), func(u *deploy.Unit) bool { return !l.claims(u, spec) })
		if len(claimants) == 0 && l.cfg.JobID == "" {
			l.volume(spec, l.defaultRef(spec.Name))
		}
		for _, u := range claimants {
			ref := u.Ref
			ref.ID = spec.Name
			v := l.volume(spec, ref)
			v.Claimants, u.Volumes = append(v.Claimants, u), append(u.Volumes, v)
			if v.Provider != nil && !dependsOn(v.Provider, u) && !slices.Contains(u.Needs, v.Provider) {
				u.Needs = append(u.Needs, v.Provider)
			}
			if spec.Owner == "" {
				continue
			}
			u.Spec.Submission = nil
			if err := override.Owner(u.Spec.Job, spec); err != nil {
				l.refuse(result.CodeManifest, spec.Place, "%v.", err)
			}
		}
		if len(claimants) > 0 && l.cfg.IDSuffix != "" {
			l.findings = append(l.findings, result.Warnf(result.CodeVolume, "the copy shares the volume %q with the original. To keep them apart, deploy copies to a namespace of their own.", spec.Name).At(spec.Place))
		}
	}
}

// claims reports whether a job claims a volume, and refuses a claim that cannot be met.
func (l *loader) claims(u *deploy.Unit, spec *volume.Spec) (claims bool) {
	for i, group := range u.Spec.Job.TaskGroups {
		for _, name := range spec.Claims(group) {
			claims = true
			if problem := spec.CheckClaim(group.Volumes[name]); problem != "" {
				l.refuse(result.CodeVolume, u.Spec.Place(jobspec.Path("").Item("TaskGroups", i).Field("Volumes").Field(name)), "the volume %q %s. Make the two agree.", spec.Name, problem)
			}
		}
	}
	return claims
}

// volume returns the run's volume at ref, and adds it if need be.
func (l *loader) volume(spec *volume.Spec, ref cluster.Ref) *deploy.Volume {
	if i := slices.IndexFunc(l.volumes, func(v *deploy.Volume) bool { return v.Ref == ref }); i >= 0 {
		return l.volumes[i]
	}
	v := &deploy.Volume{Spec: spec, Ref: ref, Secrets: map[string]string{}, Options: l.cfg.Options}
	for _, name := range spec.Secrets {
		v.Secrets[name], _ = l.secret(name, spec.Place)
	}
	for _, u := range l.units {
		for _, group := range u.Spec.Job.TaskGroups {
			if slices.ContainsFunc(group.Tasks, func(t *api.Task) bool { return t.CSIPluginConfig != nil && t.CSIPluginConfig.ID == spec.Plugin }) {
				v.Provider = u
			}
		}
	}
	l.volumes = append(l.volumes, v)
	return v
}

func dependsOn(u, other *deploy.Unit) bool {
	reached := []*deploy.Unit{u}
	for i := 0; i < len(reached); i++ {
		for _, need := range reached[i].Needs {
			if !slices.Contains(reached, need) {
				reached = append(reached, need)
			}
		}
	}
	return slices.Contains(reached, other)
}
