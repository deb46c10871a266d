package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
)

// This file meets those who type what they know from the Nomad CLI. A word or a flag that
// means the same here works. One that differs is refused, with what to type in its place.

// addNomadFlags adds the flags that are another spelling of one of ours.
func addNomadFlags(flags *pflag.FlagSet) {
	flags.BoolFunc("insecure", "", func(text string) error { return flags.Set("tls-skip-verify", text) })
	flags.BoolFunc("detach", "", func(text string) error {
		detaches, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		return flags.Set("wait", strconv.FormatBool(!detaches))
	})
}

// nomadGroups returns the first words of `job plan` and `node drain`, each with our commands beneath it.
func (p *parser) nomadGroups() []*cobra.Command {
	job := &cobra.Command{Use: "job", Hidden: true, RunE: p.refuseWords}
	node := &cobra.Command{Use: "node", Hidden: true, RunE: p.refuseWords}
	for _, command := range p.commands {
		group := job
		if command.Subject == config.Nodes {
			group = node
		}
		group.AddCommand(p.runCommand(command))
	}
	return []*cobra.Command{job, node}
}

// withAdviceOnWords answers a request for help on a word of Nomad's with what to type in its place.
func withAdviceOnWords(help func(*cobra.Command, []string)) func(*cobra.Command, []string) {
	return func(cmd *cobra.Command, args []string) {
		if word := cmd.Flags().Arg(0); cmd.HasSubCommands() && nomadWord(word) != "" {
			cmd.Printf("%q is the Nomad CLI's word. %s\n", word, nomadWord(word))
			return
		}
		help(cmd, args)
	}
}

func nomadWord(word string) string {
	switch word {
	case "run":
		return "Use deploy, as in `nomad-deploy deploy web.nomad.hcl`, or render in place of run -output."
	case "validate":
		return "Use check, as in `nomad-deploy check web.nomad.hcl`, or plan to ask the cluster too."
	case "revert":
		return "Use rollback, as in `nomad-deploy rollback web`, with --to-version to name a version."
	case "restart":
		return "To roll a job out again, use `nomad-deploy deploy --force --job-id web`."
	case "periodic":
		return "To start a periodic job now, use `nomad-deploy dispatch backup`."
	case "inspect":
		return "To print a job file as JSON, use `nomad-deploy render web.nomad.hcl`."
	case "eligibility":
		return "Use cordon or uncordon, as in `nomad-deploy cordon node-1`."
	case "deployment":
		return "Use promote or rollback with the job, as in `nomad-deploy promote web`."
	case "job", "node", "alloc", "logs", "exec", "scale", "fmt":
		return "Only nomad itself has this command."
	}
	return ""
}

func adviceOnFlag(name string) string {
	advice := nomadFlag(name)
	switch {
	case name == "v":
		return "unknown flag -v. Use --version for the version. For more detail, use --log-lines, --show-values or --json."

	case advice == "":
		return fmt.Sprintf("unknown flag --%s.%s", name, suggest.Hint(name, append(config.Names(), "json", "no-color", "help", "version")))
	}
	return fmt.Sprintf("unknown flag --%s. %s", name, advice)
}

func nomadFlag(name string) string {
	switch name {

	case "version":
		return "For the program's version, give it with no command. For a job's, use --to-version with rollback."
	case "command":
		return "Write the command as the first word, as in `nomad-deploy deploy web.nomad.hcl`."
	case "output":
		return "Use the command render to print a job as JSON, or --json to print a run's result."
	case "json-output", "t":
		return "Use --json to print the result."
	case "diff":
		return "Remove it: plan always shows the diff. --show-values adds what that hides."
	case "verbose":
		return "Remove it. --log-lines shows more of a task's logs, --show-values more of a diff, and --json the whole result."
	case "hcl2-strict":
		return "Remove it, and any --var that no job declares."
	case "hcl1":
		return "Only HCL2 and JSON are read, so convert the file."
	case "ca-path":
		return "Set NOMAD_CAPATH to the folder, or give one file with --ca-cert."
	case "force-color":
		return "Remove it: colour is used on a terminal and on GitHub's runner."
	case "yes":
		return "Remove it: nothing asks for confirmation."
	case "monitor":
		return "Remove it: every command waits for its result."
	case "ui":
		return "Remove it: no browser is opened."
	case "consul-namespace", "vault-namespace":
		return "Set namespace in the job's consul or vault block."
	case "vault-token":
		return "No Vault token is sent with a job. Use workload identity."
	case "enable", "disable":
		return "Use the commands drain and cordon to take a node out of service, and uncordon to bring it back."
	case "deadline":
		return "Use --drain-deadline."
	case "no-deadline":
		return "Remove it: a drain has no deadline unless --drain-deadline is given."
	case "self":
		return "Name the node, as in `nomad-deploy drain node-1`."
	case "eval-priority", "priority", "global", "no-shutdown-delay", "group", "idempotency-token", "id-prefix-template",
		"ignore-system", "keep-ineligible", "m":
		return "Only the Nomad CLI has it. Remove it, or use nomad for this."
	}
	return ""
}
