package artifact

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/job/taskenv"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// maxIndexes is the largest count for which ${NOMAD_ALLOC_INDEX} is tried out.
const maxIndexes = 32

// Inspect fetches and judges every artifact of a job. With pin, the Spec that it
// returns has the checksums or commits that it saw.
func (f *Fetcher) Inspect(ctx context.Context, spec *jobspec.Spec, pin bool) (*jobspec.Spec, []result.Artifact, result.Findings) {
	var artifacts []result.Artifact
	var findings result.Findings
	pinned := spec.Edit(jobspec.DropSource, func(job *api.Job) {
		artifacts, findings = f.inspect(ctx, spec, job, pin)
	})
	return pinned, artifacts, findings
}

// inspect writes the pins into job, which is a copy of the spec's.
func (f *Fetcher) inspect(ctx context.Context, spec *jobspec.Spec, job *api.Job, pin bool) ([]result.Artifact, result.Findings) {
	var tasks []*taskCheck
	var toFetch []*block
	for g, group := range job.TaskGroups {
		for t, task := range group.Tasks {
			if len(task.Artifacts) == 0 {
				continue
			}
			check := newTaskCheck(spec, group, task, jobspec.Path("").Item("TaskGroups", g).Item("Tasks", t))
			tasks = append(tasks, check)
			for _, b := range slices.Concat(check.allocations...) {
				if b.request != nil {
					toFetch = append(toFetch, b)
				}
			}
		}
	}
	// The Fetcher bounds the downloads of all jobs together.
	parallel.Each(len(toFetch), len(toFetch), func(i int) { toFetch[i].listing = f.list(ctx, *toFetch[i].request) })

	var artifacts []result.Artifact
	var findings result.Findings

	for _, check := range tasks {
		for _, blocks := range check.allocations {
			judge(newTree(check.task.Name), blocks)
		}
		for i := range check.task.Artifacts {
			artifacts = append(artifacts, check.conclude(i, pin))
		}
		for _, b := range slices.Concat(check.allocations...) {
			findings = append(findings, b.findings...)
		}
	}
	return artifacts, findings.Distinct()
}

// taskCheck holds a task's blocks, once for each allocation in which they differ.
type taskCheck struct {
	task        *api.Task
	allocations [][]*block
}

func newTaskCheck(spec *jobspec.Spec, group *api.TaskGroup, task *api.Task, at jobspec.Path) *taskCheck {
	var byIndex bool
	blocksFor := func(index int) (blocks []*block) {
		for i, artifact := range task.Artifacts {
			b := &block{spec: *artifact, place: spec.Place(at.Item("Artifacts", i))}
			b.spec.Canonicalize()
			b.label = fmt.Sprintf("artifact %s of task %q", *b.spec.GetterSource, task.Name)
			names := taskenv.New(spec.Job, group, task, index)
			b.prepare(task, names, newTree(task.Name))
			byIndex = byIndex || slices.Contains(names.Unknown, "NOMAD_ALLOC_INDEX") || slices.Contains(names.Unknown, "NOMAD_ALLOC_NAME")
			blocks = append(blocks, b)
		}
		return blocks
	}
	check := &taskCheck{task: task, allocations: [][]*block{blocksFor(-1)}}
	count := max(1, jobspec.Value(group.Count))
	if byIndex && count <= maxIndexes {
		check.allocations = nil
		for index := range count {
			check.allocations = append(check.allocations, blocksFor(index))
		}
	}
	return check
}

// judge checks the fetched blocks of one allocation, alone and together.
func judge(t *tree, blocks []*block) {
	blocks = slices.DeleteFunc(slices.Clone(blocks), func(b *block) bool { return b.listing == nil })
	for _, b := range blocks {
		b.deliver()
		for _, file := range b.files {
			t.add(file.path, file.entry)
		}
	}
	// A real link must not be hidden by another artifact's file of the same name.
	for _, b := range blocks {
		for _, file := range b.files {
			if file.Kind == kindSymlink && b.listing.Shape == shapeCheckout {
				t.add(file.path, file.entry)
			}
		}
	}
	for _, b := range blocks {
		b.checkLinks(t)
		for _, other := range blocks {
			if other != b && len(b.files) > 0 {
				b.checkOverlap(other)
			}
		}
	}
}

// conclude describes the task's i-th artifact, and pins it if asked to.
func (c *taskCheck) conclude(i int, pin bool) result.Artifact {
	b := c.allocations[0][i]
	artifact := result.Artifact{Task: c.task.Name, Source: *b.spec.GetterSource}
	if b.listing != nil {
		artifact.Digest, artifact.Bytes = b.listing.Digest, b.listing.Bytes
	}
	if !pin || b.listing == nil || b.listing.Failure != nil {
		return artifact
	}
	differs := slices.ContainsFunc(c.allocations, func(blocks []*block) bool { return blocks[i].listing != b.listing })
	if artifact.Digest == "" || differs {
		b.warnf(result.CodeArtifactUnverified, "it cannot be pinned, since it is not one file or one git commit, so clients may get other bytes")
		return artifact
	}
	artifact.Pinned = true
	options := map[string]string{}
	maps.Copy(options, b.spec.GetterOptions)
	query := b.source.url.Query()
	if commit, ok := strings.CutPrefix(artifact.Digest, "commit:"); ok {
		options["ref"] = commit
		// A shallow clone can start only from a branch or a tag.
		if query.Has("depth") {
			options["depth"] = "0"
		}
	} else if fixed := query.Get("checksum"); !strings.HasPrefix(fixed, "sha512:") {
		options["checksum"] = artifact.Digest
	}
	c.task.Artifacts[i].GetterOptions = options
	return artifact
}
