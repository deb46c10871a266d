package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

func (p *parser) addFlag(flags *pflag.FlagSet, in config.Input) {
	flag := flags.VarPF(flagValue{p.line.Values, in}, in.Name, "", brief(in))
	// cobra offers no values after a flag that may stand bare.
	if in.IsBool() || mayStandBare(in) && !p.isCompleting {
		flag.NoOptDefVal = "true"
	}
}

// addHiddenFlags lets every command parse every flag, so that one which it
// does not take is refused by name, and a credential in it is still redacted.
func (p *parser) addHiddenFlags(flags *pflag.FlagSet) {
	for _, in := range p.inputs {
		p.addFlag(flags, in)
	}
	flags.BoolP("help", "h", false, "")
	flags.AddFlagSet(p.outputFlags())
	addNomadFlags(flags)
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
}

// offerFlags has a shell complete the flags that a command uses, and each with its fixed values or a path.
func (p *parser) offerFlags(cmd *cobra.Command, command config.Command) {
	for _, flags := range p.sectionsOf(command) {
		cmd.Flags().AddFlagSet(flags)
	}
	paths := []string{
		"manifest", "working-directory", "var-file", "script", "payload", "ca-cert", "client-cert", "client-key",
		"consul-ca-cert", "consul-client-cert", "consul-client-key", "verify-job",
	}
	for _, in := range p.inputs {
		if !slices.Contains(paths, in.Name) {
			// This fails only for a flag that the command does not use.
			_ = cmd.RegisterFlagCompletionFunc(in.Name, cobra.FixedCompletions(in.Choices(), cobra.ShellCompDirectiveNoFileComp))
		}
	}
}

// outputFlags returns the flags of a run that are no inputs.
func (p *parser) outputFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("Output", pflag.ContinueOnError)
	flags.BoolVar(&p.line.JSON, "json", false, "Print the result as JSON, and the log on stderr.")
	flags.BoolVar(&p.line.NoColor, "no-color", false, "Print no colour.")
	return flags
}

// flagValue collects a flag's text, so that flags and the action's inputs are parsed alike.
type flagValue struct {
	values config.Values
	input  config.Input
}

func (f flagValue) String() string { return "" }

func (f flagValue) Type() string {
	if f.input.IsBool() {
		return "bool"
	}
	return ""
}

func (f flagValue) Set(text string) error {
	if !f.input.IsList() {
		delete(f.values, f.input.Name)
	}
	if f.input.RefusesEmpty() || strings.TrimSpace(text) != "" {
		f.values[f.input.Name] = append(f.values[f.input.Name], text)
	}
	return nil
}

// GetSlice makes this a cobra.SliceValue, whose flag is offered again after it has been given.
func (f flagValue) GetSlice() []string { return f.values[f.input.Name] }

func mayStandBare(in config.Input) bool { return slices.Contains(in.Choices(), "true") }

// respell writes flags as pflag reads them. One dash, which Nomad's own CLI writes, becomes
// two. A flag that may stand bare takes the next argument only if that is one of its values.
func respell(args []string) []string {
	spelled := []string{} // For nil, cobra would read the process's own arguments.
	for len(args) > 0 {
		arg := args[0]
		if arg == "--" {
			return append(spelled, args...)
		}
		args = args[1:]
		if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
			arg = "-" + arg
		}
		name, isFlag := strings.CutPrefix(arg, "--")
		if !isFlag || len(args) == 0 {
			spelled = append(spelled, arg)
			continue
		}
		in, isInput := config.Lookup(name)
		next := strings.ToLower(strings.TrimSpace(args[0]))
		switch {
		case !isInput || in.IsBool():
			spelled = append(spelled, arg)
		case !mayStandBare(in):
			spelled, args = append(spelled, arg, args[0]), args[1:]
		case next == "" || slices.Contains(in.Choices(), next):
			spelled, args = append(spelled, arg+"="+args[0]), args[1:]
		default:
			spelled = append(spelled, arg+"=true")
		}
	}
	return spelled
}
