package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file has the checks that hold whatever the user meant.

// observation is all that was seen of one step.
type observation struct {
	action action
	// runs is empty unless the step ran the program.
	runs []run
	// Nomad was at rest in both states.
	before, after state
}

// breach is a check that does not hold.
type breach struct {
	check   string
	problem error
}

// brokenCheck has the table of checks that every run must pass. It returns the first that one does not.
func (w *world) brokenCheck(o observation) *breach {
	for _, row := range []struct {
		name  string
		check func(observation, run) error
	}{
		{"green means running", w.greenMeansRunning},
		{"red says why", redSaysWhy},
		{"a refusal writes nothing", refusalWritesNothing},
		{"changed=false writes no job", unchangedWritesNoJob},
		{"a failed way back leaves what served", w.failedWayBackLeavesWhatServed},
		{"no retained version lacks its values", nothingLacksItsValues},
		{"no test is left running", noTestIsLeftRunning},
		{"no secret is printed", noSecretIsPrinted},
	} {
		for _, r := range o.runs {
			if problem := row.check(o, r); problem != nil {
				return &breach{row.name, problem}
			}
		}
	}
	return nil
}

// greenMeansRunning looks at the moment of the program's exit.
func (w *world) greenMeansRunning(_ observation, r run) error {
	for _, listed := range r.result.Jobs {
		for _, job := range w.shape.jobs().where(func(job role) bool { return w.id(job) == listed.ID }) {
			now, isTrue := r.after[job], true
			switch listed.Status {
			case "healthy":
				isTrue = now.isHealthy()
			case "awaiting-promotion":
				isTrue = now.awaitsPromotion() && now.servingOf(now.spec) > 0
			case "scheduled":
				isTrue = now.exists() && !now.isStopped
			}
			if r.verdict() == green && !isTrue {
				return fmt.Errorf("%s has ended %s, but the cluster had:%s", job, listed.Status, r.after)
			}
		}
	}
	return nil
}

func redSaysWhy(_ observation, r run) error {
	says := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(r.log) }
	switch reason := r.result.Reason; {
	case r.killed || r.verdict() == green:
		return nil
	case reason == "" || reason == "internal":
		return fmt.Errorf("%s, with the reason %q", r.result.Status, reason)
	case reason == "task-failed" && !says(fmt.Sprintf(`(?i)exit\D*\b%d\b`, crashCode)):
		return fmt.Errorf("the log does not say that the task exited %d", crashCode)
	case reason == "task-failed" && !says(`\d+ of \d+ running|Now: \d+ running`):
		return errors.New("the log does not say what is serving now")
	}
	return nil
}

func refusalWritesNothing(o observation, r run) error {
	b, _ := o.verb().(rollback)
	if writes := slices.Concat(r.writes, r.testWrites); (r.result.Status == string(refused) || b.isDryRun) && len(writes) > 0 {
		return fmt.Errorf("%s after %s %s", r.result.Status, writes[0].Method, writes[0].Path)
	}
	if r.verdict() == olderRun && r.writesJob() {
		return errors.New("an older run has written a job")
	}
	return nil
}

// verb is nil unless the step ran the program.
func (o observation) verb() verb {
	c, _ := o.action.(command)
	return c.verb
}

func unchangedWritesNoJob(_ observation, r run) error {
	if !r.killed && !r.result.Changed && r.writesJob() {
		return errors.New("a job was registered, reverted, scaled or stopped")
	}
	return nil
}

// failedWayBackLeavesWhatServed holds where Nomad has the means: canaries, or auto_revert.
func (w *world) failedWayBackLeavesWhatServed(o observation, r run) error {
	c, _ := o.action.(command)
	for _, job := range c.oldBuildsCrash {
		isGuarded := w.shape.autoReverts || job == web && w.shape.hasCanary
		if was := o.before[job].spec; isGuarded && r.verdict() != green && r.after[job].servingOf(was) == 0 {
			return fmt.Errorf("%s no longer serves %s:%s", job, was, r.after)
		}
	}
	return nil
}

func nothingLacksItsValues(_ observation, r run) error {
	versions := r.after[web].versions
	if i := slices.IndexFunc(versions, func(v version) bool { return v.spec.secret == "" || v.spec.config == "" }); i >= 0 {
		return fmt.Errorf("version %d of web reads an item that its variable lacks", versions[i].number)
	}
	return nil
}

func noSecretIsPrinted(_ observation, r run) error {
	if strings.Contains(r.log+r.output, secretPrefix) {
		return errors.New("the log or the result shows a secret")
	}
	return nil
}
