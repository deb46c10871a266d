package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/nomad/api"
)

const sequenceLength = 12

// sequence is the life of one job, or of one named release. All of it follows from the seed.
type sequence struct {
	seed  uint64
	shape shape
	steps []step
	// named takes the place of shape and steps if the seed isNamed.
	named []namedStep
}

func (s sequence) subject() string {
	if isNamed(s.seed) {
		return "named release"
	}
	return s.shape.String()
}

// lines describes each step.
func (s sequence) lines() (lines []string) {
	for _, step := range s.steps {
		lines = append(lines, step.String())
	}
	for _, step := range s.named {
		lines = append(lines, step.String())
	}
	return lines
}

// without returns a copy that lacks the steps from start up to end.
func (s sequence) without(start, end int) sequence {
	if isNamed(s.seed) {
		s.named = slices.Delete(slices.Clone(s.named), start, end)
	} else {
		s.steps = slices.Delete(slices.Clone(s.steps), start, end)
	}
	return s
}

// step is a run of the program, or something that happens to the cluster.
type step interface {
	fmt.Stringer
	// applies reports whether the step makes sense now. One that does not is skipped and not counted.
	applies(w *world) bool
	// perform returns the runs of the program that it made, if any.
	perform(ctx context.Context, w *world) ([]run, error)
}

// choice is a kind of step, and how often it is drawn beside the others.
type choice struct {
	weight int
	// fits says whether the step is of use for the sequence's shape.
	fits bool
	draw func() step
}

// choices is the table of steps. A new kind of step needs a type and a row here.
func (g *generator) choices() []choice {
	forever := g.shape.runsForever()
	return []choice{
		{14, true, func() step { return g.deployNew(good) }},
		{12, true, func() step { return g.deployNew(crashing) }},
		{3, true, func() step { return g.deployNew(slow) }},
		{3, forever, func() step { return g.deployNew(late) }},
		{4, g.shape.Type == api.JobTypeSystem, func() step { return g.command(deploy{release: release{quality: misplaced}}) }},
		{1, forever, func() step { return g.command(deploy{release: release{quality: retyped}}) }},
		{18, true, func() step { return g.deploy(g.newest()) }},
		{6, true, func() step { return g.deploy(g.anyRelease()) }},
		{10, g.shape.Canary, func() step { return g.command(promote{g.newest()}) }},
		{5, g.shape.Canary, func() step { return g.command(promote{g.anyRelease()}) }},
		{12, forever, func() step { return g.command(rollback{}) }},
		{4, true, func() step { return g.command(stop{}) }},
		{8, g.shape.Type == api.JobTypeService, func() step { return scale{count: g.random.IntN(4)} }},
		{5, forever, func() step { return killTask{} }},
		{3, forever, func() step { return crashOnce{} }},
		{3, forever, func() step { return stopAllocation{} }},
		{3, forever, func() step { return toggleDatabase{} }},
		{3, true, func() step { return toggleFreeze{} }},
		{3, true, func() step { return collectGarbage{} }},
	}
}

type generator struct {
	random   *rand.Rand
	shape    shape
	releases []release
}

func generate(seed uint64) sequence {
	g := &generator{random: rand.New(rand.NewPCG(seed, 0))}
	if isNamed(seed) {
		return sequence{seed: seed, named: g.drawNamedSteps()}
	}
	g.shape = g.drawShape()
	g.shape.Secrets = seed%2 == 0
	steps := []step{g.deployNew(good)}
	for len(steps) < sequenceLength {
		steps = append(steps, g.drawStep())
	}
	return sequence{seed: seed, shape: g.shape, steps: steps}
}

func (g *generator) percent(chance int) bool { return g.random.IntN(100) < chance }

func (g *generator) drawShape() shape {
	if g.percent(10) {
		return shape{Type: api.JobTypeBatch, Count: 1 + g.random.IntN(2), Reschedule: g.percent(30)}
	}
	s := shape{Type: api.JobTypeSystem, Count: 1, Deployments: g.percent(75)}
	s.AutoRevert = s.Deployments && g.percent(35)
	if g.percent(20) {
		return s
	}
	s.Type = api.JobTypeService
	s.Count = 1 + g.random.IntN(3)
	s.Canary = s.Deployments && g.percent(40)
	s.Scaling = g.percent(50)
	s.Reschedule = g.percent(30)
	return s
}

func (g *generator) drawStep() step {
	var urn []choice
	for _, c := range g.choices() {
		if c.fits {
			urn = append(urn, slices.Repeat([]choice{c}, c.weight)...)
		}
	}
	return urn[g.random.IntN(len(urn))].draw()
}

func (g *generator) newest() release { return g.releases[len(g.releases)-1] }

func (g *generator) anyRelease() release { return g.releases[g.random.IntN(len(g.releases))] }

func (g *generator) deployNew(q quality) step {
	g.releases = append(g.releases, release{number: len(g.releases) + 1, quality: q})
	return g.deploy(g.newest())
}

func (g *generator) deploy(r release) step {
	return g.command(deploy{release: r, rollback: g.percent(40), promote: g.shape.Canary && g.percent(40)})
}

// command decides whether the verb is run once, run twice, or killed and then run again.
func (g *generator) command(v verb) step {
	c := command{verb: v}
	switch {
	case g.percent(12):
		c.kill = killPoint{request: 1 + g.random.IntN(20), lands: g.percent(50)}
	case g.percent(14):
		c.kill = killPoint{request: 1 + g.random.IntN(3), onlyWrites: true, lands: g.percent(70)}
	case g.percent(85):
		return c
	}
	c.again = true
	c.pause = g.percent(50)
	return c
}
