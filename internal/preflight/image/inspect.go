package image

import (
	"context"
	"slices"

	"github.com/distribution/reference"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
)

// Inspect asks about a job's images, as far as its options say.
func (r *Registries) Inspect(ctx context.Context, spec *jobspec.Spec, opts config.Options) []Use {
	// A copy has been through JSON, and so has one shape for its blocks whatever it was read from.
	uses := usesOf(spec.Edit(jobspec.KeepSource, func(*api.Job) {}))
	parallel.Each(len(uses), len(uses), func(i int) {
		use := &uses[i]
		use.wantsPin = use.matchesPin(opts)
		switch {
		case use.invalid != nil, opts.ImageScrutiny() == config.Skip && !use.wantsPin:
		case use.name == nil:
			use.answer = &answer{doubt: "only a node knows its whole name"}
		default:
			use.answer = r.ask(ctx, question{use.name.String(), use.login})
		}
		if use.wantsPin && use.answer != nil && use.answer.digest != "" {
			use.Pinned = use.pinnedName()
		}
	})
	return uses
}

func (u Use) matchesPin(opts config.Options) bool {
	return u.tag() != "" && opts.PinsImage(u.name.Name(), reference.FamiliarName(u.name))
}

// pinnedName leaves the tag out. Given both, the docker driver of an older Nomad pulls the tag, and then misses the digest.
func (u Use) pinnedName() string {
	repository := u.name.Name()
	if u.driver == docker {
		repository = reference.FamiliarName(u.name)
	}
	return repository + "@" + u.answer.digest
}

// Pin returns the job with the digests of its pinned images.
func Pin(spec *jobspec.Spec, uses []Use) *jobspec.Spec {
	if !slices.ContainsFunc(uses, func(u Use) bool { return u.Pinned != "" }) {
		return spec
	}
	return spec.Edit(jobspec.DropSource, func(job *api.Job) {
		for _, use := range uses {
			job.TaskGroups[use.group].Tasks[use.task].Config["image"] = use.Registered()
		}
	})
}
