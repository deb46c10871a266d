package config

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
)

// FromInputs splits the action's inputs. Empty means unset, because a reusable
// workflow forwards an input that it did not get as an empty one.
func FromInputs(inputs map[string]string) Values {
	values := Values{}
	for name, raw := range inputs {
		in, known := lookup(name)
		switch {
		case !known:
			values[name] = nil
		case in.IsList():
			for line := range strings.Lines(raw) {
				if line = strings.TrimSpace(line); line != "" {
					values[name] = append(values[name], line)
				}
			}
		case strings.TrimSpace(raw) != "":
			values[name] = []string{strings.TrimSpace(raw)}
		}
	}
	return values
}

// CommandLine is the CLI's arguments, parsed.
type CommandLine struct {
	Values              Values
	JSON, Help, Version bool
}

// Command is the name that was given as the command, or "".
func (l CommandLine) Command() string { return strings.Join(l.Values["command"], "") }

// FromArgs parses the CLI's arguments: a command, flags, and job files or nodes.
func FromArgs(commands Commands, args []string) (CommandLine, result.Findings) {
	line := CommandLine{Values: Values{}}
	flags := pflag.NewFlagSet("nomad-deploy", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&line.JSON, "json", false, "")
	flags.BoolVarP(&line.Help, "help", "h", false, "")
	flags.BoolVar(&line.Version, "version", false, "")
	for _, in := range Inputs() {
		flag := flags.VarPF(flagValue{line.Values, in}, in.Name, "", "")
		if in.IsBool() {
			flag.NoOptDefVal = "true"
		}
	}
	spelled := make([]string, len(args))
	for i, arg := range args {
		// Nomad's own CLI writes flags with one dash, and so will its users.
		if spelled[i] = arg; len(arg) > 2 && arg[0] == '-' && arg[1] != '-' && !takesValue(flags, spelled[:i]) {
			spelled[i] = "-" + arg
		}
		line.JSON = line.JSON || spelled[i] == "--json"
	}
	if err := flags.Parse(spelled); err != nil {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			name := unknown.GetSpecifiedName()
			return line, badUsage("unknown flag --%s.%s", name, suggest.Hint(name, append(names(), "json", "help", "version")))
		}
		return line, badUsage("%v.", err)
	}

	rest := flags.Args()
	if len(rest) > 0 && line.Values["command"] == nil {
		line.Values["command"], rest = rest[:1], rest[1:]
	}
	switch command := line.Command(); {
	case command == "help":
		line.Help, line.Values["command"] = true, rest[:min(1, len(rest))]
	case command == "version":
		line.Version = true
	case command == "" && !line.Help && !line.Version:
		return line, badUsage("no command was given, as in `nomad-deploy deploy web.nomad.hcl`.")
	}
	input := "job"
	if command, _ := commands.Find(line.Command()); command.Subject == Nodes {
		input = "node"
	}
	for _, arg := range rest {
		if arg == "true" || arg == "false" {
			return line, badUsage("%q stands alone, where a job file or a node belongs. Join it to its flag, as in --wait=%[1]s.", arg)
		}
		line.Values[input] = append(line.Values[input], arg)
	}
	return line, nil
}

// takesValue reports whether the last of args is a flag that wants the next one.
func takesValue(flags *pflag.FlagSet, args []string) bool {
	if len(args) == 0 {
		return false
	}
	name, isFlag := strings.CutPrefix(args[len(args)-1], "--")
	flag := flags.Lookup(name)
	return isFlag && flag != nil && flag.NoOptDefVal == ""
}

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
	if strings.TrimSpace(s) != "" {
		f.values[f.input.Name] = append(f.values[f.input.Name], s)
	}
	return nil
}
