package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/preflight/image"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// A tag may have moved since a job began to run it, so the registry cannot say what runs. The receipt does.
// Where nothing runs it is the other way round: the next task to start pulls what the registry has.

// digestsToRecord returns what each tag of the planned job stands for, as far as that is known. ofLive is the live version's receipt, or nil.
func (o *rollout) digestsToRecord(ofLive *receipt.Receipt) map[string]string {
	p, digests := o.plan, map[string]string{}
	for _, use := range o.images {
		tag := use.Result()
		if tag.Pinned || isDigest(tag.Name) {
			continue
		}
		ofTarget := jobspec.Value(p.Job.WayBack).Receipt.Images[tag.Name]
		digest := tag.Digest
		switch {
		case !p.Pulls(use):
			digest = cmp.Or(jobspec.Value(ofLive).Images[tag.Name], ofTarget)
			ranNothing := p.Live != nil && (jobspec.HasEnded(p.Live) || isIdle(p.Live, tag.Name))
			if ranNothing && (digest == "" || use.IsPulledAnew()) {
				digest = tag.Digest
			}
		case ofTarget != "" && ofTarget != digest:
			// The tag has moved, and a node may or may not still have the old image.
			digest = ""
		}
		if digest != "" {
			digests[tag.Name] = digest
		}
	}
	return digests
}

func isDigest(image string) bool { return strings.Contains(image, "@") }

// isIdle reports whether a job keeps no task running on an image: it only launches children, or each group with the image has a count of 0.
func isIdle(job *api.Job, name string) bool {
	return jobspec.IsParent(job) || !slices.ContainsFunc(job.TaskGroups, func(group *api.TaskGroup) bool {
		return jobspec.Value(group.Count) > 0 && slices.ContainsFunc(group.Tasks, func(task *api.Task) bool { return task.Config["image"] == name })
	})
}

// tagState is what is known of a tag in one version of a job.
type tagState struct {
	// recorded is the digest in the version's receipt, and inRegistry the one that this run was told. Either may be empty.
	recorded, inRegistry           string
	isIdle, isParent, isPulledAnew bool
}

// digest is what the job's tasks run or will pull, or "" if that is not known.
func (t tagState) digest() string {
	switch {
	case !t.isIdle:
		return t.recorded
	case t.isPulledAnew:
		return t.inRegistry
	case t.isParent && t.recorded != "" && t.inRegistry != "" && t.recorded != t.inRegistry:
		// The tag has moved, and a child's node may or may not still have the old image.
		return ""
	}
	return cmp.Or(t.inRegistry, t.recorded)
}

// noteImages puts the images of a version into the result.
func (r *jobRun) noteImages(ctx context.Context, version *api.Job) {
	r.result.RunningImages = []result.Image{}
	digests := map[string]string{}
	for _, group := range version.TaskGroups {
		for _, task := range group.Tasks {
			name, _ := task.Config["image"].(string)
			if name == "" {
				continue
			}
			if _, isSeen := digests[name]; !isSeen && !isDigest(name) {
				digests[name] = r.digestOfTag(ctx, version, name)
			}
			r.result.RunningImages = append(r.result.RunningImages, result.Image{Group: *group.Name, Task: task.Name, Name: name, Digest: digests[name]})
		}
	}
}

// digestOfTag returns "" if it is not known which bytes a version runs under the name.
func (r *jobRun) digestOfTag(ctx context.Context, version *api.Job, name string) string {
	found, err := r.planner().ReceiptOf(ctx, r.job.Ref, version)
	tag := tagState{recorded: jobspec.Value(found).Images[name], isIdle: isIdle(version, name), isParent: jobspec.IsParent(version)}
	for _, asked := range r.result.Images {
		if asked.Name == name {
			tag.inRegistry = cmp.Or(tag.inRegistry, asked.Digest)
		}
	}
	tag.isPulledAnew = tag.isIdle && slices.ContainsFunc(image.UsesIn(version), func(use image.Use) bool { return use.Written == name && use.IsPulledAnew() })
	digest := tag.digest()
	switch {
	case digest != "":
	case err != nil:
		r.note("The digest of %s is not known. %v", name, err)
	case tag.recorded != "" || tag.inRegistry != "":
		// Where no registry has ever answered, as with images: skip, a bare tag is no news.
		r.note("It is not known which bytes the job runs as %s, so the images output has that tag, which may move. To get a digest, deploy with pin-images.", name)
	}
	return digest
}
