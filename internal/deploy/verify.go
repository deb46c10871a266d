package deploy

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verify"
	"github.com/nomaddeploy/nomad-deploy/internal/health/watch"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// gate is a job's probes and queries, in a run that makes them.
type gate struct {
	run *jobRun
	// passed is the outcome at which the checks have last passed.
	passed watch.Outcome
	// report is that of the checks which have ended the run, or nil.
	report *verify.Report
}

// newGate returns nil for a job with no checks.
func newGate(r *jobRun) *gate {
	if len(r.job.Options.Verify.Checks) == 0 {
		return nil
	}
	return &gate{run: r}
}

// hasEndedRun reports whether the checks have failed, or were inconclusive. g may be nil.
func (g *gate) hasEndedRun() bool { return g != nil && g.report != nil }

// rehearseChecks asks Prometheus about a job's queries, before any write.
func rehearseChecks(ctx context.Context, verifier *verify.Verifier, job release.Job) (findings result.Findings) {
	for _, finding := range verifier.Rehearse(ctx, job.Options.Verify) {
		findings = append(findings, finding.At(job.Place()))
	}
	return job.Options.Weigh(findings)
}

// pass makes the checks that a good outcome calls for, and returns the outcome after them. That is
// open again if an allocation has crashed or been replaced meanwhile, and the checks then start anew.
func (g *gate) pass(ctx context.Context, outcome watch.Outcome) (watch.Outcome, error) {
	r := g.run
	rules, stage := r.job.Options.Verify, result.OnRollout
	if isSameState(outcome, g.passed) {
		// Nomad takes a moment to act on a promotion.
		return outcome, nil
	}
	if outcome.Status == result.AwaitingPromotion {
		rules, stage = rules.OfCanaries(groupsWithCanaries(outcome)), result.OnCanaries
	}
	if len(rules.Checks) == 0 {
		r.log("no check names the canaries' endpoints or allocations, so the checks wait for the whole rollout")
		g.passed = outcome
		return outcome, nil
	}
	subject, err := g.subjectOf(ctx, outcome, rules, stage)
	if err != nil {
		return outcome, err
	}
	session := r.deployer.Verifier.Begin(rules, subject)
	r.log("verifying the %s", stage)
	if stage == result.OnRollout {
		if err := g.withholdStable(ctx, outcome); err != nil {
			return outcome, err
		}
	}

	now, err := g.follow(ctx, session, outcome)
	report := session.Report(stage, r.job.Options.LogLines, r.job.Options.WhyNoOutput())
	r.result.Verifications = slices.DeleteFunc(r.result.Verifications, func(v result.Verification) bool { return v.Stage == stage })
	r.result.Verifications = append(r.result.Verifications, report.Checks...)
	isUndisturbed := isSameState(now, outcome)
	switch {
	case err != nil && !errors.Is(err, result.ErrTimeout):
		now.Message = "the checks were being made"
		return now, err
	case now.IsFinal() && !now.Status.OK():
		return now, nil
	case err == nil && !isUndisturbed && !session.HasFailed():
		r.log("the allocations have changed, so the checks will start again")
		now.Status = ""
		return now, nil
	case report.Status.OK() && err == nil:
		r.log("the checks have passed")
		g.passed = now
		return now, nil
	case report.Status.OK():
		return now, err
	}
	g.report = &report
	now.Status, now.Reason = report.Status, report.Reason
	return now, nil
}

// follow makes round after round, and looks at the job after each. It ends with the session, or when the job is disturbed.
func (g *gate) follow(ctx context.Context, session *verify.Session, began watch.Outcome) (watch.Outcome, error) {
	w := g.run.watch
	for {
		hasEnded, pause := session.Round(ctx)
		now, err := w.Look(ctx)
		if err != nil || hasEnded || !isSameState(now, began) {
			return now, err
		}
		w.ReportStep(session.Awaited())
		if err := poll.Pause(ctx, pause); err != nil {
			return now, err
		}
	}
}

func groupsWithCanaries(outcome watch.Outcome) []*api.TaskGroup {
	return slices.DeleteFunc(slices.Clone(outcome.Job.TaskGroups), func(group *api.TaskGroup) bool {
		return jobspec.Value(outcome.Deployment.TaskGroups[*group.Name]).DesiredCanaries == 0
	})
}

func isSameState(a, b watch.Outcome) bool {
	idsOf := func(outcome watch.Outcome) (ids []string) {
		for _, alloc := range outcome.Allocs {
			ids = append(ids, alloc.ID)
		}
		return slices.Sorted(slices.Values(ids))
	}
	return a.Status == b.Status && slices.Equal(idsOf(a), idsOf(b))
}

// withholdStable takes back Nomad's mark from a version that has only now finished its rollout, until
// the checks have passed. So no rollback goes to it meanwhile, and a later run still counts it as unfinished.
func (g *gate) withholdStable(ctx context.Context, outcome watch.Outcome) error {
	if *g.run.judged.Stable || outcome.Deployment == nil {
		return nil
	}
	return setStable(ctx, g.run, outcome.Job, false)
}

func (g *gate) subjectOf(ctx context.Context, outcome watch.Outcome, rules verify.Rules, stage result.Stage) (verify.Subject, error) {
	r := g.run
	subject := verify.Subject{Job: r.job.Ref.ID, Version: *outcome.Job.Version}
	var endpoints map[string][]result.Endpoint
	if slices.ContainsFunc(rules.Checks, verify.Check.NamesEndpoints) {
		var err error
		if endpoints, err = r.deployer.Cluster.Endpoints(ctx, r.job.Ref); err != nil {
			return subject, err
		}
	}
	for _, a := range outcome.Allocs {
		isCanary := jobspec.Value(a.DeploymentStatus).Canary
		hasEndedEarly := jobspec.RunsForever(outcome.Job) && verdict.IsOver(a)
		if stage == result.OnCanaries && !isCanary || hasEndedEarly {
			continue
		}
		alloc := verify.Alloc{ID: a.ID, Endpoints: map[string]string{}}
		for _, e := range endpoints[a.ID] {
			alloc.Endpoints[e.Label] = net.JoinHostPort(e.Address, strconv.Itoa(e.Port))
		}
		subject.Allocs = append(subject.Allocs, alloc)
	}
	return subject, nil
}

// explain puts the checks that have ended the run at the head of its report.
func (g *gate) explain() {
	r := g.run
	r.result.Causes, r.result.Message = g.report.Causes, "The timeout passed before the checks had a verdict."
	if len(r.result.Causes) > 0 {
		r.result.Message = r.result.Causes[0].Summary
	}
	if g.report.Status == result.Unknown {
		r.note("Nothing was promoted or reverted because of it. Run this again to repeat the checks.")
	}
}
