package config

import (
	"slices"
	"strings"
)

// Subject is what a command works on.
type Subject int

const (
	// JobDefinitions is for a command that works on what a job file says.
	JobDefinitions Subject = iota + 1
	// JobNames is for a command on jobs that Nomad has. It needs only their names.
	JobNames
	// Nodes is for a command that takes nodes in place of jobs.
	Nodes
)

// Command describes a command. The table of them is in package command.
type Command struct {
	Name, Help string
	// Summary is the command's line in the top help. It has at most 66 characters.
	Summary string
	// Examples are command lines, without the program's name.
	Examples [2]string
	Subject  Subject
	// Inputs names the inputs that the command uses.
	Inputs []string
	// Writes is true for a command that may change the cluster.
	Writes bool
	// Offline is true for a command that never calls Nomad.
	Offline bool
	// OneJob is true for a command that refuses several jobs.
	OneJob bool
	// PrintsJob is true for a command whose standard output is the job itself.
	PrintsJob bool
	// TakesName is true for a command that can take its jobs from a named release's record. NeedsName is true if it must.
	TakesName, NeedsName bool
	// FindsManifest is true for a command that takes DefaultManifest where the CLI is given no job.
	FindsManifest bool
}

// Uses reports whether the input has an effect on the command.
func (c Command) Uses(input string) bool { return slices.Contains(c.Inputs, input) }

// Accepts reports whether the input may be given. The commands on jobs ignore most
// inputs that they do not use, so that one list of inputs can serve plan and deploy.
func (c Command) Accepts(in Input) bool {
	ignores := c.Subject != Nodes && !in.strict
	return ignores || c.Uses(in.Name)
}

// Commands is every command, in the order of the help text.
type Commands []Command

// The commands that only the CLI has. They are no runs, and so have no result.
const (
	Init       = "init"
	Completion = "completion"
)

// WithTools returns the commands, followed by those that only the CLI has.
func (cs Commands) WithTools() Commands {
	return slices.Concat(cs, Commands{
		{
			Name: Init, Summary: "Write GitHub workflows for this repository's jobs",
			Help:     "Write plan and deploy workflows for the jobs in and below the working directory, and print the least policy for them. It needs no cluster, and overwrites nothing.",
			Examples: [2]string{"init", "init --working-directory deploy --environment production"},
			Inputs:   []string{"working-directory", "environment"},
		},
		{
			Name: Completion, Summary: "Print the completion script for bash, zsh or fish",
			Help:     "Print the completion script for bash, zsh or fish. For bash and zsh, put `source <(nomad-deploy completion SHELL)` in the shell's startup file. bash needs the package bash-completion.",
			Examples: [2]string{"completion bash", "completion fish > ~/.config/fish/completions/nomad-deploy.fish"},
		},
	})
}

// Flags returns the inputs that the command uses, without those that are its arguments.
func (c Command) Flags() []Input {
	return slices.DeleteFunc(Inputs(), func(in Input) bool {
		isArgument := in.Name == "command" || in.Name == "job"
		return isArgument || !c.Uses(in.Name)
	})
}

// Find returns the command of that name, or else the zero Command.
func (cs Commands) Find(name string) (Command, bool) {
	i := slices.IndexFunc(cs, func(c Command) bool { return c.Name == name })
	if i < 0 {
		return Command{}, false
	}
	return cs[i], true
}

// Inputs returns the table of inputs, with the commands listed in the help of the command input.
func (cs Commands) Inputs() []Input {
	inputs := Inputs()
	i := slices.IndexFunc(inputs, func(in Input) bool { return in.Name == "command" })
	inputs[i].Help = "One of " + strings.Join(cs.names(), ", ") + "."
	return inputs
}

func (cs Commands) parse(text string) (Command, error) {
	name, err := oneOf[string](cs.names()...)(text)
	command, _ := cs.Find(name)
	return command, err
}

func (cs Commands) names() (names []string) {
	for _, command := range cs {
		names = append(names, command.Name)
	}
	return names
}

// accepting names the commands that accept an input.
func (cs Commands) accepting(in Input) string {
	accepting := slices.DeleteFunc(slices.Clone(cs), func(c Command) bool { return !c.Accepts(in) })
	return strings.Join(accepting.names(), ", ")
}
