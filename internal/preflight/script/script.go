// Package script runs users' Starlark, for policy and for placement. It is the
// only user of the Starlark library.
//
// Each call runs in a process of its own, with no environment. Starlark cannot
// limit its memory, nor stop in the middle of a built-in function; a process can
// be ended at any point.
package script

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/child"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Script is a file that has loaded. It is safe for concurrent use.
type Script struct {
	// Checks and Places say which functions it defines.
	Checks, Places bool

	file, source string
	runner       *Runner
}

// Runner loads scripts, and runs no more of their calls at a time than there are cores.
type Runner struct {
	executable string
	observer   result.Observer
	slots      chan struct{}
}

// NewRunner returns a Runner. executable must call Serve when given ChildCommand.
func NewRunner(executable string, observer result.Observer) *Runner {
	return &Runner{executable: executable, observer: observer, slots: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// Load runs a script's top level. The Script is nil if a finding is an error.
func (r *Runner) Load(ctx context.Context, file string, data []byte) (*Script, result.Findings) {
	source, line, err := textfile.Decode(data)
	if err != nil {
		return nil, result.Findings{result.Errorf(result.CodeScript, "%v.", err).At(result.Place{File: file, Line: line})}
	}
	s := &Script{file: file, source: string(source), runner: r}
	c := &call{Script: s}
	if c.run(ctx, task{}); c.findings.Refused() {
		return nil, c.findings
	}
	s.Checks, s.Places = c.ending.Checks, c.ending.Places
	return s, c.findings
}

// Weigh sets the levels of a script's denials. It has no say on a script that did not finish.
type Weigh func(result.Findings) result.Findings

// Check returns all that the scripts' check functions find in a job.
func Check(ctx context.Context, scripts []*Script, job *api.Job, weigh Weigh) (findings result.Findings) {
	for _, s := range scripts {
		if s.Checks {
			c := &call{Script: s, job: *job.ID}
			c.run(ctx, task{Function: checkFunction, Job: jobspec.Canonical(job)})
			findings = slices.Concat(findings, weigh(c.denials), c.findings)
		}
	}
	return findings
}

// Nodes answers what a script asks about a candidate, by its ID.
type Nodes interface {
	Labels(ctx context.Context, id string) (meta, attributes map[string]string, err error)
	Resources(ctx context.Context, id string) (node.Capacity, error)
	State(ctx context.Context, id string) (node.State, error)
}

// Place returns the IDs of the candidates that the script chose for a group, or
// none if it leaves that to Nomad. An error is one of nodes.
func (s *Script) Place(ctx context.Context, request Request, need node.Need, candidates []Candidate, nodes Nodes, weigh Weigh) ([]string, result.Findings, error) {
	c := &call{Script: s, job: request.Job, nodes: nodes}
	c.run(ctx, task{Function: placeFunction, Request: request, Need: need, Candidates: candidates})
	return c.ending.Target, append(weigh(c.denials), c.findings...), c.nodesErr
}

// call is the parent's side of one process.
type call struct {
	*Script
	// job is empty while the script loads.
	job   string
	nodes Nodes

	// line is the last that the child told of.
	line int
	// denials are from deny and warn, and findings are all others.
	denials, findings result.Findings
	nodesErr          error
	ending            ending
}

// run leaves an error among the findings, or in nodesErr, unless the script ran to its end.
func (c *call) run(ctx context.Context, t task) {
	t.File, t.Source = c.file, c.source
	ended, exit := c.converse(ctx, t)
	switch {
	case c.nodesErr != nil:
	case ended && c.ending.Failed:
		c.findings = append(c.findings, c.finding(result.Error, result.CodePolicy, c.ending.Error))
	case ended && c.ending.Error != "":
		c.findings = append(c.findings, c.finding(result.Error, result.CodeScript, c.ending.Error))
	case ended:
	case exit.IsOutOfMemory:
		c.findings = append(c.findings, c.finding(result.Error, result.CodeScript, tooMuchMemory))
	default:
		c.findings = append(c.findings, c.finding(result.Error, result.CodeScript, fmt.Sprintf("the script's process ended early (%s).", exit.Cause)))
	}
}

func (c *call) converse(ctx context.Context, t task) (ended bool, _ child.Exit) {
	select {
	case c.runner.slots <- struct{}{}:
		defer func() { <-c.runner.slots }()
	case <-ctx.Done():
		return false, child.Exit{Cause: context.Cause(ctx).Error()}
	}
	process, err := child.Program{Executable: c.runner.executable, Command: ChildCommand, Env: []string{}}.Start(ctx)
	if err != nil {
		return false, child.Exit{Cause: err.Error()}
	}
	defer process.KillAfter(ctx)()
	answers, messages := json.NewEncoder(process), json.NewDecoder(process)
	for err = answers.Encode(t); err == nil && !ended; {
		var m message
		if err = messages.Decode(&m); err != nil {
			break
		}
		switch c.line = m.Line; {
		case m.Said != nil:
			c.hear(*m.Said)
		case m.Question != nil:
			var a answer
			if a, c.nodesErr = c.answer(ctx, *m.Question); c.nodesErr == nil {
				err = answers.Encode(a)
			}
			ended = c.nodesErr != nil
		case m.Ending != nil:
			c.ending, ended = *m.Ending, true
		}
	}
	return ended, process.Stop(err)
}

func (c *call) answer(ctx context.Context, q question) (a answer, err error) {
	switch q.Topic {
	case aboutLabels:
		a.Meta, a.Attributes, err = c.nodes.Labels(ctx, q.NodeID)
	case aboutResources:
		a.Resources, err = c.nodes.Resources(ctx, q.NodeID)
	case aboutState:
		a.State, err = c.nodes.State(ctx, q.NodeID)
	}
	return a, err
}

func (c *call) hear(s said) {
	switch s.Function {
	case "deny":
		c.denials = append(c.denials, c.finding(result.Error, result.CodePolicy, s.Text))
	case "warn":
		c.denials = append(c.denials, c.finding(result.Warning, result.CodePolicy, s.Text))
	default:
		level := map[string]string{"log_warn": " warns", "log_error": " reports an error"}[s.Function]
		c.runner.observer.Event(result.Event{Job: c.job, Text: filepath.Base(c.file) + level + ": " + s.Text})
	}
}

func (c *call) finding(level result.Level, code result.Code, text string) result.Finding {
	if c.job != "" {
		text = fmt.Sprintf("job %q: %s", c.job, text)
	}
	return result.Finding{Level: level, Code: code, Message: text, Place: result.Place{File: c.file, Line: c.line}}
}
