package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Changes says how a deploy changes its job, for the history. The stored job does not tell config from secrets, so that is worked out here.
// ofLive is the live version's receipt, or nil.
func (p *Plan) Changes(ofLive *receipt.Receipt) (changes []result.Change) {
	switch {
	case p.Unchanged, p.Job.WayBack != nil:
		return nil
	case p.Live == nil:
		return []result.Change{result.ChangeNew}
	}
	job, live := secrets.WithoutTemplate(jobspec.Canonical(p.Spec.Job)), secrets.WithoutTemplate(p.Live)
	hasImage, hasSize := alignImagesAndSizes(job, live)
	hasConfig, hasSecret := p.changedValues(ofLive)
	has := map[result.Change]bool{
		result.ChangeImage: hasImage, result.ChangeCode: !diff.IsRelease(job, live, nil),
		result.ChangeConfig: hasConfig, result.ChangeSecret: hasSecret, result.ChangeSize: hasSize,
	}
	kinds := []result.Change{result.ChangeImage, result.ChangeCode, result.ChangeConfig, result.ChangeSecret, result.ChangeSize}
	return slices.DeleteFunc(kinds, func(kind result.Change) bool { return !has[kind] })
}

// changedValues reports whether any config, and any secret, is added, changed or removed.
// Only the live version's own receipt tells what a removed value was. Without that, it counts as config.
func (p *Plan) changedValues(ofLive *receipt.Receipt) (hasConfig, hasSecret bool) {
	liveKeys, keys := secrets.KeysOf(p.Live), secrets.KeysOf(p.Spec.Job)
	for _, value := range p.Job.Values {
		isChanged := liveKeys[value.Name] != p.Values.Keys[value.Name]
		hasConfig, hasSecret = hasConfig || isChanged && !value.Secret, hasSecret || isChanged && value.Secret
	}
	for name, key := range liveKeys {
		if isRemoved := keys[name] == ""; isRemoved {
			_, wasConfig := jobspec.Value(ofLive).Config[key]
			wasSecret := ofLive.WasWrittenFor(p.Live) && !wasConfig
			hasConfig, hasSecret = hasConfig || !wasSecret, hasSecret || wasSecret
		}
	}
	return hasConfig, hasSecret
}

// alignImagesAndSizes gives job the live images, CPU and memory, so that any difference that is left is code. It reports which had differed.
func alignImagesAndSizes(job, live *api.Job) (hasImage, hasSize bool) {
	job.Stop = live.Stop
	eachCommonGroup(job, live, func(group, was *api.TaskGroup) {
		hasSize = hasSize || *group.Count != *was.Count
		if *live.Stop && group.Scaling != nil && was.Scaling != nil {
			group.Scaling.Enabled = was.Scaling.Enabled
		}
		for _, task := range group.Tasks {
			old := jobspec.Task(was, task.Name)
			if old == nil {
				continue
			}
			if now, then := task.Resources, old.Resources; now != nil && then != nil {
				hasSize = hasSize || differentResource(now, then) != ""
				now.CPU, now.Cores, now.MemoryMB, now.MemoryMaxMB = then.CPU, then.Cores, then.MemoryMB, then.MemoryMaxMB
			}
			if image, hadImage := old.Config["image"].(string); hadImage && task.Config["image"] != nil && task.Config["image"] != image {
				hasImage, task.Config["image"] = true, image
			}
		}
	})
	return hasImage, hasSize
}

func eachCommonGroup(job, other *api.Job, visit func(group, ofOther *api.TaskGroup)) {
	for _, group := range job.TaskGroups {
		if ofOther := other.LookupTaskGroup(*group.Name); ofOther != nil {
			visit(group, ofOther)
		}
	}
}

// KeptValue names the first value that is preserved against the file, as in "512 MB of memory; its file says 256". It is empty if there is none.
func (p *Plan) KeptValue() string {
	if !p.Preserved.OverridesFile {
		return ""
	}
	var kept []string
	eachCommonGroup(jobspec.Canonical(p.Spec.Job), jobspec.Canonical(p.unmerged.Job), func(group, inFile *api.TaskGroup) {
		for _, task := range group.Tasks {
			kept = append(kept, differentResource(task.Resources, jobspec.Task(inFile, task.Name).Resources))
		}
		if *group.Count != *inFile.Count {
			kept = append(kept, fmt.Sprintf("a count of %d; its file says %d", *group.Count, *inFile.Count))
		}
	})
	return cmp.Or(append(kept, "resources that its file does not have")...)
}

// differentResource describes the first number in which a task's resources differ from those of its file, or returns "".
func differentResource(task, inFile *api.Resources) string {
	a, b := jobspec.Value(task), jobspec.Value(inFile)
	for _, resource := range []struct {
		unit         string
		task, inFile *int
	}{{"MB of memory", a.MemoryMB, b.MemoryMB}, {"MB of memory_max", a.MemoryMaxMB, b.MemoryMaxMB}, {"cores", a.Cores, b.Cores}, {"MHz of CPU", a.CPU, b.CPU}} {
		if has, said := jobspec.Value(resource.task), jobspec.Value(resource.inFile); has != said {
			return fmt.Sprintf("%d %s; its file says %d", has, resource.unit, said)
		}
	}
	return ""
}
