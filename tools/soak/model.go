package main

import (
	"reflect"
	"slices"
)

// model is what the user has done, and so what should be running. It is pure. Of
// Nomad it learns only the numbers of versions, to know which have been dropped.
type model struct {
	shape shape
	jobs  [roleCount]jobModel
	// editions has one for each time that a deploy has said something new of a job. The first stands for none.
	editions []edition
	releases []release
	// lastDeploy is the last that has changed a job, and lastChanged has the jobs that a rollback with no name is about.
	lastDeploy  deploy
	lastChanged scope
	// rollbacks has the successful ones that have moved a job.
	rollbacks []pastRollback
	// migrated has the builds of the migration that have completed.
	migrated []string
	// latestRun is the highest run of the workflow that was let through.
	latestRun int
	// touched has the jobs that the last step had a reason to write.
	touched scope
}

type edition struct {
	// isGood says that it has passed, and that no rollback has left it.
	isGood bool
	// beganAs and ranAs are its spec with the tuning that it had at first, and at last.
	beganAs, ranAs spec
	// version is the one with which it last came into force.
	version uint64
}

type release struct {
	files    commit
	editions [roleCount]int
	// isPartial says that its run was killed before it had come to every job.
	isPartial bool
	// isMix says that no deploy has made it, but a rollback of one job.
	isMix bool
}

type condition string

const (
	healthy  condition = "healthy"
	stopped  condition = "stopped"
	awaiting condition = "awaiting promotion"
	failing  condition = "failing"
)

type jobModel struct {
	edition int
	// said is what the edition's file said. runs differs from it by tuning, scaling and edits by hand.
	said, runs spec
	condition  condition
	// isEdited says that someone has changed the code by hand, and isStale that this has brought back an old memory.
	isEdited, isStale bool
	// isUnchecked says that the run which deployed it was killed before its probe had passed.
	isUnchecked bool
	// backAt is how many releases there were when the job came back to this edition, or 0 if it has not.
	backAt int
	// run is the highest run that has deployed the job with success, and runVersion is the version that it left.
	run        int
	runVersion uint64
	// oldestVersion is the oldest that Nomad retains.
	oldestVersion uint64
}

// verdict is how a run ends.
type verdict string

const (
	anyVerdict     verdict = ""
	green          verdict = "green"
	failed         verdict = "failed"
	refused        verdict = "rejected"
	olderRun       verdict = "superseded/older-run"
	rolledBackSpec verdict = "rejected/rolled-back-spec"
)

// outcome is one way in which the rules let a step end.
type outcome struct {
	verdict verdict
	model
}

func newModel(s shape) model { return model{shape: s, editions: []edition{{}}} }

// clone returns a model that can be changed without changing m.
func (m model) clone() model {
	m.editions, m.releases, m.touched = slices.Clone(m.editions), slices.Clone(m.releases), slices.Clone(m.touched)
	m.rollbacks, m.migrated = slices.Clone(m.rollbacks), slices.Clone(m.migrated)
	return m
}

// with returns a copy that has a change.
func (m model) with(change func(*model)) model {
	m = m.clone()
	change(&m)
	return m
}

// each replaces every model by those that follow from it.
func each(models []model, next func(model) []model) (all []model) {
	for _, m := range models {
		for _, n := range next(m) {
			all = addOnce(all, n)
		}
	}
	return all
}

func addOnce(models []model, m model) []model {
	if slices.ContainsFunc(models, func(known model) bool { return reflect.DeepEqual(known, m) }) {
		return models
	}
	return append(models, m)
}

func endingAs(v verdict, models ...model) (outcomes []outcome) {
	for _, m := range models {
		outcomes = append(outcomes, outcome{v, m})
	}
	return outcomes
}

func (m model) isEdited(r role) bool  { return m.jobs[r].isEdited }
func (m model) isHealthy(r role) bool { return m.jobs[r].condition == healthy }
func (m model) isStopped(r role) bool { return m.jobs[r].condition == stopped }

// mayHaveLost reports whether a run with no name may no longer see a version, or what came before it.
func (m model) mayHaveLost(r role, version uint64) bool {
	oldest := m.jobs[r].oldestVersion
	return !m.shape.isNamed && oldest > 0 && version <= oldest
}

// running returns what is in force, as a release.
func (m model) running() (now release) {
	for r, job := range m.jobs {
		now.files[r], now.editions[r] = job.said, job.edition
	}
	return now
}

// afterStep notes the versions that a step has left, and makes the model ready for the next.
func (m model) afterStep(before model, now state) model {
	m = m.clone()
	for _, r := range m.shape.jobs().where(func(r role) bool { return now[r].exists() }) {
		job := &m.jobs[r]
		job.oldestVersion = now[r].versions[len(now[r].versions)-1].number
		if job.edition != before.jobs[r].edition {
			m.editions[job.edition].version = now[r].number
		}
		if job.run != before.jobs[r].run {
			job.runVersion = now[r].number
		}
		if job.runs.build == job.said.build {
			m.editions[job.edition].ranAs = job.runs
		}
	}
	m.touched = nil
	return m
}
