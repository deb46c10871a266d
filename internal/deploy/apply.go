package deploy

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/verdict"
)

// errStale means that the live job is no longer the one that was planned against.
var errStale = errors.New("the job keeps being changed by someone else. Deploy again when that has stopped.")

// apply takes a planned job to its result, and keeps p up to date.
func (d *Deployer) apply(ctx context.Context, p *plan) result.Job {
	start := time.Now()
	w := d.newWatch(p.Unit)
	bounded, cancel := d.bounded(ctx)
	defer cancel()

	err := context.Cause(bounded)
	if err == nil {
		err = w.submit(bounded, p)
	}
	for attempt := 1; errors.Is(err, errStale) && attempt < 4; attempt++ {
		d.say(p.Unit, "the live job has changed; planning again")
		var fresh *plan
		if fresh, err = d.replan(bounded, p.Unit); err == nil {
			*p = *fresh
			err = w.submit(bounded, p)
		}
	}
	switch {
	case err != nil:
		abort(&w.job, err, w.job.Changed)
	case w.job.Status == "":
		w.conclude(ctx)
	}
	w.job.Elapsed = time.Since(start)
	return w.job
}

func (d *Deployer) replan(ctx context.Context, u *Unit) (*plan, error) {
	p, err := d.plan(ctx, u)
	if err != nil {
		return nil, err
	}
	if p.findings.Refused() {
		return nil, refusal{p.findings.Only(result.Error)[0]}
	}
	for _, warning := range p.findings {
		d.Observer.Warn(warning)
	}
	return p, nil
}

// submit leaves w aimed at the version to wait for. It sets the job's status
// if there is nothing to wait for.
func (w *watch) submit(ctx context.Context, p *plan) error {
	w.keptMemory = p.keptMemory
	retry := p.Options.Force && p.live != nil
	if !p.unchanged() || retry {
		if err := w.register(ctx, p, retry); err != nil {
			return err
		}
	}
	// Nomad may find no change where we were in doubt.
	if !w.job.Changed {
		failing, err := w.isFailing(ctx, p.live)
		if err != nil {
			return err
		}
		if failing {
			w.say(w.unit, "unchanged, but version %d is failing; trying it again", *p.live.Version)
			if err := w.register(ctx, p, true); err != nil {
				return err
			}
		} else {
			w.say(w.unit, "unchanged at version %d", *p.live.Version)
		}
	}
	if w.job.Changed && !p.unchanged() {
		w.job.Plan = w.describe(p)
	}
	version := *w.job.Version
	switch job := jobspec.Canonical(p.job); {
	case launches(job):
		w.job.NextLaunch = new(p.response.NextPeriodicLaunch.UTC())
		if len(w.job.Launches) > 0 {
			w.job.NextLaunch = new(p.response.NextPeriodicLaunch.In(w.job.Launches[0].Location()))
		}
		w.end(result.Scheduled, "", "Version %d is registered.", version)
	case job.IsParameterized():
		w.end(result.Registered, "", "Version %d waits for a dispatch.", version)
	case isParent(job):
		w.end(result.Registered, "", "Version %d has its schedule disabled.", version)
	case !p.Options.Wait:
		w.end(result.Registered, "", "Version %d was not waited for.", version)
	}
	return nil
}

// isFailing aims w at a live job that needs no register, and reports whether
// that should be tried again.
func (w *watch) isFailing(ctx context.Context, live *api.Job) (bool, error) {
	w.aim(live, true, verdict.Memory{})
	if isParent(live) {
		now, err := w.Cluster.Job(ctx, w.unit.Ref)
		if err == nil && (now == nil || *now.JobModifyIndex != *live.JobModifyIndex) {
			err = errStale
		}
		return false, err
	}
	if err := w.look(ctx); err != nil {
		return false, err
	}
	if w.snapshot.Job == nil || *w.snapshot.Job.JobModifyIndex != *live.JobModifyIndex {
		return false, errStale
	}
	if v := w.verdict; !v.Status.OK() && (v.Status != "" && v.Reason != result.CodeUnplaceable || v.Failing) {
		return true, nil
	}
	if w.verdict.Status == "" {
		// What is under way is judged by what it does from now on.
		w.aim(live, true, verdict.Baseline(w.snapshot.Allocs))
	}
	return false, nil
}

// register makes at most one new version. With again it marks the job, so that
// it rolls out although nothing changed.
func (w *watch) register(ctx context.Context, p *plan, again bool) error {
	job := p.job
	if again {
		job = anew(job)
	}
	opts := &api.RegisterOptions{
		EnforceIndex: true, ModifyIndex: p.liveIndex(), PolicyOverride: p.Options.PolicyOverride,
		PreserveResources: p.Options.PreserveResources && !p.adds, Submission: p.Spec.Submission,
	}
	if err := w.storeValues(ctx, p.Ref, p.items); err != nil {
		return err
	}
	if err := w.newVersion(ctx, p.live, job, func() (*api.JobRegisterResponse, error) {
		resp, err := w.Cluster.Register(ctx, p.Ref, job, opts)
		return resp, explainRefusal(err, p.Unit)
	}); err != nil {
		return err
	}
	// Until now no version used the values, so another run may have removed them.
	return w.storeValues(ctx, p.Ref, p.items)
}

// newVersion calls write, which must turn the job from live into want only if
// it is still live, and aims w at the outcome. After a lost reply it looks
// whether the write landed, before it writes again.
func (w *watch) newVersion(ctx context.Context, live, want *api.Job, write func() (*api.JobRegisterResponse, error)) error {
	var before verdict.Snapshot
	var liveIndex uint64
	if live != nil {
		var err error
		if before, _, err = w.Cluster.Snapshot(ctx, w.unit.Ref); err != nil {
			return err
		}
		liveIndex = *live.JobModifyIndex
	}
	inDoubt := false
	for attempt := 1; ; attempt++ {
		resp, err := write()
		_, _, interrupted := Interruption(err)
		if inDoubt = inDoubt || cluster.Is(err, cluster.Unanswered); interrupted || cluster.Is(err, cluster.Denied, cluster.Lost) && !inDoubt {
			w.job.Changed = w.job.Changed || inDoubt || interrupted && w.Cluster.Wrote()
			return err
		}
		if cluster.Is(err, cluster.Conflict) && !inDoubt {
			return errStale
		}
		// A proxy's own 500 looks like Nomad's refusal, so that is checked too.
		ours, findErr := w.findVersion(ctx, liveIndex, want, resp)
		switch {
		case findErr != nil && (err == nil || inDoubt):
			w.job.Changed = true
			return findErr
		case ours != nil:
			w.aim(ours, false, verdict.Baseline(before.Allocs))
			w.job.Changed, w.job.EvalID = true, valueOf(resp).EvalID
			w.announce(resp == nil)
			return nil
		case err == nil && live != nil:
			return nil
		case err == nil, cluster.Is(err, cluster.Conflict):
			return errStale
		case !cluster.Is(err, cluster.Unanswered) || attempt == 5:
			w.job.Changed = w.job.Changed || inDoubt
			return err
		}
		w.say(w.unit, "the request got no answer, and has not landed; sending it again")
		if err := cluster.Pause(ctx, time.Duration(attempt)*500*time.Millisecond); err != nil {
			return err
		}
	}
}

func (w *watch) announce(replyLost bool) {
	switch {
	case replyLost:
		w.say(w.unit, "registered version %d, though the reply was lost", *w.job.Version)
	case w.job.EvalID != "":
		w.say(w.unit, "registered version %d, evaluation %s", *w.job.Version, result.ShortID(w.job.EvalID))
	default:
		w.say(w.unit, "registered version %d", *w.job.Version)
	}
}

// findVersion returns the version that our write made, or nil if it made none.
// The reply names no version, and for a write that changed nothing some servers
// put a wrong index in it. resp is nil if the reply was lost.
func (w *watch) findVersion(ctx context.Context, after uint64, want *api.Job, resp *api.JobRegisterResponse) (*api.Job, error) {
	versions, err := w.Cluster.Versions(ctx, w.unit.Ref)
	for _, version := range versions {
		index := *version.JobModifyIndex
		if index > after && (resp != nil && index == resp.JobModifyIndex || resp == nil && w.isSame(ctx, want, version)) {
			return version, nil
		}
	}
	return nil, err
}

// isSame reports whether a stored version is want.
func (w *watch) isSame(ctx context.Context, want, stored *api.Job) bool {
	if diff.First(want, stored) != "" {
		return false
	}
	// The comparison leaves some fields to the plan, which can speak only of the live version.
	resp, err := w.Cluster.Plan(ctx, w.unit.Ref, want, w.unit.Options.PolicyOverride)
	return err != nil || resp.JobModifyIndex != *stored.JobModifyIndex || diff.IsEmpty(resp.Diff)
}
