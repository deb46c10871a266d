// Package completion completes command lines in a shell. It is the only user of cobra,
// which is given the commands only when a shell asks, and never parses a real run.
package completion

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

const program = "nomad-deploy"

// Script writes the script that makes one of config.Shells ask for completions.
func Script(shell string, out io.Writer) error {
	root := &cobra.Command{Use: program}
	switch shell {
	case "zsh":
		return root.GenZshCompletion(out)
	case "fish":
		return root.GenFishCompletion(out, true)
	}
	return root.GenBashCompletionV2(out, true)
}

// IsRequest reports whether the arguments come from such a script.
func IsRequest(args []string) bool {
	return len(args) > 1 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// Answer writes what may complete the last argument of a request.
func Answer(commands config.Commands, request []string, out io.Writer) error {
	root := &cobra.Command{Use: program, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
	for _, command := range commands.WithTools() {
		root.AddCommand(describe(command))
	}
	last := len(request) - 1
	root.SetArgs(slices.Concat(config.Respell(request[:last]), request[last:]))
	root.SetOut(out)
	root.SetErr(io.Discard)
	return root.Execute()
}

func takesPath(in config.Input) bool {
	return slices.Contains([]string{
		"manifest", "working-directory", "var-file", "script", "payload", "ca-cert", "client-cert", "client-key", "consul-ca-cert",
	}, in.Name)
}

func describe(command config.Command) *cobra.Command {
	// cobra offers only the commands that have something to run.
	described := &cobra.Command{Use: command.Name, Short: command.Summary, Run: func(*cobra.Command, []string) {}}
	flags := described.Flags()
	for _, in := range command.Flags() {
		switch {
		case in.IsBool():
			flags.Bool(in.Name, false, in.Brief())
		case in.IsList():
			flags.StringArray(in.Name, nil, in.Brief())
		default:
			flags.String(in.Name, "", in.Brief())
		}
		if !takesPath(in) {
			// This fails only for a flag that is missing or already has its completions.
			_ = described.RegisterFlagCompletionFunc(in.Name, cobra.FixedCompletions(in.Choices(), cobra.ShellCompDirectiveNoFileComp))
		}
	}
	if command.Name == config.Completion {
		described.ValidArgs = config.Shells()
		return described
	}
	if command.Name == config.Init || command.Subject == config.Nodes {
		described.ValidArgsFunction = cobra.NoFileCompletions
	}
	if command.Name != config.Init {
		for _, output := range config.OutputFlags() {
			flags.Bool(output.Name, false, output.Value)
		}
	}
	return described
}
