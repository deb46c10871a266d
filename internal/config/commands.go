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
	Subject    Subject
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
