package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// isNamed picks two seeds in five, both even and odd ones.
func isNamed(seed uint64) bool { return seed%5 == 1 || seed%5 == 3 }

// role is a job's name in the manifest.
type role string

const (
	// web has a secret and a scaling block, and needs the backend.
	web     role = "web"
	backend role = "backend"
	// extra is the job that comes and goes.
	extra role = "extra"
	// migrate is a once job, which the backend needs.
	migrate role = "migrate"
)

func services() []role { return []role{web, backend, extra} }
func roles() []role    { return append(services(), migrate) }

// commit is the files of a named release.
type commit struct {
	sha   string
	files map[role]release
}

func (c commit) has(job role) bool {
	_, has := c.files[job]
	return has
}

func (c commit) crashes() bool {
	return slices.ContainsFunc(roles(), func(job role) bool { return c.files[job].quality == crashing })
}

// hasServicesOf ignores memory.
func (c commit) hasServicesOf(other commit) bool {
	return !slices.ContainsFunc(services(), func(job role) bool { return c.files[job].number != other.files[job].number })
}

func (c commit) String() string {
	var jobs []string
	for _, job := range slices.Sorted(maps.Keys(c.files)) {
		jobs = append(jobs, fmt.Sprintf("%s %s %d MB", job, c.files[job].name(), c.files[job].memory))
	}
	return fmt.Sprintf("%s (%s)", c.sha, strings.Join(jobs, ", "))
}

// namedStep is a step of a named release's sequence.
type namedStep interface {
	fmt.Stringer
	applies(w *namedWorld) bool
	perform(ctx context.Context, w *namedWorld) ([]run, error)
}

// namedGenerator draws each commit as a change to the last one that does not crash.
type namedGenerator struct {
	*generator
	lastGood, last commit
	// serial makes each commit, job file and value from outside unlike any before it.
	serial int
}

func (g *generator) drawNamedSteps() []namedStep {
	n := &namedGenerator{generator: g, lastGood: commit{files: map[role]release{}}}
	first := n.commit(func(files map[role]release) {
		for _, job := range roles() {
			if job == web || job == backend || g.percent(50) {
				n.revise(files, job, good)
			}
		}
	})
	steps := []namedStep{n.deploy(first)}
	for len(steps) < sequenceLength-1 {
		steps = append(steps, n.drawStep())
	}
	return append(steps, namedCommand{verb: "stop", flags: []string{"--purge"}})
}

func (g *namedGenerator) drawStep() namedStep {
	var urn []func() namedStep
	add := func(weight int, draw func() namedStep) {
		urn = append(urn, slices.Repeat([]func() namedStep{draw}, weight)...)
	}
	add(12, func() namedStep { return g.deploy(g.commit(g.reviseSome)) })
	add(10, func() namedStep { return g.deploy(g.commit(g.breakOne)) })
	add(4, func() namedStep { return g.deploy(g.last) })
	add(4, func() namedStep { return g.deploy(g.commit(func(map[role]release) {})) })
	add(9, func() namedStep { return g.deploy(g.commit(g.editMemory)) })
	add(11, func() namedStep { return g.deploy(g.commit(g.addOrRemove)) })
	add(16, func() namedStep { return g.command(namedCommand{verb: "rollback", flags: g.someOf("--prune")}) })
	add(4, func() namedStep { return g.command(namedCommand{verb: "stop"}) })
	add(6, func() namedStep { return twoDeploys{g.commit(g.reviseSome), g.commit(g.reviseSome)} })
	add(4, func() namedStep { return g.meddle(scaleJob, 2+g.random.IntN(2)) })
	add(3, func() namedStep { return g.meddle(tuneCPU, leastTuned+g.next()) })
	add(5, func() namedStep { return g.meddle(tuneMemory, leastTuned+g.next()) })
	add(5, func() namedStep { return g.meddle(editJob, g.next()) })
	add(2, func() namedStep { return g.meddle(stopJob, 0) })
	add(4, func() namedStep { return namedGarbage{} })
	return urn[g.random.IntN(len(urn))]()
}

func (g *namedGenerator) next() int {
	g.serial++
	return g.serial
}

func (g *namedGenerator) commit(change func(files map[role]release)) commit {
	g.last = commit{sha: fmt.Sprint("commit", g.next()), files: maps.Clone(g.lastGood.files)}
	change(g.last.files)
	if !g.last.crashes() {
		g.lastGood = g.last
	}
	return g.last
}

func (g *namedGenerator) anyService() role {
	present := slices.DeleteFunc(services(), func(job role) bool { return !g.lastGood.has(job) })
	return present[g.random.IntN(len(present))]
}

func (g *namedGenerator) revise(files map[role]release, job role, q quality) {
	files[job] = release{number: g.next(), quality: q, memory: max(files[job].memory, 10)}
}

func (g *namedGenerator) reviseSome(files map[role]release) {
	g.revise(files, g.anyService(), good)
	for _, job := range roles() {
		if g.lastGood.has(job) && g.percent(30) {
			g.revise(files, job, good)
		}
	}
}

func (g *namedGenerator) breakOne(files map[role]release) {
	if g.percent(50) {
		g.reviseSome(files)
	}
	if g.percent(25) {
		g.editMemory(files)
	}
	if g.percent(20) {
		g.addOrRemove(files)
	}
	job := g.anyService()
	g.revise(files, job, crashing)
}

func (g *namedGenerator) editMemory(files map[role]release) {
	job := g.anyService()
	file := files[job]
	file.memory = 10 + g.next()%(leastTuned-10)
	files[job] = file
}

func (g *namedGenerator) addOrRemove(files map[role]release) {
	if g.lastGood.has(extra) {
		delete(files, extra)
	} else {
		g.revise(files, extra, good)
	}
}

func (g *namedGenerator) someOf(flags ...string) []string {
	return slices.DeleteFunc(flags, func(string) bool { return g.percent(50) })
}

func (g *namedGenerator) deploy(c commit) namedStep {
	return g.command(namedCommand{verb: "deploy", commit: c, flags: g.someOf("--prune", "--rollback")})
}

func (g *namedGenerator) meddle(how meddling, value int) namedStep {
	return meddle{job: g.anyService(), how: how, value: value}
}

// command decides whether the command is killed, and whether it is then run again.
func (g *namedGenerator) command(c namedCommand) namedStep {
	switch {
	case g.percent(10):
		c.kill = killPoint{request: 1 + g.random.IntN(50), lands: g.percent(50)}
	case g.percent(25):
		c.kill = killPoint{request: 1 + g.random.IntN(12), onlyWrites: true, lands: g.percent(70)}
	default:
		c.again = g.percent(20)
		return c
	}
	c.again, c.leavesLock = g.percent(50), g.percent(8)
	return c
}
