package main

import "slices"

// This file has the rules for a deploy: the newest decision wins.

// certainty is how far the rules ask for a refusal.
type certainty int

const (
	never certainty = iota
	perhaps
	surely
)

func (d deploy) outcomes(m model) (outcomes []outcome) {
	isOlder, bringsBack := m.isOlderRun(d), m.bringsBack(d)
	if isOlder != never {
		outcomes = append(outcomes, outcome{olderRun, m})
	}
	if bringsBack != never {
		outcomes = append(outcomes, outcome{rolledBackSpec, m})
	}
	if isOlder == surely || bringsBack == surely {
		return outcomes
	}
	if withEdits, hasAny := m.withEditsAsEditions(d); hasAny {
		outcomes = append(outcomes, d.outcomes(withEdits)...)
	}
	jobs := m.shape.jobs().where(func(r role) bool { return r != web || !d.files[backend].isBad() })
	after := m.deployed(d, jobs)
	if !jobs.some(func(r role) bool { return d.files[r].isBad() }) {
		return append(outcomes, endingAs(green, after, after.withoutUnwrittenEdits(m))...)
	}
	return append(outcomes, endingAs(failed, after.takenBack(d, m)...)...)
}

// withEditsAsEditions is for a deploy with no name. A healthy edit by hand that it replaces with a new spec is the good version before that.
func (m model) withEditsAsEditions(d deploy) (_ model, hasAny bool) {
	m = m.clone()
	for _, r := range allButBatch().where(func(r role) bool {
		return !m.shape.isNamed && m.isEdited(r) && (m.isHealthy(r) || m.isStopped(r)) && d.files[r] != m.jobs[r].said
	}) {
		job := &m.jobs[r]
		job.edition, job.said.build, job.isEdited, hasAny = len(m.editions), job.runs.build, false, true
		if job.isStale {
			// That memory came from a file, and is no tuning.
			job.said.memory = job.runs.memory
		}
		m.editions = append(m.editions, edition{isGood: true, beganAs: job.runs, ranAs: job.runs, version: m.editions[len(m.editions)-1].version})
	}
	m.releases = append(m.releases, m.running())
	return m, hasAny
}

// wouldRun returns a file's spec with the values that are preserved. The soak scales only to more than any file says.
func (m model) wouldRun(r role, file spec) spec {
	job := m.jobs[r]
	if file.memory == job.said.memory && !job.isStale {
		file.memory = job.runs.memory
	}
	if r == web && job.runs.count != job.said.count {
		file.count = job.runs.count
	}
	return file
}

func (m model) wouldChange(r role, file spec) bool {
	if r == migrate && m.shape.isNamed {
		return !slices.Contains(m.migrated, file.build)
	}
	return m.wouldRun(r, file) != m.jobs[r].runs || m.isStopped(r)
}

func (m model) isOlderRun(d deploy) certainty {
	changed := m.shape.jobs().where(func(r role) bool { return m.wouldChange(r, d.files[r]) })
	switch {
	case d.event != pushEvent || d.run >= m.latestRun || len(changed) == 0:
		return never
	case changed.some(func(r role) bool { return m.jobs[r].run > d.run && !m.mayHaveLost(r, m.jobs[r].runVersion) }):
		return surely
	}
	// The later run has failed, or has found these jobs unchanged.
	return perhaps
}

func (m model) bringsBack(d deploy) (found certainty) {
	if d.event != pushEvent || d.attempt > 1 {
		return never
	}
	for i, past := range m.rollbacks {
		hasItsFiles := past.moved.all(func(r role) bool { return d.files[r].withSecret("") == past.from[r].withSecret("") })
		if !hasItsFiles || !past.moved.some(func(r role) bool { return m.wouldChange(r, d.files[r]) }) {
			continue
		}
		found = perhaps
		isStillInForce := past.moved.all(func(r role) bool {
			job := m.jobs[r]
			return job.edition == past.to[r] && !job.isEdited && !m.mayHaveLost(r, m.editions[job.edition].version)
		})
		bringsAllBack := past.moved.all(func(r role) bool { return d.files[r] == past.from[r] && m.wouldChange(r, d.files[r]) })
		mayFinishAnother := i > 0 && m.rollbacks[i-1].editions == past.editions
		if i == len(m.rollbacks)-1 && isStillInForce && bringsAllBack && !mayFinishAnother {
			return surely
		}
	}
	return found
}

// deployed returns the model once a run has come to these jobs, and before anything is taken back.
func (m model) deployed(d deploy, jobs scope) model {
	after := m.clone()
	var changed scope
	for _, r := range jobs {
		job, file := &after.jobs[r], d.files[r]
		if file != job.said && m.wouldRun(r, file) != job.runs {
			changed = append(changed, r)
			job.edition, job.backAt = len(after.editions), 0
			after.editions = append(after.editions, edition{beganAs: m.wouldRun(r, file)})
		}
		job.said, job.runs, job.isEdited, job.isStale, job.isUnchecked = file, m.wouldRun(r, file), false, false, false
		switch {
		case file.isBad():
			job.condition = failing
		case r == web && d.holdsCanaries:
			job.condition = awaiting
		default:
			job.condition = healthy
		}
		after.editions[job.edition].isGood = job.condition == healthy
		if m.wouldChange(r, file) || !m.isHealthy(r) {
			after.touched = append(after.touched, r)
		}
		if changed.has(r) && after.touched.has(r) && !file.isBad() {
			job.run = max(job.run, d.run)
		}
	}
	if jobs.has(migrate) {
		after.migrated = append(after.migrated, d.files[migrate].build)
	}
	after.latestRun = max(m.latestRun, d.run)
	now := after.running()
	now.isPartial = m.shape.jobs().some(func(r role) bool { return now.files[r] != d.files[r] })
	// A run that changes no job still makes a release of jobs that have never been one together.
	isKnown := slices.ContainsFunc(m.releases, func(old release) bool {
		return !old.isPartial && !old.isMix && after.runsEditionsOf(old, allButBatch())
	})
	if len(changed) > 0 || !isKnown && !now.isPartial {
		after.releases = append(after.releases, now)
	}
	if len(changed) > 0 {
		// A re-run of one commit with the same inputs belongs to the deploy before it.
		isRerun := d.number == m.lastDeploy.number && d.files == m.lastDeploy.files
		after.lastChanged = m.shape.jobs().where(func(r role) bool {
			// A name knows which run has put canaries into service.
			isPromoted := m.shape.isNamed && m.jobs[r].condition == awaiting && after.isHealthy(r)
			return changed.has(r) || isPromoted || isRerun && m.lastChanged.has(r)
		})
		after.lastDeploy = d
	}
	return after
}

// withoutUnwrittenEdits is for a deploy with no name, which leaves no trace of an edit that only catches up with tuning.
func (m model) withoutUnwrittenEdits(before model) model {
	for _, r := range allButBatch().where(func(r role) bool { return !m.shape.isNamed && !m.touched.has(r) }) {
		m.jobs[r].said = before.jobs[r].said
	}
	return m
}

// takenBack applies `rollback: true` and auto_revert to a deploy that has failed.
func (m model) takenBack(d deploy, before model) []model {
	models := []model{m}
	for _, r := range allButBatch().where(m.touched.has) {
		failsItsDeployment := d.files[r].crashes() || d.files[r].isWrong() && m.shape.hasCanary
		if d.rollsBack || m.shape.autoReverts && failsItsDeployment {
			models = each(models, func(m model) []model { return m.restored(r, before.jobs[r]) })
		}
	}
	return models
}

// restored makes a job what it was before the run, if that was healthy or stopped, and else its newest good edition.
func (m model) restored(r role, was jobModel) []model {
	m = m.clone()
	if now := m.jobs[r].edition; now != was.edition {
		m.editions[now].isGood = false
		was.backAt = len(m.releases)
	}
	if was.condition == healthy || was.condition == stopped {
		m.jobs[r] = was
		// An edit by hand that comes back is both an edit and a way back.
		return []model{m, m.with(func(m *model) { m.jobs[r].isEdited = false })}
	}
	m.jobs[r].run = was.run
	for _, target := range slices.Backward(m.releases) {
		if m.isGood(target, scope{r}) {
			return slices.Concat(m.movedBack(r, target, target.files[r].secret), m.movedBack(r, target, was.runs.secret))
		}
	}
	return []model{m}
}

// abandoned returns where a good deploy may end if it is killed and not run again: with any of its jobs written.
func (d deploy) abandoned(m model) []outcome {
	subsets := []scope{{}}
	for _, r := range m.shape.jobs() {
		for _, others := range subsets {
			subsets = append(subsets, append(slices.Clone(others), r))
		}
	}
	var models []model
	if m.shape.isNamed {
		// A name may know of the run though it has written no job. It is then a release that has failed and come back.
		models = append(models, m.with(func(m *model) {
			m.releases = append(m.releases, release{isPartial: true})
			for _, r := range allButBatch().where(func(r role) bool { return m.wouldChange(r, d.files[r]) }) {
				m.jobs[r].backAt = len(m.releases)
			}
		}))
	}
	for _, jobs := range subsets {
		if jobs.all(func(r role) bool { return m.wouldChange(r, d.files[r]) }) {
			held := d
			held.holdsCanaries = m.shape.hasCanary
			models = append(models, m.deployed(d, jobs), m.deployed(held, jobs))
		}
	}
	return endingAs(anyVerdict, each(models, func(after model) []model {
		if !m.shape.isProbed || after.jobs[web].edition == m.jobs[web].edition {
			return []model{after}
		}
		// Nomad has seen it healthy, but its probe may never have been made.
		return []model{after, after.with(func(m *model) { m.editions[m.jobs[web].edition].isGood, m.jobs[web].isUnchecked = false, true })}
	})...)
}

func (p promote) outcomes(m model) []outcome {
	if p.isLate {
		return endingAs(olderRun, m)
	}
	if m.jobs[web].isUnchecked {
		return endingAs(refused, m)
	}
	return endingAs(green, m.promoted())
}

func (m model) promoted() model {
	return m.with(func(m *model) {
		m.jobs[web].condition, m.touched = healthy, scope{web}
		m.editions[m.jobs[web].edition].isGood = true
	})
}
