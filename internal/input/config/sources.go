package config

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// FromInputs splits the action's inputs.
func FromInputs(inputs map[string]string) Values {
	values := Values{}
	for name, raw := range inputs {
		in, known := lookup(name)
		if !known {
			values[name] = nil
			continue
		}
		lines := []string{raw}
		if in.IsList() && !isBlank(raw) {
			lines = slices.Collect(strings.Lines(raw))
		}
		for _, line := range lines {
			switch item := strings.TrimSpace(line); {
			case in.RefusesEmpty() && item == None:
			case in.RefusesEmpty() && withoutQuotes(item) == None:
				values[name] = append(values[name], None)
			case in.RefusesEmpty() || item != "":
				values[name] = append(values[name], item)
			}
		}
	}
	return values
}

// CommandLine is the CLI's arguments, parsed.
type CommandLine struct {
	Values                       Values
	JSON, Help, Version, NoColor bool
	// Shell is the argument of completion.
	Shell string

	// namesJobs is true if a flag or an argument was meant to name the jobs, even if it was empty.
	namesJobs bool
	// argument is the only word after the command, if there is exactly one.
	argument string
}

// Command is the name that was given as the command, or "".
func (l CommandLine) Command() string { return strings.Join(l.Values["command"], "") }

// FromArgs parses the CLI's arguments: a command, flags, and job files or nodes.
func FromArgs(commands Commands, args []string) (CommandLine, result.Findings) {
	line := CommandLine{Values: Values{}}
	flags := line.flagSet()
	args = Respell(withFlagAsTopic(args))
	// A refusal must take the form that was asked for, even if parsing stops before these flags.
	line.JSON, line.NoColor = slices.Contains(args, "--json"), slices.Contains(args, "--no-color")
	err := flags.Parse(args)

	rest := flags.Args()
	if len(rest) > 0 && line.Values["command"] == nil {
		if rest[0] == "help" {
			line.Help, rest = true, rest[1:]
		}
		rest = withoutNomadGroup(commands, rest)
		if advice := adviceOnWords(commands, rest); advice != "" {
			return line, badUsage("%s", advice)
		}
		first := min(1, len(rest))
		line.Values["command"], rest = rest[:first], rest[first:]
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return line, badUsage("%s", adviceOnFlag(line.Command(), unknown.GetSpecifiedName()))
	}
	if err != nil {
		return line, badUsage("%v.", err)
	}
	line.namesJobs = len(rest) > 0 || slices.ContainsFunc([]string{"job", "job-id", "manifest"}, flags.Changed)

	name := line.Command()
	line.Help = line.Help || name == "help"
	line.Version = line.Version || name == "version"
	command, _ := commands.WithTools().Find(name)
	switch {
	case line.Help || line.Version:
		return line, nil
	case name == "":
		return line, badUsage("no command was given, as in `nomad-deploy deploy web.nomad.hcl`.")
	case name == Init || name == Completion:
		findings := line.takeToolArguments(command, rest)
		return line, findings
	}
	if _, err := commands.parse(name); err != nil {
		return line, badUsage("unknown command %q.%s", name, suggest.Hint(name, commands.WithTools().names()))
	}
	findings := line.takeArguments(command, rest)
	return line, append(findings, line.refuseIDWithoutManifest(command)...)
}

// withFlagAsTopic reads `help --var` as `help var`.
func withFlagAsTopic(args []string) []string {
	if len(args) != 2 || args[0] != "help" {
		return args
	}
	if in, isInput := lookup(strings.TrimLeft(args[1], "-")); isInput {
		return []string{"help", in.Name}
	}
	return args
}

func (l *CommandLine) flagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("nomad-deploy", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&l.JSON, "json", false, "")
	flags.BoolVar(&l.NoColor, "no-color", false, "")
	flags.BoolVarP(&l.Help, "help", "h", false, "")
	flags.BoolVar(&l.Version, "version", false, "")
	for _, in := range Inputs() {
		flag := flags.VarPF(flagValue{l.Values, in}, in.Name, "", "")
		if in.isSwitch() {
			flag.NoOptDefVal = "true"
		}
	}
	addNomadFlags(flags)
	return flags
}

func (l *CommandLine) takeArguments(command Command, arguments []string) result.Findings {
	input := "job"
	if command.Subject == Nodes {
		input = "node"
	}
	for _, arg := range arguments {
		if arg == "true" || arg == "false" {
			return badUsage("%q stands alone, where a job file or a node belongs. Join it to its flag, as in --wait=%[1]s.", arg)
		}
		l.Values[input] = append(l.Values[input], arg)
	}
	if len(arguments) == 1 {
		l.argument = arguments[0]
	}
	return nil
}

func (l *CommandLine) takeToolArguments(tool Command, arguments []string) result.Findings {
	for _, name := range sortedKeys(l.Values) {
		if name != "command" && !tool.Uses(name) {
			return badUsage("--%s has no effect on %s. Remove it.", name, tool.Name)
		}
		if slices.ContainsFunc(l.Values[name], isBlank) {
			return badUsage("--%s is empty. Give it a value. If unset is meant, leave the flag out.", name)
		}
	}
	switch {
	case l.JSON:
		return badUsage("--json has no effect on %s. Remove it.", tool.Name)
	case tool.Name == Init && len(arguments) > 0:
		return badUsage("init finds the jobs itself. To look in one folder only, use --working-directory.")
	case tool.Name == Init:
		return nil
	case len(arguments) != 1 || !slices.Contains(Shells(), arguments[0]):
		return badUsage("completion takes one of %s, as in `nomad-deploy completion bash`.", strings.Join(Shells(), ", "))
	}
	l.Shell = arguments[0]
	return nil
}

// Shells lists the shells that completion has a script for.
func Shells() []string { return []string{"bash", "zsh", "fish"} }

// Respell writes flags as pflag reads them. One dash, which Nomad's own CLI writes, becomes
// two. A flag that may stand bare takes the next argument only if that is one of its values.
func Respell(args []string) (spelled []string) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
			arg = "-" + arg
		}
		name, isFlag := strings.CutPrefix(arg, "--")
		if !isFlag || len(args) == 0 {
			spelled = append(spelled, arg)
			continue
		}
		in, isInput := lookup(name)
		next := strings.ToLower(strings.TrimSpace(args[0]))
		switch {
		case !isInput || in.IsBool():
			spelled = append(spelled, arg)
		case !in.isSwitch():
			spelled, args = append(spelled, arg, args[0]), args[1:]
		case next == "" || slices.Contains(in.Choices(), next):
			spelled, args = append(spelled, arg+"="+args[0]), args[1:]
		default:
			spelled = append(spelled, arg+"=true")
		}
	}
	return spelled
}

// Choices returns the fixed values that the input takes, if it has any.
func (in Input) Choices() []string { return in.value(&Config{}).words }

// isSwitch reports whether the flag may stand bare, which means true.
func (in Input) isSwitch() bool { return slices.Contains(in.Choices(), "true") }

func badUsage(format string, args ...any) result.Findings {
	return result.Findings{result.Errorf(result.CodeInput, format+" See nomad-deploy --help.", args...)}
}

// flagValue collects a flag's text, so that flags and inputs are parsed alike.
type flagValue struct {
	values Values
	input  Input
}

func (f flagValue) String() string { return "" }
func (f flagValue) Type() string   { return "" }

func (f flagValue) Set(s string) error {
	if !f.input.IsList() {
		delete(f.values, f.input.Name)
	}
	if f.input.RefusesEmpty() || !isBlank(s) {
		f.values[f.input.Name] = append(f.values[f.input.Name], s)
	}
	return nil
}
