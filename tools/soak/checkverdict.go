package main

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// This file has the checks that a run tells the truth about itself.

const exitRefused = 2

func greenMeansRunning(o observation, r run) error {
	if !r.isGreen() {
		return nil
	}
	now := r.after
	d, isDeploy := o.verb.(deploy)
	if isDeploy && now.release() != d.release.name() {
		return fmt.Errorf("green, but the live release is %q", now.release())
	}
	var isTrue bool
	switch r.result.Status {
	case "healthy":
		isTrue = now.servesOnly(now.release())
	case "awaiting-promotion":
		isTrue = now.awaitsPromotion() && len(now.servingOf(now.release())) > 0 && !d.promote
	case "completed":
		completed := now.where(func(a allocation) bool {
			return a.release == now.release() && a.ClientStatus == api.AllocClientStatusComplete
		})
		isTrue = o.canRun(now.release()) && len(completed) >= now.wanted()
	case "done":
		isTrue = !now.isLive() && len(now.where(func(a allocation) bool { return !a.hasEnded() })) == 0
	}
	if !isTrue {
		return fmt.Errorf("green as %q, but the cluster had %s", r.result.Status, now)
	}
	return nil
}

func redSaysWhy(o observation, r run) error {
	if r.isGreen() {
		return nil
	}
	if r.result.Reason == "" || r.result.Reason == "internal" {
		return fmt.Errorf("%s, with the reason %q", r.result.Status, r.result.Reason)
	}
	d, isDeploy := o.verb.(deploy)
	if !isDeploy || d.release.quality != crashing {
		return nil
	}
	if r.result.Status != "failed" {
		return fmt.Errorf("a release that crashes ended %s/%s", r.result.Status, r.result.Reason)
	}
	if !regexp.MustCompile(fmt.Sprintf(`(?i)exit\D*\b%d\b`, crashCode)).MatchString(r.log) {
		return fmt.Errorf("the log does not say that the task exited %d", crashCode)
	}
	return nil
}

func redSaysWhatIsServing(o observation, r run) error {
	_, isDeploy := o.verb.(deploy)
	if !isDeploy || !o.shape.runsForever() || r.result.Status != "failed" {
		return nil
	}
	if !regexp.MustCompile(`\d+ of \d+ running|Now: \d+ running`).MatchString(r.log) {
		return errors.New("the log does not say what is serving now")
	}
	return nil
}

func refusalWritesNothing(_ observation, r run) error {
	if r.exitCode == exitRefused && len(r.writes) > 0 {
		return fmt.Errorf("refused after %s %s", r.writes[0].Method, r.writes[0].Path)
	}
	return nil
}

func unchangedWritesNoJob(_ observation, r run) error {
	if !r.result.Changed && writesJob(r) {
		return errors.New("changed=false, but the job was registered, reverted, scaled or stopped")
	}
	return nil
}

// writesJob reports whether a run asked for a new version of the job.
func writesJob(r run) bool {
	return slices.ContainsFunc(r.writes, func(w nomadtest.Request) bool {
		return path.Dir(w.Path) == "/v1/job" || slices.Contains([]string{"jobs", "revert", "scale"}, path.Base(w.Path))
	})
}

func certainFailureIsRefused(o observation, d deploy) error {
	isCertainToFail := d.release.quality == misplaced || d.release.quality == retyped
	if isCertainToFail && o.last().exitCode != exitRefused {
		return fmt.Errorf("a %s job ended %s", d.release.quality, o.last().result.Status)
	}
	return nil
}
