package main

import (
	"maps"
	"slices"
)

// This file has the rules for `rollback`: one way back.

// pastRollback is a successful rollback command.
type pastRollback struct {
	moved scope
	from  commit
	to    [roleCount]int
	// editions is how many there were. Two rollbacks with no new one between them may be one.
	editions int
}

// wayBack has the release that each job goes to.
type wayBack map[role]release

func (b rollback) outcomes(m model) (outcomes []outcome) {
	if b.isDryRun {
		return endingAs(anyVerdict, m)
	}
	ways, mayRefuse := m.waysBack(b.only)
	for _, way := range ways {
		// A job that someone has stopped, and that the rollback has no other reason to write, may stay stopped while others go back.
		if others := way.withoutJobsStoppedAsIn(m); len(others) > 0 && len(others) < len(way) {
			for _, after := range m.rolledBack(others, b) {
				if after.touched.some(func(r role) bool { return !m.isStopped(r) }) || others.jobs().some(func(r role) bool { return m.jobs[r].backAt > 0 }) {
					outcomes = append(outcomes, outcome{anyVerdict, after})
				}
			}
		}
		for _, after := range m.rolledBack(way, b) {
			outcomes = append(outcomes, after.withJobsLeftOut(way, b.only)...)
			if len(after.touched) == 0 {
				outcomes = append(outcomes, outcome{green, m})
				// All that the release had changed has been tuned since, or the target has the same specs.
				mayRefuse = mayRefuse || after.running().editions != m.running().editions
			}
		}
		for r, target := range way {
			mayRefuse = mayRefuse || m.mayHaveLost(r, m.editions[target.editions[r]].version)
		}
	}
	if mayRefuse || len(ways) == 0 {
		outcomes = append(outcomes, outcome{refused, m})
	}
	return outcomes
}

// waysBack returns none if the rollback must be refused, and several where the rules leave a choice.
func (m model) waysBack(only scope) (ways []wayBack, mayRefuse bool) {
	all := allButBatch()
	isAsReleased := !all.some(m.isEdited) && !all.some(func(r role) bool { return m.isBack(r, all) })
	// Each group of jobs goes to one release.
	var groups []scope
	switch {
	case len(only) > 0:
		groups = []scope{only}
	case isAsReleased && slices.Equal(m.lastChanged, scope{migrate}):
		if all.some(func(r role) bool { return m.isStopped(r) || m.jobs[r].backAt > 0 }) {
			return []wayBack{wayBack{}.with(all, m.running())}, true
		}
		return nil, true
	case m.shape.isNamed:
		groups = []scope{all}
	default:
		for _, r := range m.lastMoved() {
			groups = append(groups, scope{r})
		}
		// Nothing may show any more which jobs the last deploy has changed.
		mayRefuse = all.some(func(r role) bool { return m.mayHaveLost(r, m.editions[m.jobs[r].edition].version) })
	}
	ways = []wayBack{{}}
	for _, jobs := range groups {
		targets := m.targets(jobs)
		isStoppedOrBack := func(r role) bool { return m.isStopped(r) || m.isBack(r, all) }
		if len(targets) == 0 && len(groups) > 1 && all.some(isStoppedOrBack) {
			// A job with no release to go to does not keep a stopped one from starting, nor that rollback from being run again.
			targets, mayRefuse = []release{m.running()}, true
		}
		var longer []wayBack
		for _, target := range targets {
			for _, way := range ways {
				longer = append(longer, way.with(jobs, target))
			}
		}
		ways = longer
	}
	return ways, mayRefuse
}

func (w wayBack) with(jobs scope, target release) wayBack {
	longer := wayBack{}
	for _, r := range allButBatch() {
		if jobs.has(r) {
			longer[r] = target
		} else if known, isKnown := w[r]; isKnown {
			longer[r] = known
		}
	}
	return longer
}

func (w wayBack) withoutJobsStoppedAsIn(m model) wayBack {
	others := maps.Clone(w)
	maps.DeleteFunc(others, func(r role, target release) bool { return m.isStopped(r) && target.editions[r] == m.jobs[r].edition })
	return others
}

func (w wayBack) jobs() scope {
	return allButBatch().where(func(r role) bool { return w[r].editions[r] != 0 })
}

// lastMoved returns the jobs that were edited by hand, or else those that the last deploy has changed.
func (m model) lastMoved() scope {
	if edited := allButBatch().where(m.isEdited); len(edited) > 0 {
		return edited
	}
	return allButBatch().where(m.lastChanged.has)
}

// isBack reports whether a job has come back, and no release has changed any of the jobs since.
func (m model) isBack(r role, jobs scope) bool {
	at := m.jobs[r].backAt
	return at == len(m.releases) || at > 0 && len(jobs) == 1
}

func (m model) isGood(rel release, jobs scope) bool {
	return (!rel.isPartial || len(jobs) == 1) && jobs.all(func(r role) bool { return m.editions[rel.editions[r]].isGood })
}

func (m model) runsEditionsOf(rel release, jobs scope) bool {
	return jobs.all(func(r role) bool { return rel.editions[r] == m.jobs[r].edition })
}

// targets returns the newest good release that is older than what these jobs run.
// If that has the very same specs, or is a mix, the one before it is a fair reading too.
func (m model) targets(jobs scope) []release {
	back := jobs.where(func(r role) bool { return m.isBack(r, jobs) })
	found := m.targetsWith(back, jobs)
	if len(found) == 0 {
		// What has come back, as by auto_revert, is a part of no good release.
		found = m.targetsWith(nil, jobs)
	}
	finishesRollback := allButBatch().some(func(r role) bool { return m.isBack(r, allButBatch()) })
	if m.shape.isNamed && finishesRollback && jobs.all(m.isStopped) {
		found = append(found, m.running())
	}
	return found
}

// targetsWith is targets among the releases that have the jobs in back as they run now.
func (m model) targetsWith(back, jobs scope) (found []release) {
	isEdited := jobs.some(m.isEdited)

	for i, rel := range slices.Backward(m.releases) {
		isRunning := m.runsEditionsOf(rel, jobs)
		switch {
		case !m.isGood(rel, jobs) || !m.runsEditionsOf(rel, back):
		case rel.isMix && (len(jobs) == 1 || i == len(m.releases)-1 && !isEdited):
		case rel.isMix && (!isRunning || isEdited):
			found = append(found, rel)
		case len(back) > 0 || isEdited:
			return append(found, rel)
		case isRunning:
		case jobs.all(func(r role) bool { return rel.files[r] == m.jobs[r].said }):
			found = append(found, rel)
		default:
			return append(found, rel)
		}
	}
	if jobs.some(m.isStopped) {
		return append(found, m.running())
	}
	return found
}

func (m model) rolledBack(way wayBack, b rollback) []model {
	models := []model{m}
	for _, r := range way.jobs() {
		models = each(models, func(partly model) (next []model) {
			for _, secret := range m.secretsAfter(r, way, b) {
				next = append(next, partly.movedBack(r, way[r], secret)...)
			}
			return next
		})
	}
	return each(models, func(after model) []model {
		after = after.clone()
		past := pastRollback{to: after.running().editions, from: m.running().files, editions: len(m.editions)}
		past.moved = after.touched.where(func(r role) bool { return after.jobs[r].edition != m.jobs[r].edition })
		if way.jobs().some(m.isEdited) {
			// No commit brings back an edit by hand.
			past.moved = nil
		}
		// Any rollback that writes may count as a part of the one before it.
		if len(after.touched) > 0 {
			after.rollbacks = append(after.rollbacks, past)
		}
		if len(b.only) == 0 {
			after.lastChanged = way.jobs()
			return []model{after, after.withoutUnwrittenMoves(m)}
		}
		if m.shape.isNamed && len(past.moved) > 0 {
			after.addMix()
		}
		return after.afterMoveOfOne(b.only[0])
	})
}

// withoutUnwrittenMoves is for a rollback that leaves no trace on a job that it had no need to write.
func (m model) withoutUnwrittenMoves(before model) model {
	m = m.clone()
	for _, r := range m.lastChanged {
		if was := before.jobs[r]; !m.shape.isNamed && !m.touched.has(r) && was.edition != m.jobs[r].edition {
			m.jobs[r], m.editions[was.edition] = was, before.editions[was.edition]
			m.lastChanged = m.lastChanged.where(func(other role) bool { return other != r })
		}
		if m.shape.isNamed && !m.touched.has(r) {
			// Tuning is judged by the job's receipt, and that is still the one of the last deploy.
			m.jobs[r].said.memory = before.jobs[r].said.memory
		}
	}
	return m
}

// addMix notes what runs after a rollback of one job. The jobs that have come back still have.
func (m *model) addMix() {
	for _, r := range allButBatch().where(func(r role) bool { return m.isBack(r, allButBatch()) }) {
		m.jobs[r].backAt++
	}
	mix := m.running()
	mix.isMix = true
	m.releases = append(m.releases, mix)
}

// afterMoveOfOne leaves open whether a job that has gone back alone is now all that a rollback with no name is about.
func (m model) afterMoveOfOne(r role) []model {
	if m.shape.isNamed || !m.touched.has(r) {
		return []model{m}
	}
	return []model{m, m.with(func(m *model) { m.lastChanged = scope{r} })}
}

// secretsAfter returns today's secret, unless the old one is asked for or nothing else differs.
func (m model) secretsAfter(r role, way wayBack, b rollback) []string {
	today, old := m.jobs[r].runs.secret, way[r].files[r].secret
	// A release may have run again since, with a newer secret.
	lastRanWith := m.editions[way[r].editions[r]].ranAs.secret
	differs := func(r role) bool {
		return m.isEdited(r) || way[r].files[r].withSecret("") != m.jobs[r].said.withSecret("")
	}
	changes := func(r role) bool {
		return m.movedBack(r, way[r], m.jobs[r].runs.secret)[0].jobs[r].runs != m.jobs[r].runs
	}
	switch {
	case b.restoresSecrets:
		return []string{old, lastRanWith}
	case way[r].editions[r] == m.jobs[r].edition && len(b.only) > 0 && m.jobs[r].backAt > 0:
		// The rollback before had no need to write this job, so for the job alone the last change may still be that of its secret.
		return []string{today, old}
	case way[r].editions[r] == m.jobs[r].edition || way.jobs().some(changes):
		return []string{today}
	case way.jobs().some(differs) || way[r].files[migrate] != m.jobs[migrate].said:
		// Something else differs, but cannot go back.
		return []string{today, old}
	}
	return []string{old, lastRanWith}
}

// movedBack takes one job to its edition in a release.
func (m model) movedBack(r role, target release, secret string) (models []model) {
	was, file, old := m.jobs[r], target.files[r].withSecret(secret), m.editions[target.editions[r]]
	isSame := was.edition == target.editions[r] && !was.isEdited
	memories := valuesAfterRollback(was.runs.memory, was.said.memory, file.memory, old.beganAs.memory, old.ranAs.memory)
	if was.isStale && !isSame {
		memories = []int{file.memory, old.beganAs.memory, old.ranAs.memory}
	}
	for _, memory := range memories {
		for _, count := range valuesAfterRollback(was.runs.count, was.said.count, file.count, old.beganAs.count, old.ranAs.count) {
			after := m.clone()
			job := &after.jobs[r]
			job.edition, job.said, job.condition = target.editions[r], file, healthy
			job.runs = spec{build: file.build, count: count, memory: memory, config: file.config, secret: secret}
			if isSame {
				job.runs.build = was.runs.build
			} else {
				job.isEdited, job.isStale = false, false
			}
			if job.runs != was.runs || was.condition != healthy {
				after.touched = append(after.touched, r)
			}
			if !isSame || was.condition == stopped {
				job.backAt = len(m.releases)
			}
			if job.edition != was.edition {
				after.editions[was.edition].isGood = false
			}
			for _, passed := range m.releases {
				// A rollback has also left what it has passed over.
				if between := passed.editions[r]; job.edition < between && between < was.edition {
					after.editions[between].isGood = false
				}
			}
			models = addOnce(models, after)
		}
	}
	return models
}

// valuesAfterRollback keeps the live value unless the two files differ, and nobody has set it since.
// The value that then comes back is the old file's, or the tuned one with which that release began or ended.
func valuesAfterRollback(live, said, old int, oldTuned ...int) []int {
	if live != said || said == old {
		return []int{live}
	}
	return append([]int{old}, oldTuned...)
}

// withJobsLeftOut judges a rollback with no name whose files have a job that it does not move, and that is not healthy.
func (m model) withJobsLeftOut(way wayBack, only scope) []outcome {
	unwell := allButBatch().where(func(r role) bool { return !way.jobs().has(r) && !m.isHealthy(r) })
	if len(only) > 0 || len(unwell) == 0 {
		return endingAs(green, m)
	}
	started := m.clone()
	for _, r := range unwell.where(m.isStopped) {
		started.jobs[r].condition, started.touched = healthy, append(started.touched, r)
	}
	return endingAs(anyVerdict, m, started)
}
