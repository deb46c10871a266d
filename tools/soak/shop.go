package main

import (
	"fmt"
	"slices"
	"strings"
)

// role is one of the jobs that a sequence deploys. Each comes after those that it needs.
type role int

const (
	// migrate is a batch job. With a name, it is `once`.
	migrate role = iota
	// report is periodic.
	report
	// backend is a service that needs migrate.
	backend
	// web is a service that needs backend. It has config, a secret and a scaling block, and any canaries and probes.
	web
	roleCount
)

func (r role) String() string  { return [...]string{"migrate", "report", "backend", "web"}[r] }
func (r role) isService() bool { return r == backend || r == web }

// scope is a set of jobs.
type scope []role

// allButBatch returns the jobs that can go back.
func allButBatch() scope { return scope{report, backend, web} }

func (s scope) where(holds func(role) bool) scope {
	return slices.DeleteFunc(slices.Clone(s), func(r role) bool { return !holds(r) })
}

func (s scope) has(r role) bool                 { return slices.Contains(s, r) }
func (s scope) some(holds func(role) bool) bool { return slices.ContainsFunc(s, holds) }
func (s scope) all(holds func(role) bool) bool  { return len(s.where(holds)) == len(s) }

// shape is what all commits of a sequence have in common.
type shape struct {
	isNamed, hasMigration, hasCanary, autoReverts, isProbed bool
	// isTested says that a verify-job makes the probe, in the place of the runner.
	isTested bool
}

func (s shape) jobs() scope {
	if s.hasMigration {
		return append(scope{migrate}, allButBatch()...)
	}
	return allButBatch()
}

func (s shape) String() string {
	name := "no name"
	if s.isNamed {
		name = "named"
	}
	return name + when(s.hasMigration, ", migration") + when(s.hasCanary, ", canary") + when(s.autoReverts, ", auto_revert") + when(s.isProbed, ", probe") + when(s.isTested, " by a verify-job")
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// spec is all that varies in a job: as its file and its inputs say it, or as Nomad has it.
type spec struct {
	// build stands for the code. Its first word says how it behaves.
	build          string
	count, memory  int
	config, secret string
}

const (
	goodBuild = "good"
	// A crashingBuild exits at once. A wrongBuild is healthy, and fails its probe.
	crashingBuild = "crashing"
	wrongBuild    = "wrong"
	// secretPrefix starts the value of every secret.
	secretPrefix = "hush-hush-"
)

func (s spec) crashes() bool { return strings.HasPrefix(s.build, crashingBuild) }
func (s spec) isWrong() bool { return strings.HasPrefix(s.build, wrongBuild) }
func (s spec) isBad() bool   { return s.crashes() || s.isWrong() }

func (s spec) withSecret(secret string) spec {
	s.secret = secret
	return s
}

func (s spec) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s x%d %dMB %s %s", s.build, s.count, s.memory, s.config, s.secret))
}

// commit is what one deploy says of every job, with the secret that it was given.
type commit [roleCount]spec

func firstCommit() commit {
	first := spec{build: goodBuild + "-0", count: 1, memory: 16}
	files := commit{first, first, first, first}
	files[web].config, files[web].secret = "level-0", secretPrefix+"0"
	return files
}
