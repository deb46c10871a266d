package config

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

// Help is the text of --help. Given the name of a command, it has only the flags that this uses.
func (cs Commands) Help(name string) string {
	var b strings.Builder
	plain := strings.NewReplacer("`.`", "the current directory", "`", "")
	command, isCommand := cs.Find(name)
	if isCommand {
		arguments := "JOB"
		if command.Subject == Nodes {
			arguments = "NODE"
		}
		fmt.Fprintf(&b, "%s\n\nUsage: nomad-deploy %s [flags] [%s...]\n", plain.Replace(command.Help), name, arguments)
	} else {
		b.WriteString("Deploy Nomad jobs, and learn whether they run.\n\nUsage: nomad-deploy COMMAND [flags] [JOB... | NODE...]\n\nCommands:\n")
		for _, c := range cs {
			fmt.Fprintf(&b, "  %-12s %s\n", c.Name, plain.Replace(c.Help))
		}
	}
	flag := func(name, help string) {
		help = wordwrap.WrapString(plain.Replace(help), 70)
		fmt.Fprintf(&b, "  --%-24s %s\n", name, strings.ReplaceAll(help, "\n", "\n"+strings.Repeat(" ", 29)))
	}
	heading := ""
	for _, in := range Inputs() {
		isArgument := in.Name == "command" || in.Name == "job"
		isForOthers := isCommand && !command.Uses(in.Name)
		if isArgument || isForOthers {
			continue
		}
		if in.Section != heading {
			heading = in.Section
			fmt.Fprintf(&b, "\n%s:\n", heading)
		}
		flag(in.Name, in.Description("May be repeated."))
	}
	b.WriteString("\nOutput:\n")
	flag("json", "Print the result as JSON on standard output, and the log on standard error.")
	flag("version", "Print the version.")
	b.WriteString("\nExit codes: 0 success, 1 failed, 2 rejected with nothing written, 3 no verdict.\n")
	return b.String()
}

// Description is Help with the default, and for a list with howToList.
func (in Input) Description(howToList string) string {
	description := in.Help
	if in.IsList() {
		description += " " + howToList
	}
	if fallback := in.Fallback(); fallback != "" {
		description += " Default: " + fallback + "."
	}
	return description
}

// Fallback describes what applies when the input is not given, in Markdown.
func (in Input) Fallback() string {
	var parts []string
	for _, part := range []string{in.Env, in.Default} {
		if part != "" {
			parts = append(parts, "`"+part+"`")
		}
	}
	return strings.Join(parts, ", else ")
}
