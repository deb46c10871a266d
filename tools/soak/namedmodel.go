package main

import (
	"maps"
	"slices"
)

// model is what the steps so far say of a name. It holds only what is certain, and takes nothing from the record.
type model struct {
	// released has the commits that may be a good release, by their SHA. A killed run may have got that far.
	released map[string]commit
	// current is the good release that was last reached, and wayBack is where a rollback goes. Each is nil if unknown.
	current, wayBack *commit
	// members has the jobs that are surely the release's, and that no killed run has left in doubt.
	members map[role]bool
	// disowned has the jobs that were edited from outside, and that the name may so have let go of.
	disowned map[role]bool
	// stoppedOutside has the jobs that were stopped from outside, and have not run since.
	stoppedOutside map[role]bool
	// migrated has the files of the once job that have surely completed.
	migrated map[release]bool
	// memoryAsked has what each job's file said of its memory, if the last command was a green deploy.
	memoryAsked map[role]int
}

func newModel() model {
	return model{
		released: map[string]commit{}, members: map[role]bool{}, disowned: map[role]bool{},
		stoppedOutside: map[role]bool{}, migrated: map[release]bool{}, memoryAsked: map[role]int{},
	}
}

// after returns the model with one more step.
func (m model) after(o namedObservation) model {
	m.released, m.members, m.disowned = maps.Clone(m.released), maps.Clone(m.members), maps.Clone(m.disowned)
	m.stoppedOutside, m.migrated = maps.Clone(m.stoppedOutside), maps.Clone(m.migrated)
	m.memoryAsked = m.memoryAskedAfter(o)
	switch s := o.step.(type) {
	case meddle:
		m.disowned[s.job] = m.disowned[s.job] || s.how == editJob
		m.stoppedOutside[s.job] = s.how == stopJob
	case twoDeploys:
		later := o.laterRun()
		m.deployed(s[1-later], o.runs[1-later])
		m.deployed(s[later], o.runs[later])
		m.wayBack = &s[1-later]
	case namedCommand:
		for _, r := range o.runs {
			m.ran(s, r, o)
		}
	}
	// Once a run has written a job, its state is the name's own. It may have failed, and been stopped again.
	maps.DeleteFunc(m.stoppedOutside, func(job role, _ bool) bool {
		was, now := o.before.jobs[job].job, o.after.jobs[job].job
		wasRegistered := len(o.runs) > 0 && now != nil && (was == nil || *was.JobModifyIndex != *now.JobModifyIndex)
		return o.after.jobs[job].isLive() || wasRegistered
	})
	return m
}

func (m *model) ran(c namedCommand, r run, o namedObservation) {
	switch {
	case r.killed:
		if c.verb == "deploy" && !c.commit.crashes() {
			m.released[c.commit.sha] = c.commit
		}
		m.forget()
	case r.result.Status == "rejected":
	case c.verb == "rollback" && r.result.Status == "drifted" && m.wayBack != nil:
		// It has gone back all the same, and the checks hold it to that.
		m.current = m.wayBack
		maps.DeleteFunc(m.members, func(job role, _ bool) bool { return !m.wayBack.has(job) })
	case c.verb == "deploy":
		m.deployed(c.commit, r)
	case c.verb == "rollback" && r.isGreen():
		// The checks compare this commit with the live jobs.
		restored := m.released[o.after.status.result.Release.Commit]
		m.reach(restored)
		m.wayBack = &restored
	default:
		m.forget()
	}
}

func (m *model) forget() {
	m.current, m.wayBack = nil, nil
	clear(m.members)
}

func (m *model) reach(c commit) {
	m.current = &c
	for _, job := range services() {
		m.members[job] = c.has(job)
	}
}

func (m *model) deployed(c commit, r run) {
	if !r.isGreen() {
		m.wayBack = m.current
		maps.DeleteFunc(m.members, func(job role, _ bool) bool { return !c.has(job) })
		return
	}
	switch {
	case m.current != nil && !c.hasServicesOf(*m.current):
		m.wayBack = m.current
	case m.current == nil, r.result.Changed, !maps.Equal(c.files, m.current.files), m.wayBack == m.current:
		// The docs leave open whether such a run has made a release that a rollback would leave.
		m.wayBack = nil
	}
	m.released[c.sha] = c
	m.reach(c)
	maps.DeleteFunc(m.disowned, func(job role, _ bool) bool { return c.has(job) })
	if c.has(migrate) {
		m.migrated[c.files[migrate]] = true
	}
}

// isMeddledWith reports whether a job differs from its file in a way that counts as drift.
func (m model) isMeddledWith(job role, now state) bool {
	return m.stoppedOutside[job] || now.job != nil && now.job.Meta[editMark] != ""
}

func (m model) hasMeddling(s namedState) bool {
	return slices.ContainsFunc(services(), func(job role) bool { return m.isMeddledWith(job, s.jobs[job]) })
}

// memoryAskedAfter forgets the values at any command but a green deploy, as that may have left another file's.
func (m model) memoryAskedAfter(o namedObservation) map[role]int {
	if len(o.runs) == 0 {
		return m.memoryAsked
	}
	asked := map[role]int{}
	c, r, isFinished := o.finished("deploy")
	for _, job := range services() {
		if isFinished && r.isGreen() && c.commit.has(job) {
			asked[job] = c.commit.files[job].memory
		}
	}
	return asked
}
