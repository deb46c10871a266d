package main

import (
	"context"
	"fmt"
	"slices"
)

// This file has the actions of people and tools other than the program.

type handiwork string

const (
	scaleJob   handiwork = "scale"
	tuneMemory handiwork = "tune the memory of"
	editCode   handiwork = "edit the code of"
	// runStale edits the code, and brings back the memory of the release before.
	runStale    handiwork = "run a stale checkout of"
	revertJob   handiwork = "revert"
	stopJob     handiwork = "stop"
	promoteJob  handiwork = "promote"
	collectJobs handiwork = "let Nomad forget what has ended, such as"
)

type byHand struct {
	work handiwork
	job  role
	// value is a count, a memory, or the number of a version.
	value int
	// build is the code after an edit.
	build string
	// target is the release that a revert goes to.
	target release
}

func (h byHand) String() string {
	return fmt.Sprintf("by hand, %s %s%s%s", h.work, h.job, when(h.build != "", " as "+h.build), when(h.value > 0 || h.work == revertJob, fmt.Sprint(" to ", h.value)))
}

// resolve leaves out what the job is in no state for.
func (h byHand) resolve(w *world) action {
	m, job := w.readings[0], w.job(h.job)
	fits := job.condition == healthy
	switch h.work {
	case scaleJob:
		fits = fits && h.job.isService() && job.runs.count != h.value
	case promoteJob:
		fits = job.condition == awaiting
	case collectJobs:
		// Without a name, nothing remembers a batch job that Nomad has forgotten.
		fits = !allButBatch().some(m.isStopped) && (w.shape.isNamed || !w.shape.hasMigration)
	case runStale, revertJob:
		targets := m.targets(scope{h.job})
		if !fits || len(targets) != 1 || m.runsEditionsOf(targets[0], scope{h.job}) {
			return nil
		}
		h.target = targets[0]
		ranAs := m.editions[h.target.editions[h.job]].ranAs
		i := slices.IndexFunc(w.now[h.job].versions, func(v version) bool { return v.spec == ranAs && !v.isStopped })
		if i <= 0 {
			return nil
		}
		h.value = int(w.now[h.job].versions[i].number)
		if h.work == runStale {
			h.value = h.target.files[h.job].memory
			fits = h.value != job.said.memory && job.runs.memory == job.said.memory
		}
	}
	if !fits {
		return nil
	}
	return h
}

func (h byHand) perform(ctx context.Context, w *world) ([]run, error) {
	err := h.write(ctx, w)
	if err != nil || h.job != web {
		return nil, err
	}
	// Whoever changes a job by hand promotes its canaries too.
	now, err := w.settle(ctx)
	if err == nil && now[web].awaitsPromotion() {
		_, _, err = w.API.Deployments().PromoteAll(now[web].deployment.ID, nil)
	}
	return nil, err
}

func (h byHand) write(ctx context.Context, w *world) (err error) {
	jobs, id := w.API.Jobs(), w.id(h.job)
	switch h.work {
	case scaleJob:
		_, _, err = jobs.Scale(id, "app", &h.value, "soak", false, nil, nil)
	case revertJob:
		_, _, err = jobs.Revert(id, uint64(h.value), nil, nil, "", "")
	case stopJob:
		_, _, err = jobs.Deregister(id, false, nil)
	case collectJobs:
		err = w.collectGarbage(ctx)
	case tuneMemory, editCode, runStale:
		job, _, err := jobs.Info(id, nil)
		if err != nil {
			return err
		}
		task := job.TaskGroups[0].Tasks[0]
		edited := h.edit(specOf(job, nil))
		task.Env["BUILD"], task.Resources.MemoryMB = edited.build, &edited.memory
		_, _, err = jobs.Register(job, nil)
		return err
	}
	return err
}

func (h byHand) edit(s spec) spec {
	switch h.work {
	case scaleJob:
		s.count = h.value
	case tuneMemory:
		s.memory = h.value
	case editCode:
		s.build = h.build
	case runStale:
		s.build, s.memory = h.build, h.value
	}
	return s
}

func (h byHand) outcomes(m model, _ []run) []outcome {
	m = m.clone()
	m.touched = scope{h.job}
	job := &m.jobs[h.job]
	job.runs = h.edit(job.runs)
	switch h.work {
	case tuneMemory:
		job.isStale = false
	case editCode, runStale:
		job.isEdited, job.isStale = true, job.isStale || h.work == runStale
	case stopJob:
		job.condition = stopped
	case promoteJob:
		m = m.promoted()
	case revertJob:
		if isOfAnotherReading := h.target.editions[h.job] >= len(m.editions); isOfAnotherReading {
			return nil
		}
		return endingAs(anyVerdict, m.reverted(h.job, h.target)...)
	}
	return endingAs(anyVerdict, m)
}

// reverted leaves open whether a revert by hand counts as a rollback that has left a release.
// One that changes only a count or a memory may also be read as tuning.
func (m model) reverted(r role, target release) []model {
	was, ranAs := m.jobs[r], m.editions[target.editions[r]].ranAs
	back := m.with(func(m *model) {
		job := &m.jobs[r]
		job.edition, job.backAt, job.isEdited, job.isStale = target.editions[r], len(m.releases), false, false
		job.said, job.runs = target.files[r].withSecret(ranAs.secret), ranAs
	})
	left := back.with(func(m *model) { m.editions[was.edition].isGood = false })
	readings := slices.Concat(back.afterMoveOfOne(r), left.afterMoveOfOne(r))
	if was.runs.count, was.runs.memory = ranAs.count, ranAs.memory; was.runs == ranAs {
		readings = append(readings, m.with(func(m *model) { m.jobs[r].runs = ranAs }))
	}
	return readings
}
