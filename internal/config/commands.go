package config

import "strings"

// Command is what a run does.
type Command string

// The commands. Commands describes them.
const (
	Deploy Command = "deploy"
	Check  Command = "check"
	Render Command = "render"
)

// CommandInfo is a command with its line of help.
type CommandInfo struct {
	Name Command
	Help string
}

// Commands lists every command, in the order of the help text.
func Commands() []CommandInfo {
	return []CommandInfo{
		{Deploy, "Check, plan, register, wait, and report."},
		{Check, "Check job files, schedules and artifacts. Needs no cluster."},
		{Render, "Print one job as JSON, as `nomad job run -output` does. CLI only."},
	}
}

func commandNames() (names []string) {
	for _, command := range Commands() {
		names = append(names, string(command.Name))
	}
	return names
}

func joinCommands(commands []Command) string {
	names := make([]string, len(commands))
	for i, command := range commands {
		names[i] = string(command)
	}
	return strings.Join(names, ", ")
}
