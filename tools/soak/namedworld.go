package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// namedWorld is what the steps of a named release's sequence act on.
type namedWorld struct {
	*cluster
	program, dir, name string
	jobs               map[role]*world
	now                namedState
	model              model
}

// namedState is the cluster at rest, and what `status` says of it.
type namedState struct {
	jobs   map[role]state
	record storedRecord
	// secrets has the items of web's variable, which may outlive the job.
	secrets api.VariableItems
	status  run
}

func (s namedState) String() string {
	text := fmt.Sprintf("releases %v", s.record.releases)
	for _, job := range roles() {
		text += fmt.Sprintf("\n %s: %s", job, s.jobs[job])
		if live := s.jobs[job].job; live != nil {
			text += fmt.Sprintf("\n  cpu %d, memory %d, meta %v", *resourcesOf(live).CPU, *resourcesOf(live).MemoryMB, live.Meta)
		}
	}
	return text + "\n status:\n  | " + strings.ReplaceAll(strings.TrimSpace(s.status.log), "\n", "\n  | ")
}

func shapeOf(job role) shape {
	if job == migrate {
		return shape{Type: api.JobTypeBatch, Count: 1}
	}
	return shape{Type: api.JobTypeService, Count: 1, Deployments: true, Scaling: job == web, Secrets: job == web}
}

// playNamed takes a new name through a sequence, up to the first step that breaks a promise. The model is void after that.
func playNamed(ctx context.Context, c *cluster, program, dir string, seq sequence) (ending, error) {
	w := &namedWorld{cluster: c, program: program, dir: dir, name: c.newJobID(), jobs: map[role]*world{}, model: newModel()}
	for _, job := range roles() {
		w.jobs[job] = &world{cluster: c, jobID: w.name + "-" + string(job)}
		if err := w.jobs[job].prepare(ctx); err != nil {
			return ending{}, err
		}
	}
	end, err := w.playSteps(ctx, seq)
	if errors.As(err, new(stuckError)) {
		end.abandoned, err = err, nil
	}
	for _, job := range w.jobs {
		_, _, stopErr := c.api.Jobs().Deregister(job.jobID, false, nil)
		err = errors.Join(err, stopErr)
	}
	return end, err
}

func (w *namedWorld) playSteps(ctx context.Context, seq sequence) (end ending, _ error) {
	done, began := sequence{seed: seq.seed}, time.Now()
	for _, s := range seq.named {
		if !s.applies(w) {
			continue
		}
		seen, err := w.observe(ctx, s)
		if err != nil {
			return end, fmt.Errorf("%s: %w", s, err)
		}
		end.played++
		done.named = append(done.named, s)
		if broken := brokenNamedChecks(seen, done); len(broken) > 0 {
			lostNode, err := w.missedHeartbeatSince(began)
			if lostNode {
				end.abandoned = fmt.Errorf("%s: a node missed its heartbeat", s)
			} else {
				end.violations = broken
			}
			return end, err
		}
		w.now, w.model = seen.after, seen.modelAfter
	}
	return end, nil
}

func (w *namedWorld) observe(ctx context.Context, s namedStep) (o namedObservation, err error) {
	o = namedObservation{name: w.name, step: s, before: w.now, modelBefore: w.model}
	if o.runs, err = s.perform(ctx, w); err != nil {
		return o, err
	}
	if o.after.jobs, err = w.settle(ctx); err != nil {
		return o, err
	}
	if o.after.record, err = w.readRecord(); err != nil {
		return o, err
	}
	if o.after.secrets, err = w.jobs[web].readStored(); err != nil {
		return o, err
	}
	o.after.status, err = w.execute(ctx, w.program, invocation{args: []string{"status", "--release", w.name}}, killPoint{})
	o.modelAfter = w.model.after(o)
	return o, err
}

// settle waits until every job is at rest, and has stayed so from one look to the next.
func (w *namedWorld) settle(ctx context.Context) (map[role]state, error) {
	last := map[role]state{}
	err := await(ctx, "Nomad to come to rest", func() (bool, error) {
		stayedAtRest := true
		for role, job := range w.jobs {
			now, err := job.look()
			if err != nil {
				return false, err
			}
			stayedAtRest = stayedAtRest && last[role].isAtRest() && now.isAtRest() && last[role].index == now.index
			last[role] = now
		}
		return stayedAtRest, nil
	})
	return last, err
}

// invocationOf writes the files that a command needs.
func (w *namedWorld) invocationOf(c namedCommand) (invocation, error) {
	if c.verb != "deploy" {
		return invocation{args: slices.Concat([]string{c.verb, "--release", w.name}, c.flags)}, nil
	}
	settings := map[role]string{web: "needs: backend, secrets: " + secretName, migrate: "once: true"}
	if c.commit.has(migrate) {
		settings[backend] = "needs: migrate"
	}
	manifest := fmt.Sprintf("version: 1\nname: %s\njobs:\n", w.name)
	for _, job := range roles() {
		if !c.commit.has(job) {
			continue
		}
		file := fmt.Sprintf("%s-%s.nomad.hcl", c.commit.sha, job)
		text, err := jobFile(w.jobs[job].jobID, shapeOf(job), c.commit.files[job])
		if err = errors.Join(err, os.WriteFile(filepath.Join(w.dir, file), []byte(text), 0o600)); err != nil {
			return invocation{}, err
		}
		manifest += fmt.Sprintf("  %s: {file: %s, %s}\n", job, file, settings[job])
	}
	path := filepath.Join(w.dir, c.commit.sha+".yml")
	return invocation{
		args: slices.Concat([]string{"deploy", "--manifest", path}, c.flags),
		env:  []string{"GITHUB_SHA=" + c.commit.sha, "DEPLOY_SECRET_" + secretName + "=" + secretOf(c.commit.files[web].name())},
	}, os.WriteFile(path, []byte(manifest), 0o600)
}

// freeLock releases a killed run's lock with the lock's own ID, which saves 35 s.
func (w *namedWorld) freeLock() error {
	lock, _, err := w.api.Variables().Peek(w.recordPath()+"lock", nil)
	if lock == nil || lock.Lock == nil {
		return err
	}
	lock.Items = nil
	_, _, err = w.api.Variables().ReleaseLock(lock, nil)
	// A request that the run had sent before its end may have released it meanwhile.
	if still, _, _ := w.api.Variables().Peek(w.recordPath()+"lock", nil); still == nil || still.Lock == nil {
		return nil
	}
	return err
}
