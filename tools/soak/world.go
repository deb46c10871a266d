package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/hashicorp/nomad/api"
)

// anyBuild lets every build of a service start.
const anyBuild = "any"

// world is what the steps of one sequence act on.
type world struct {
	*cluster
	program, dir, name string
	shape              shape
	probe              *httptest.Server
	// now is the state in which the last step left the cluster, once that was at rest.
	now state
	// readings has every model that fits all that has happened. They differ only where the rules leave a choice.
	readings []model
	// pushes has the deploys of new commits, the oldest first.
	pushes []deploy
	// runs counts the workflow's runs.
	runs int
	// lastVerb is that of the last step, or nil if that did not run the program.
	lastVerb verb
}

// newWorld returns a world that the caller must close.
func newWorld(ctx context.Context, c *cluster, program string, s shape) (w *world, err error) {
	w = &world{cluster: c, name: c.newName(), shape: s, readings: []model{newModel(s)}}
	w.probe = httptest.NewServer(http.HandlerFunc(w.answerProbe))
	if w.program, err = filepath.Abs(program); err != nil {
		return w, err
	}
	if w.dir, err = os.MkdirTemp("", "soak"); err != nil {
		return w, err
	}
	// A new server refuses variables until it has made its key.
	return w, await(ctx, "the server to take variables", func() (bool, error) {
		return errors.Join(w.letStart(backend, anyBuild), w.letStart(web, anyBuild)) == nil, nil
	})
}

func (w *world) close() {
	for _, r := range w.shape.jobs() {
		_, _, _ = w.API.Jobs().Deregister(w.id(r), false, nil)
	}
	w.probe.Close()
	_ = os.RemoveAll(w.dir)
}

func (w *world) id(r role) string { return w.name + "-" + r.String() }

// job is for choosing steps, which go only by what all readings agree on.
func (w *world) job(r role) jobModel { return w.readings[0].jobs[r] }

// letStart makes every other build of a service crash as it starts. What runs already stays up.
func (w *world) letStart(r role, build string) error {
	_, _, err := w.API.Variables().Create(&api.Variable{Path: "soak/" + w.id(r), Items: api.VariableItems{"starts": build}}, nil)
	return err
}

// answerProbe answers in the place of web's mock tasks.
func (w *world) answerProbe(reply http.ResponseWriter, _ *http.Request) {
	job, _, err := w.API.Jobs().Info(w.id(web), nil)
	if err != nil || specOf(job, nil).isWrong() {
		reply.WriteHeader(http.StatusInternalServerError)
	}
}

// settle waits until Nomad has nothing more to do, and has stayed so from one look to the next.
func (w *world) settle(ctx context.Context) (state, error) {
	var last *state
	err := await(ctx, "Nomad to come to rest", func() (bool, error) {
		now, err := w.look()
		before := last
		last = &now
		return before != nil && w.shape.jobs().all(func(r role) bool {
			return before[r].isAtRest(r) && now[r].isAtRest(r) && before[r].index == now[r].index
		}), err
	})
	return *last, err
}
