package artifact

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// maxIndexes is the largest count for which ${NOMAD_ALLOC_INDEX} is tried out.
const maxIndexes = 32

// Inspect fetches and judges every artifact of a job. With pin, it writes the
// checksum or commit that it saw into spec.Job.
func (f *Fetcher) Inspect(ctx context.Context, spec *jobspec.Spec, pin bool) ([]result.Artifact, result.Findings) {
	var tasks []*taskCheck
	var wg sync.WaitGroup
	for g, group := range spec.Job.TaskGroups {
		for t, task := range group.Tasks {
			if len(task.Artifacts) == 0 {
				continue
			}
			check := newTaskCheck(spec, group, task, jobspec.Path("").Item("TaskGroups", g).Item("Tasks", t))
			tasks = append(tasks, check)
			for _, b := range slices.Concat(check.allocations...) {
				if b.request != nil {
					wg.Go(func() { b.listing = f.list(ctx, *b.request) })
				}
			}
		}
	}
	wg.Wait()

	var artifacts []result.Artifact
	var findings result.Findings
	seen := map[result.Finding]bool{}
	for _, check := range tasks {
		for _, blocks := range check.allocations {
			judge(newTree(check.task.Name), blocks)
		}
		for i := range check.task.Artifacts {
			artifacts = append(artifacts, check.conclude(i, pin))
		}
		for _, b := range slices.Concat(check.allocations...) {
			for _, finding := range b.findings {
				if !seen[finding] {
					seen[finding] = true
					findings = append(findings, finding)
				}
			}
		}
	}
	return artifacts, findings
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
			names := newScope(spec.Job, group, task, index)
			b.prepare(task, names, newTree(task.Name))
			byIndex = byIndex || slices.Contains(names.unknown, "NOMAD_ALLOC_INDEX") || slices.Contains(names.unknown, "NOMAD_ALLOC_NAME")
			blocks = append(blocks, b)
		}
		return blocks
	}
	check := &taskCheck{task: task, allocations: [][]*block{blocksFor(-1)}}
	count := 1
	if group.Count != nil {
		count = max(1, *group.Count)
	}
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
