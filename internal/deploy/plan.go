package deploy

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/script"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// rolloutMarker is the job meta key that forces a new version. A change of job
// meta replaces every allocation, so later deploys carry the value forward.
// Users' clusters hold this key: never rename it.
const rolloutMarker = "nomad_deploy_rollout"

// plan is exactly what would be registered, and what Nomad says of it.
type plan struct {
	*Unit
	merge
	// live is nil for a new job.
	live     *api.Job
	response *api.JobPlanResponse
	// difference is where the job differs from live, or "".
	difference string
	// items is what the job reads of its variable.
	items       map[string]string
	hasNewItems bool
}

func (p *plan) unchanged() bool {
	return p.live != nil && p.difference == "" && diff.IsEmpty(p.response.Diff)
}

// liveIndex is what a register must find, and 0 for a new job.
func (p *plan) liveIndex() uint64 {
	if p.live == nil {
		return 0
	}
	return *p.live.JobModifyIndex
}

// draft returns a plan with the job that would be registered, and no word of Nomad's on it.
func (d *Deployer) draft(ctx context.Context, u *Unit, live *api.Job) (*plan, error) {
	p := &plan{Unit: u, merge: preserve(u, live), live: live}
	if live != nil && live.Meta[rolloutMarker] != "" {
		p.job.SetMeta(rolloutMarker, live.Meta[rolloutMarker])
	}
	return p, d.planValues(ctx, p)
}

// plan returns only a draft if a policy refuses the job.
func (d *Deployer) plan(ctx context.Context, u *Unit) (*plan, error) {
	live, err := d.live(ctx, u)
	if err != nil {
		return nil, err
	}
	p, err := d.draft(ctx, u, live)
	if err != nil {
		return nil, err
	}
	if p.findings = append(p.findings, script.Check(ctx, u.Scripts, p.job, u.Options.Weigh)...); p.findings.Refused() {
		return p, context.Cause(ctx)
	}
	if p.response, err = d.Cluster.Plan(ctx, u.Ref, p.job, u.Options.PolicyOverride); err != nil {
		return nil, explainRefusal(err, u)
	}
	if live != nil {
		p.difference = diff.First(p.job, live)
	}
	if p.response.JobModifyIndex != p.liveIndex() {
		// The job changed between the two requests.
		return d.plan(ctx, u)
	}
	p.checkResponse()
	return p, nil
}

// anew returns a copy of job that rolls out although nothing changed.
func anew(job *api.Job) *api.Job {
	return jobspec.Clone(job).SetMeta(rolloutMarker, time.Now().UTC().Format("20060102T150405Z-")+rand.Text()[:6])
}

// explainRefusal puts the server's validation errors at the job's file.
func explainRefusal(err error, u *Unit) error {
	switch {
	case !cluster.Is(err, cluster.Refused):
		return err
	case strings.Contains(err.Error(), "Invalid time zone"):
		return refusal{result.Errorf(result.CodeTimeZone,
			"the zone %q is valid, but the Nomad server does not know it: the server's tzdata is missing or old. Update tzdata on the servers, or use another name for the zone.",
			valueOf(u.Spec.Job.Periodic.TimeZone)).At(u.Spec.Place("Periodic.TimeZone"))}
	case strings.Contains(err.Error(), "job_max_count"):
		return refusef(result.CodeMaxCount, "%v Lower the count, or raise that setting on the servers.", err)
	}
	return refusef(result.CodeInvalidJob, "%v", err)
}

func (p *plan) checkResponse() {
	for line := range strings.Lines(p.response.Warnings) {
		if warning, ok := strings.CutPrefix(strings.TrimSpace(line), "* "); ok {
			p.findings = append(p.findings, result.Warnf(result.CodeNomadWarning, "Nomad warns: %s", warning).At(p.Known.Place))
		}
	}
	job := jobspec.Canonical(p.job)
	if launches(job) && p.response.NextPeriodicLaunch.IsZero() {
		p.findings = append(p.findings, result.Errorf(result.CodeSchedule, "Nomad finds no next launch for this schedule. Check its day, month and year.").At(p.Spec.Place("Periodic")))
	}
	for _, name := range p.unfit(job) {
		if p.awaitsVolume(job.LookupTaskGroup(name)) {
			continue
		}
		problem := verdict.Unplaceable(job, job.LookupTaskGroup(name), p.response.FailedTGAllocs[name])
		f := result.Warnf(result.CodeUnplaceable, "%s %s", problem.Summary, problem.Advice)
		if p.Options.PlacementTimeout == 0 {
			f.Level = result.Error
		}
		i := slices.IndexFunc(job.TaskGroups, func(g *api.TaskGroup) bool { return *g.Name == name })
		p.findings = append(p.findings, f.At(p.Spec.Place(jobspec.Path("").Item("TaskGroups", i))))
	}
}

// launches reports whether a canonical job starts children by its schedule.
func launches(job *api.Job) bool {
	return job.IsPeriodic() && *job.Periodic.Enabled && !job.IsParameterized()
}

// unfit returns the groups that the plan could not place. For a system job it
// is normal that constraints rule out some nodes, but not all of them.
func (p *plan) unfit(job *api.Job) []string {
	failed := slices.Sorted(maps.Keys(p.response.FailedTGAllocs))
	if !verdict.RunsEverywhere(job) {
		return failed
	}
	var placed uint64
	if p.response.Annotations != nil {
		for _, u := range p.response.Annotations.DesiredTGUpdates {
			placed += u.Place + u.Ignore + u.InPlaceUpdate + u.DestructiveUpdate + u.Canary
		}
	}
	if placed == 0 && len(failed) == 0 {
		for _, group := range job.TaskGroups {
			if *group.Count > 0 {
				failed = append(failed, *group.Name)
			}
		}
		return failed
	}
	return slices.DeleteFunc(failed, func(name string) bool { return placed > 0 && p.response.FailedTGAllocs[name].NodesExhausted == 0 })
}
