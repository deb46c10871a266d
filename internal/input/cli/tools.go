package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

// Init is the name of the command that writes workflows.
const Init = "init"

// Tools describes the commands that only the CLI has. They are no runs, and so have no result.
func Tools() config.Commands { return config.Commands{initTool(), completionTool()} }

func initTool() config.Command {
	return config.Command{
		Name: Init, Summary: "Write GitHub workflows for this repository's jobs",
		Help:     "Write plan and deploy workflows for the jobs in and below the working directory, and print the least policy for them. It needs no cluster, and overwrites nothing.",
		Examples: [2]string{"init", "init --working-directory deploy --environment production"},
		Inputs:   []string{"working-directory", "environment"},
	}
}

func (p *parser) initCommand() *cobra.Command {
	cmd := p.describe(initTool(), "[flags]")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New("init finds the jobs itself. To look in one folder only, use --working-directory.")
		}
		p.line.IsAnswered = false
		return p.line.checkFlagsOf(initTool())
	}
	return cmd
}

func completionTool() config.Command {
	return config.Command{
		Name: "completion", Summary: "Print the completion script for bash, zsh or fish",
		Help:     "Print the completion script for bash, zsh or fish. For bash and zsh, put `source <(nomad-deploy completion SHELL)` in the shell's startup file. bash needs the package bash-completion.",
		Examples: [2]string{"completion bash", "completion fish > ~/.config/fish/completions/nomad-deploy.fish"},
	}
}

func (p *parser) completionCommand() *cobra.Command {
	cmd := p.describe(completionTool(), "bash|zsh|fish")
	cmd.ValidArgs = []string{"bash", "zsh", "fish"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := p.line.checkFlagsOf(completionTool()); err != nil {
			return err
		}
		switch root, out := cmd.Root(), cmd.OutOrStdout(); strings.Join(args, " ") {
		case "bash":
			return root.GenBashCompletionV2(out, true)
		case "zsh":
			return root.GenZshCompletion(out)
		case "fish":
			return root.GenFishCompletion(out, true)
		}
		return errors.New("completion takes one of bash, zsh, fish, as in `nomad-deploy completion bash`.")
	}
	return cmd
}

// checkFlagsOf does for a tool what config.New does for a run.
func (l Line) checkFlagsOf(tool config.Command) error {
	for _, name := range slices.Sorted(maps.Keys(l.Values)) {
		if tool.Name == Init && name == "dry-run" {
			return errors.New("--dry-run has no effect on init. Remove it: init only adds workflow files. It overwrites nothing, and never calls the cluster.")
		}
		if !tool.Uses(name) {
			return fmt.Errorf("--%s has no effect on %s. Remove it.", name, tool.Name)
		}
		if strings.TrimSpace(l.Values[name][0]) == "" {
			return fmt.Errorf("--%s is empty. Give it a value. If unset is meant, leave the flag out.", name)
		}
	}
	if l.JSON {
		return fmt.Errorf("--json has no effect on %s. Remove it.", tool.Name)
	}
	return nil
}
