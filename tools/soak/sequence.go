package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// sequenceLength is how many steps are drawn. Those that do not apply are left out.
const sequenceLength = 16

// sequence is all that a seed fixes.
type sequence struct {
	seed  uint64
	shape shape
	steps []step
}

func (s sequence) without(from, to int) sequence {
	s.steps = slices.Delete(slices.Clone(s.steps), from, to)
	return s
}

// generate gives odd seeds a name.
func generate(seed uint64) sequence {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	seq := sequence{seed: seed, steps: []step{push{}}}
	seq.shape = shape{isNamed: seed%2 == 1, hasMigration: d.percent(60), hasCanary: d.percent(50), autoReverts: d.percent(50), isProbed: d.percent(50)}
	seq.shape.isTested = seq.shape.isProbed && seed%4 < 2
	for number := 1; number < sequenceLength; number++ {
		seq.steps = append(seq.steps, d.step(number))
	}
	return seq
}

type dice struct{ *rand.Rand }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// step has the table of steps. A new row changes what every seed means.
func (d dice) step(number int) step {
	job := oneOf(d, web, web, web, backend, backend, report)
	var only scope
	if d.percent(25) {
		only = scope{job}
	}
	back := goBack{rollback{only: only, restoresSecrets: d.percent(12), isDryRun: d.percent(5)}, d.mishap()}
	handBuild := fmt.Sprint("hand-", number)
	var choices []step
	for _, row := range []struct {
		weight int
		step   step
	}{
		{36, d.push(number)},
		{6, redeploy{back: d.IntN(3), event: pushEvent, attempt: oneOf(d, 1, 2)}},
		{5, redeploy{back: d.IntN(3), event: oneOf(d, dispatchEvent, "")}},
		{8, again{}},
		{7, approve{d.percent(30), d.mishap()}},
		{17, back},
		{3, goBack{rollback{only: only}, mishap{oldBuildsCrash: scope{oneOf(d, web, backend)}}}},
		{3, halt{stop{oneOf(d, nil, scope{job})}, d.mishap()}},
		{2, force{}},
		{4, byHand{work: scaleJob, job: job, value: oneOf(d, 3, 4)}},
		{5, byHand{work: tuneMemory, job: job, value: 100 + number}},
		{4, byHand{work: editCode, job: job, build: handBuild}},
		{4, byHand{work: runStale, job: job, build: handBuild}},
		{4, byHand{work: revertJob, job: job}},
		{1, byHand{work: stopJob, job: job}},
		{3, byHand{work: promoteJob, job: web}},
		{2, byHand{work: collectJobs, job: migrate}},
	} {
		choices = append(choices, slices.Repeat([]step{row.step}, row.weight)...)
	}
	return oneOf(d, choices...)
}

func (d dice) push(number int) push {
	p := push{number: number, rollsBack: d.percent(50), holdsCanaries: d.percent(40), mishap: d.mishap()}
	p.isAbandoned = p.kill.request > 0 && d.percent(40)
	for range oneOf(d, 1, 1, 2, 3) {
		service := oneOf(d, web, backend)
		p.edits = append(p.edits, oneOf(d,
			edit{web, goodBuild}, edit{web, goodBuild}, edit{backend, goodBuild}, edit{report, goodBuild}, edit{migrate, goodBuild},
			edit{oneOf(d, service, report), memoryEdit}, edit{service, memoryEdit}, edit{service, countEdit}, edit{web, configEdit}, edit{web, secretEdit},
		))
	}
	if d.percent(30) {
		p.edits = append(p.edits, oneOf(d, edit{web, crashingBuild}, edit{backend, crashingBuild}, edit{web, wrongBuild}))
	}
	return p
}

func (d dice) mishap() mishap {
	if !d.percent(25) {
		return mishap{}
	}
	kill := killPoint{request: 1 + d.IntN(40), lands: d.percent(60)}
	if d.percent(60) {
		kill.request, kill.onlyWrites = 1+d.IntN(7), true
	}
	return mishap{kill: kill, pauses: d.percent(50)}
}
