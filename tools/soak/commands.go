package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// verb is one of the program's commands, with its inputs.
type verb interface {
	fmt.Stringer
	// prepare writes the files that the command needs.
	prepare(w *world) (invocation, error)
	outcomes(m model) []outcome
}

// command is the action that runs the program. Whatever befalls its first run, the second must end where one whole run would.
type command struct {
	verb
	mishap
}

// mishap is what befalls a command's first run.
type mishap struct {
	kill killPoint
	// pauses lets Nomad come to rest before the second run. With isAbandoned, there is no second run.
	pauses, isAbandoned bool
	// oldBuildsCrash has the services of which only the live build can start during the first run.
	oldBuildsCrash scope
}

func (c command) String() string {
	switch {
	case len(c.oldBuildsCrash) > 0:
		return fmt.Sprintf("%s while no other build of %s can start, and again once it can", c.verb, c.oldBuildsCrash)
	case c.isAbandoned:
		return fmt.Sprintf("%s, %s", c.verb, c.kill)
	case c.kill.request > 0:
		return fmt.Sprintf("%s, %s, and again%s", c.verb, c.kill, when(c.pauses, " once Nomad is at rest"))
	}
	return c.verb.String()
}

func (c command) perform(ctx context.Context, w *world) ([]run, error) {
	call, err := c.prepare(w)
	for _, r := range c.oldBuildsCrash {
		err = errors.Join(err, w.letStart(r, w.job(r).said.build))
	}
	if err != nil {
		return nil, err
	}
	first, err := w.runProgram(ctx, call, c.kill)
	if err == nil && (c.pauses || len(c.oldBuildsCrash) > 0) {
		first.after, err = w.settle(ctx)
	}
	for _, r := range c.oldBuildsCrash {
		err = errors.Join(err, w.letStart(r, anyBuild))
	}
	runsAgain := first.killed && !c.isAbandoned || len(c.oldBuildsCrash) > 0
	if err != nil || !runsAgain {
		return []run{first}, err
	}
	second, err := w.runProgram(ctx, call, killPoint{})
	return []run{first, second}, err
}

func (c command) outcomes(m model, runs []run) []outcome {
	if d, isDeploy := c.verb.(deploy); isDeploy && runs[len(runs)-1].killed {
		return d.abandoned(m)
	}
	return c.verb.outcomes(m)
}

const (
	pushEvent     = "push"
	dispatchEvent = "workflow_dispatch"
)

// origin is who starts a run. The zero origin is a person in a terminal.
type origin struct {
	event        string
	run, attempt int
}

func (o origin) String() string {
	if o.event == "" {
		return "in a terminal"
	}
	return fmt.Sprintf("as run %d (%s, attempt %d)", o.run, o.event, o.attempt)
}

func (o origin) env() []string {
	if o.event == "" {
		return nil
	}
	return []string{
		"GITHUB_WORKFLOW_REF=acme/shop/.github/workflows/deploy.yml@refs/heads/main", "GITHUB_EVENT_NAME=" + o.event,
		fmt.Sprint("GITHUB_RUN_ID=", o.run), fmt.Sprint("GITHUB_RUN_ATTEMPT=", o.attempt),
	}
}

type deploy struct {
	// number names the commit, and news says how it differs from the one before.
	number int
	news   string
	files  commit
	origin
	rollsBack, holdsCanaries bool
}

func (d deploy) String() string {
	return fmt.Sprintf("deploy commit %d {%s} %s%s%s", d.number, d.news, d.origin, when(d.rollsBack, " with --rollback"), when(d.holdsCanaries, " without --promote"))
}

func (d deploy) prepare(w *world) (invocation, error) {
	args := []string{"deploy", "--manifest", manifestFile, fmt.Sprint("--rollback=", d.rollsBack), fmt.Sprint("--promote=", !d.holdsCanaries)}
	if w.shape.isTested {
		if err := w.writeTest(); err != nil {
			return invocation{}, err
		}
		args = append(args, "--verify-job", w.id(web)+": "+testFile)
	} else if w.shape.isProbed {
		args = append(args, "--verify-timeout=3s", "--verify-url", w.id(web)+": "+w.probe.URL+"/?of=${allocations}")
	}
	env := append(d.env(), fmt.Sprintf("GITHUB_SHA=%040d", d.number), "DEPLOY_SECRET_"+secretName+"="+d.files[web].secret)
	return invocation{args, env}, w.checkOut(d.files)
}

// byID returns the flags that name the release, and perhaps one job of it. With no name and no job, they give the manifest.
func (w *world) byID(only scope) (flags []string) {
	if w.shape.isNamed {
		flags = []string{"--release", w.name}
	}
	if len(only) > 0 {
		return append(flags, "--job-id", w.id(only[0]))
	}
	if flags == nil {
		return []string{"--manifest", manifestFile}
	}
	return flags
}

func narrowed(only scope) string {
	return when(len(only) > 0, " --job-id "+strings.Trim(fmt.Sprint(only), "[]"))
}

// promote belongs to the run that has made the canaries or, with isLate, to the run before that.
type promote struct {
	origin
	isLate bool
}

func (p promote) String() string { return "promote " + p.origin.String() }

func (p promote) prepare(w *world) (invocation, error) {
	return invocation{append([]string{"promote"}, w.byID(scope{web})...), p.env()}, nil
}

type rollback struct {
	// only has one job, or none for all.
	only                      scope
	restoresSecrets, isDryRun bool
}

func (b rollback) flags() string {
	return when(b.restoresSecrets, " --restore-secrets") + when(b.isDryRun, " --dry-run")
}

func (b rollback) String() string { return "rollback" + narrowed(b.only) + b.flags() }

func (b rollback) prepare(w *world) (invocation, error) {
	return invocation{args: slices.Concat([]string{"rollback"}, w.byID(b.only), strings.Fields(b.flags()))}, nil
}

type stop struct{ only scope }

func (s stop) String() string { return "stop" + narrowed(s.only) }

func (s stop) prepare(w *world) (invocation, error) {
	return invocation{args: append([]string{"stop"}, w.byID(s.only)...)}, nil
}

func (s stop) outcomes(m model) []outcome {
	m = m.clone()
	m.touched = allButBatch().where(func(r role) bool { return (len(s.only) == 0 || s.only.has(r)) && !m.isStopped(r) })
	for _, r := range m.touched {
		m.jobs[r].condition = stopped
	}
	return endingAs(green, m)
}

// force restarts web, which is no release.
type force struct{}

func (force) String() string { return "deploy --job-id web --force" }

func (force) prepare(w *world) (invocation, error) {
	return invocation{args: append([]string{"deploy", "--force", "--promote"}, w.byID(scope{web})...)}, nil
}

func (force) outcomes(m model) []outcome {
	return endingAs(green, m.with(func(m *model) { m.touched = scope{web} }))
}
