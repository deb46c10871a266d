package rollback_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// retained is how many versions Nomad keeps, and how many sources.
const retained = 6

// past makes the versions of one job as Nomad and the program do. docs/record-format.md says which source each gets.
type past struct {
	// versions is oldest first. It has also those that Nomad would have dropped.
	versions []receipt.Version
	// clock is shared by the jobs of one cluster.
	clock *int64
	steps []string
}

func newPast() *past { return &past{clock: new(int64)} }

func jobWith(code string, memory int) *api.Job {
	task := &api.Task{Name: "t", Env: map[string]string{"CODE": code}, Resources: &api.Resources{MemoryMB: &memory}}
	return jobspec.Canonical(&api.Job{ID: new("j"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{task}}}})
}

func codeOf(job *api.Job) string { return job.TaskGroups[0].Tasks[0].Env["CODE"] }

func (p *past) live() receipt.Version { return p.versions[len(p.versions)-1] }

func (p *past) next() uint64 { return uint64(len(p.versions)) }

func (p *past) add(job *api.Job, stable bool, stored *receipt.Receipt) {
	job = jobspec.Clone(job)
	*p.clock++
	job.Version, job.Stable, job.CreateIndex, job.SubmitTime = new(p.next()), &stable, new(uint64(1)), new(*p.clock)
	p.versions = append(p.versions, receipt.NewVersion(job, stored))
}

func (p *past) register(job *api.Job, stable bool, written receipt.Receipt) {
	written.Version = p.next()
	p.add(job, stable, &written)
}

func (p *past) deploy(job *api.Job, stable bool, deploy string) {
	p.register(job, stable, receipt.Receipt{Digest: fmt.Sprint(codeOf(job), *job.TaskGroups[0].Tasks[0].Resources.MemoryMB), Said: jobspec.SizesOf(job), Deploy: deploy})
}

func (p *past) goBack(to *rollback.Release, stable, isUndo bool) {
	old := jobspec.Value(to.Receipt)
	p.register(to.Job(), stable, receipt.Receipt{Digest: old.Digest, Said: old.Said, RollbackFrom: p.live().Job.Version, RollbackTo: to.Job().Version, IsUndo: isUndo})
}

// history reads what Nomad would retain: the newest versions, of which the oldest gives way to the newest stable one.
func (p *past) history() rollback.History {
	var kept []receipt.Version
	for _, v := range p.versions {
		kept = slices.Insert(kept, 0, v)
		if len(kept) <= retained {
			continue
		}
		dropped := retained
		if slices.IndexFunc(kept, func(v receipt.Version) bool { return *v.Job.Stable }) == retained {
			dropped--
		}
		kept = slices.Delete(kept, dropped, dropped+1)
	}
	return rollback.HistoryOf(kept, nil)
}

// do plays steps such as "deploy:a". One that makes a version ends with "!" if that does not become healthy.
func (p *past) do(steps string) *past {
	for step := range strings.FieldsSeq(steps) {
		p.steps = append(p.steps, step)
		step, fails := strings.CutSuffix(step, "!")
		verb, word, _ := strings.Cut(step, ":")
		number, _ := strconv.Atoi(word)
		p.play(verb, word, number, !fails)
	}
	return p
}

func (p *past) play(verb, word string, number int, stable bool) {
	switch verb {
	case "deploy":
		p.deploy(jobWith(word, 64), stable, word)
		return
	case "run":
		// This is nomad job run, which stores a source of its own.
		p.add(jobWith(word, 64), stable, nil)
		return
	}
	live, ofVersion0 := p.live(), p.versions[0].Receipt
	job := jobspec.Clone(live.Job)
	switch verb {
	case "resize":
		p.deploy(jobWith(codeOf(job), number), stable, word)
	case "force", "checked":
		job.SetMeta(jobspec.RolloutMarker, fmt.Sprint(p.next()))
		job.Stop = new(false)
		said := p.history().LiveRelease().Said()
		p.register(job, stable, receipt.Receipt{Said: said, HasChecks: verb == "checked"})
	case "scale":
		job.TaskGroups[0].Count = &number
		p.add(job, *job.Stable, live.Receipt)
	case "stop":
		job.Stop = new(true)
		p.add(job, *job.Stable, live.Receipt)
	case "start":
		job.Stop = new(false)
		p.add(job, stable, ofVersion0)
	case "tune":
		job.TaskGroups[0].Tasks[0].Resources.MemoryMB = &number
		p.add(job, stable, ofVersion0)
	case "edit":
		job.TaskGroups[0].Tasks[0].Env["CODE"] = word
		p.add(job, stable, ofVersion0)
	case "revert":
		p.add(p.versions[number].Job, stable, p.versions[number].Receipt)
	case "rollback":
		h := p.history()
		step, _ := h.Target(false)
		p.goBack(h.ReleaseAt(step), stable, false)
	case "to":
		_, release, _ := p.history().Named(uint64(number))
		p.goBack(release, stable, false)
	default:
		panic("no such step: " + verb)
	}
}

// target returns the code that a rollback ends on, or "refused".
func (p *past) target() string {
	h := p.history()
	step, err := h.Target(false)
	if err != nil {
		return "refused"
	}
	return codeOf(h.ReleaseAt(step).Job())
}
