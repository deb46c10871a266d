package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// step is drawn from the seed alone, so that a sequence can be played without some of its steps.
type step interface {
	// resolve returns what the step does in this world, or nil if it does not apply.
	resolve(w *world) action
}

type action interface {
	fmt.Stringer
	perform(ctx context.Context, w *world) ([]run, error)
	// outcomes returns every way in which the rules let the action end. Of the runs, it asks only which were killed.
	outcomes(m model, runs []run) []outcome
}

// edit is one change in a commit. Its subject is a kind of build, or one of the constants below.
type edit struct {
	job     role
	subject string
}

const (
	memoryEdit = "memory"
	countEdit  = "count"
	configEdit = "config"
	secretEdit = "secret"
)

// push deploys a new commit, which has reverted any bad build of the last one.
type push struct {
	number                   int
	edits                    []edit
	rollsBack, holdsCanaries bool
	mishap
}

func (p push) resolve(w *world) action {
	w.runs++
	d := deploy{number: p.number, news: "the first", files: firstCommit(), origin: origin{pushEvent, w.runs, 1}, rollsBack: p.rollsBack}
	if len(w.pushes) > 0 {
		last := w.pushes[len(w.pushes)-1].files
		d.files = w.withoutBadBuilds(last)
		for _, e := range p.edits {
			d.files[e.job] = w.edited(d.files[e.job], e, p.number)
		}
		var news []string
		for _, r := range w.shape.jobs().where(func(r role) bool { return d.files[r] != last[r] }) {
			news = append(news, fmt.Sprintf("%s: %s", r, d.files[r]))
		}
		d.news = strings.Join(news, "; ")
	}
	isGood := !allButBatch().some(func(r role) bool { return d.files[r].isBad() })
	// Canaries that are left waiting are always those of a new release, and never those that undo an edit by hand.
	isRoutine := isGood && allButBatch().all(w.readings[0].isHealthy) && w.job(web).runs.build == w.job(web).said.build
	d.holdsCanaries = p.holdsCanaries && isRoutine && w.shape.hasCanary && d.files[web].build != w.job(web).runs.build
	p.isAbandoned = p.isAbandoned && isRoutine && (!w.shape.hasMigration || d.files[migrate] == w.job(migrate).said)
	w.pushes = append(w.pushes, d)
	return command{d, p.mishap}
}

func (w *world) withoutBadBuilds(files commit) commit {
	for r := range files {
		for i := len(w.pushes) - 1; files[r].isBad(); i-- {
			files[r].build = w.pushes[i].files[r].build
		}
	}
	return files
}

// edited keeps what files say apart from what is set by hand, so that a value shows who has set it.
func (w *world) edited(file spec, e edit, number int) spec {
	job := w.job(e.job)
	// Where Nomad reverts a job that was not healthy to, and whether it has canaries, is Nomad's own affair.
	mayFail := job.condition == healthy || !w.shape.autoReverts && (e.subject == crashingBuild || !w.shape.hasCanary)
	switch {
	case e.subject == memoryEdit:
		file.memory = 20 + number
	case e.subject == configEdit:
		file.config = fmt.Sprint("level-", number)
	case e.subject == secretEdit:
		file.secret = fmt.Sprint(secretPrefix, number)
	case e.subject == countEdit && (e.job != web || job.runs.count == job.said.count):
		file.count = 3 - file.count
	case e.subject == crashingBuild && mayFail, e.subject == wrongBuild && mayFail && w.shape.isProbed:
		file.build = fmt.Sprint(e.subject, "-", number)
	default:
		file.build = fmt.Sprint(goodBuild, "-", number)
	}
	return file
}

// redeploy deploys an earlier commit, or the latest, with today's secret.
type redeploy struct {
	// back counts commits from the latest.
	back int
	// event is empty for a terminal. For a push, the run is the commit's own: one that comes late, or is run again.
	event   string
	attempt int
}

func (r redeploy) resolve(w *world) action {
	latest := len(w.pushes) - 1
	d := w.pushes[max(latest-r.back, 0)]
	if allButBatch().some(func(r role) bool { return d.files[r].isBad() }) {
		return nil
	}
	d.files[web].secret, d.news, d.holdsCanaries = w.pushes[latest].files[web].secret, "again", false
	switch r.event {
	case pushEvent:
		d.attempt = r.attempt
	case dispatchEvent:
		w.runs++
		d.origin = origin{dispatchEvent, w.runs, 1}
	default:
		d.origin = origin{}
	}
	return command{verb: d}
}

// again repeats the last step's command, as CI's button for a re-run does.
type again struct{}

func (again) resolve(w *world) action {
	switch v := w.lastVerb.(type) {
	case deploy:
		v.attempt++
		return command{verb: v}
	case rollback, stop:
		return command{verb: v}
	}
	return nil
}

type approve struct {
	isLate bool
	mishap
}

func (a approve) resolve(w *world) action {
	i := slices.IndexFunc(w.pushes, func(d deploy) bool { return d.run == w.job(web).run })
	if w.job(web).condition != awaiting || i < 0 {
		return nil
	}
	p := promote{w.pushes[i].origin, a.isLate}
	if a.isLate {
		p.run--
	}
	return command{p, a.mishap}
}

type goBack struct {
	rollback
	mishap
}

func (g goBack) resolve(w *world) action {
	if g.restoresSecrets && !w.hasFlag("--restore-secrets") || g.isDryRun && !w.hasFlag("--dry-run") {
		return nil
	}
	g.oldBuildsCrash = g.oldBuildsCrash.where(w.readings[0].isHealthy)
	return command{g.rollback, g.mishap}
}

type halt struct {
	stop
	mishap
}

// resolve never stops the migration, since a stopped batch job runs again.
func (h halt) resolve(w *world) action {
	if !allButBatch().all(w.readings[0].isHealthy) || len(h.only) == 0 && w.shape.hasMigration {
		return nil
	}
	return command{h.stop, h.mishap}
}

func (f force) resolve(w *world) action {
	if job := w.job(web); job.condition != healthy || job.runs.build != job.said.build {
		return nil
	}
	return command{verb: f}
}
