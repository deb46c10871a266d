package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Describe puts a plan in the reports' terms.
func (p *Plan) Describe(opts diff.Options) *result.Plan {
	job, described := p.Spec.Job, &result.Plan{}
	if p.Response.Diff != nil {
		opts.IsStored = p.Spec.File == ""
		described = WithDiffs(p.Live, job, opts, func(opts diff.Options) []string {
			return slices.Concat(secrets.DiffLines(p.Job.Values, p.Live, job), diff.Lines(job, p.Live, p.Response.Diff, opts))
		})
	}
	// For a periodic or parameterized job, Nomad's counts are those of a child.
	annotations := p.Response.Annotations
	if annotations == nil || jobspec.IsParent(job) {
		return described
	}
	for _, name := range slices.Sorted(maps.Keys(annotations.DesiredTGUpdates)) {
		described.Groups = append(described.Groups, p.describeGroup(name, annotations.DesiredTGUpdates[name]))
	}
	for _, a := range annotations.PreemptedAllocs {
		preempted := fmt.Sprintf("allocation %s of job %q, group %q", result.ShortID(a.ID), a.JobID, a.TaskGroup)
		described.Preemptions = append(described.Preemptions, preempted)
	}
	return described
}

func (p *Plan) describeGroup(name string, updates *api.DesiredUpdates) result.GroupPlan {
	job := p.Spec.Job
	group := result.GroupPlan{
		Name: name, Create: updates.Place, Canary: updates.Canary, Replace: updates.DestructiveUpdate + updates.Migrate,
		InPlace: updates.InPlaceUpdate, Stop: updates.Stop, Keep: updates.Ignore,
	}
	// Nomad counts only the first step of a rolling update, and "ignores" the rest.
	isRolling := updates.DestructiveUpdate+updates.Canary > 0 || !jobspec.RunsEverywhere(job)
	if jobspec.RunsForever(job) && isRolling {
		group.Replace += group.Keep
		group.Keep = 0
	}
	if nodes, isKnown := p.nodes[name]; isKnown {
		group = withoutRuledOut(group, nodes.suited)
	}
	failed := p.Response.FailedTGAllocs[name]
	if failed != nil && !jobspec.RunsEverywhere(job) && !p.awaitsVolume(job.LookupTaskGroup(name)) {
		group.Unplaceable = uint64(failed.CoalescedFailures + 1)
	}
	return group
}

// Foreseen returns what the verdict must know of the plan.
func (p *Plan) Foreseen() (foreseen verdict.Foreseen) {
	isSysbatch := jobspec.Value(p.Spec.Job.Type) == api.JobTypeSysbatch
	foreseen.LeavesOld = true
	for name, updates := range jobspec.Value(p.Response.Annotations).DesiredTGUpdates {
		if isSysbatch && updates.InPlaceUpdate > 0 {
			foreseen.InPlaceGroups = append(foreseen.InPlaceGroups, name)
		}
		if updates.DestructiveUpdate > 0 {
			foreseen.LeavesOld = false
		}
	}
	return foreseen
}

// WithDiffs writes the diff between two versions of a job for the log, and again for a comment. before may be nil.
func WithDiffs(before, after *api.Job, opts diff.Options, write func(diff.Options) []string) *result.Plan {
	hasSameNames := maps.EqualFunc(secrets.KeysOf(before), secrets.KeysOf(after), func(_, _ string) bool { return true })
	opts.MovesSecrets = !hasSameNames
	public := opts
	public.IsPublic = true
	return &result.Plan{Diff: write(opts), PublicDiff: write(public)}
}
