package receipt_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// past makes versions as Nomad does, and knows what the last file that still counts has said.
type past struct {
	// versions is oldest first, and meant has for each of them the memory that its file said.
	versions []receipt.Version
	meant    []int
	steps    []string
}

func (p *past) live() receipt.Version { return p.versions[len(p.versions)-1] }

func (p *past) add(step string, job *api.Job, stable bool, stored *receipt.Receipt, meant int) {
	job = jobspec.Canonical(job)
	job.Version, job.Stable = new(uint64(len(p.versions))), &stable
	p.versions, p.meant, p.steps = append(p.versions, receipt.NewVersion(job, stored)), append(p.meant, meant), append(p.steps, step)
}

func jobWith(code string, memory int) *api.Job {
	task := &api.Task{Name: "t", Env: map[string]string{"CODE": code}, Resources: &api.Resources{MemoryMB: &memory}}
	return &api.Job{ID: new("j"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{task}}}}
}

func (p *past) deploy(code string, memory int, stable bool) *past {
	job := jobWith(code, memory)
	p.add(fmt.Sprint("deploy ", code, " ", memory, " ", stable), job, stable, &receipt.Receipt{Version: uint64(len(p.versions)), Said: jobspec.SizesOf(job)}, memory)
	return p
}

// change makes a version of the live one, with the source that Nomad gives it.
func (p *past) change(step string, stored *receipt.Receipt, edit func(*api.Job)) *past {
	job := jobspec.Clone(p.live().Job)
	edit(job)
	p.add(step, job, true, stored, p.meant[len(p.meant)-1])
	return p
}

func (p *past) scale(count int) *past {
	return p.change(fmt.Sprint("scale ", count), p.live().Receipt, func(job *api.Job) { job.TaskGroups[0].Count = &count })
}

// tune is an edit through the API, which gets the source of version 0.
func (p *past) tune(memory int) *past {
	return p.change(fmt.Sprint("tune ", memory), p.versions[0].Receipt, func(job *api.Job) { job.TaskGroups[0].Tasks[0].Resources.MemoryMB = &memory })
}

func (p *past) stopAndStart() *past {
	p.change("stop", p.live().Receipt, func(job *api.Job) { job.Stop = new(true) })
	return p.change("start", p.versions[0].Receipt, func(job *api.Job) { job.Stop = new(false) })
}

func (p *past) revert(to int) *past {
	p.add(fmt.Sprint("revert to ", to), p.versions[to].Job, true, p.versions[to].Receipt, p.meant[to])
	return p
}

func (p *past) runByHand(code string, memory int) *past {
	p.add("nomad job run", jobWith(code, memory), true, nil, 0)
	return p
}

// baseline describes the memory that the baseline has, where Nomad retains some versions.
func (p *past) baseline(retained int) string {
	versions := slices.Clone(p.versions[max(0, len(p.versions)-retained):])
	slices.Reverse(versions)
	baseline := receipt.BaselineOf(versions, nil)
	var said []int
	for _, resources := range baseline.Said.Resources(jobspec.TaskName{Group: "g", Task: "t"}) {
		said = append(said, *resources.MemoryMB)
	}
	return fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(said))), baseline.IsInDoubt)
}

func TestBaselineOf(t *testing.T) {
	edited := func() *past { return new(past).deploy("a", 16, true).deploy("a", 64, true) }
	for name, test := range map[string]struct {
		past *past
		want string
	}{
		"our last deploy":                       {edited(), "[64] false"},
		"tuning":                                {edited().tune(128), "[64] false"},
		"tuning back to an earlier value":       {edited().tune(16), "[64] false"},
		"a revert of healthy resources alone":   {edited().revert(0), "[64] false"},
		"a revert of code too":                  {edited().deploy("b", 96, true).revert(1), "[64] false"},
		"auto_revert of an edit":                {edited().deploy("a", 96, false).revert(1), "[64] false"},
		"auto_revert to a tuned version":        {edited().tune(128).deploy("b", 96, false).revert(2), "[64] false"},
		"auto_revert to another tool's version": {new(past).runByHand("a", 16).deploy("a", 64, false).revert(0), "[16] false"},
		"a stale checkout":                      {edited().runByHand("old", 16), "[16] false"},
		"a fix by hand, with new resources":     {edited().runByHand("fix", 128), "[64] false"},
		"scalings that push ours out":           {edited().scale(2).scale(3).scale(4).scale(5).scale(6).scale(7), "[64] false"},
		"no receipt":                            {new(past).runByHand("a", 16).runByHand("a", 32), "[16 32] false"},
		"no receipt, and versions are dropped":  {new(past).runByHand("a", 16).scale(2).scale(3).scale(4).scale(5).scale(6).scale(7), "[16] true"},
	} {
		if got := test.past.baseline(6); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// While Nomad retains the versions, no sequence of events hides what the last file that still counts has said.
func TestTheBaselineIsTheFileThatTheLiveVersionComesFrom(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := new(past).deploy("first", 16, true)
		for step := range 1 + random.IntN(5) {
			// Every value is new, so that no step looks like another.
			memory, before := 20+step, len(p.versions)-1
			switch random.IntN(7) {
			case 0:
				p.deploy(fmt.Sprint(step), memory, true)
			case 1:
				p.deploy(p.live().Job.TaskGroups[0].Tasks[0].Env["CODE"], memory, true)
			case 2:
				p.deploy(p.live().Job.TaskGroups[0].Tasks[0].Env["CODE"], memory, false).revert(before)
			case 3:
				p.deploy(fmt.Sprint(step), memory, true).revert(random.IntN(before + 1))
			case 4:
				p.scale(2 + step)
			case 5:
				p.tune(100 + memory)
			case 6:
				p.stopAndStart()
			}
		}
		if got, want := p.baseline(len(p.versions)), fmt.Sprint([]int{p.meant[len(p.meant)-1]}, false); got != want {
			t.Fatalf("seed %d: after %q the baseline is %s, want %s", seed, p.steps, got, want)
		}
	}
}
