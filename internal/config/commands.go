package config

import (
	"slices"
)

// Command is what a run does.
type Command string

// The commands. Commands describes them.
const (
	Deploy   Command = "deploy"
	Check    Command = "check"
	Render   Command = "render"
	Plan     Command = "plan"
	Promote  Command = "promote"
	Rollback Command = "rollback"
	Stop     Command = "stop"
	Dispatch Command = "dispatch"

	WaitNodes Command = "wait-nodes"
	Cordon    Command = "cordon"
	Uncordon  Command = "uncordon"
	Drain     Command = "drain"
)

// NeedsCluster reports whether the command calls Nomad.
func (c Command) NeedsCluster() bool { return c != Check && c != Render }

// NeedsDefinition tells the commands that work on what a job says from those
// that need only its name.
func (c Command) NeedsDefinition() bool { return slices.Contains(defining(), c) }

func defining() []Command { return []Command{Deploy, Plan, Check, Render} }

// RunsScripts reports whether the command runs policy and placement scripts.
func (c Command) RunsScripts() bool { return slices.Contains(scripted(), c) }

func scripted() []Command { return []Command{Deploy, Plan, Check} }

// IsAboutNodes tells the commands that take nodes from those that take jobs.
func (c Command) IsAboutNodes() bool { return slices.Contains(nodeCommands(), c) }

func nodeCommands() []Command { return []Command{WaitNodes, Cordon, Uncordon, Drain} }

// CommandInfo is a command with its line of help.
type CommandInfo struct {
	Name Command
	Help string
}

// Commands lists every command, in the order of the help text.
func Commands() []CommandInfo {
	return []CommandInfo{
		{Deploy, "Check, plan, register, wait, and report."},
		{Check, "Check job files, schedules, artifacts and policy. Needs no cluster."},
		{Plan, "Check, and show what `deploy` would change. Writes nothing."},
		{Promote, "Promote healthy canaries, and wait for the rest of the rollout."},
		{Rollback, "Go back to the last stable version, or to `to-version`, and wait for it."},
		{Stop, "Stop a job, and wait until its tasks have ended."},
		{Dispatch, "Start a parameterized job, or a periodic one now; wait, and show its output."},
		{Render, "Print one job as JSON, as `nomad job run -output` does. CLI only."},
		{WaitNodes, "Wait until nodes have joined, and are ready and eligible."},
		{Cordon, "Make nodes ineligible for new work. Nothing is moved."},
		{Uncordon, "Make nodes eligible again, and end their drain."},
		{Drain, "Move the work off nodes, and wait until it is healthy elsewhere."},
	}
}

func commandNames() (names []string) {
	for _, command := range Commands() {
		names = append(names, string(command.Name))
	}
	return names
}
