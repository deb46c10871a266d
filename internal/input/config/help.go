package config

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

const (
	helpWidth = 80
	// flagColumn is where a flag's description starts.
	flagColumn = 27
)

// Help is the text of --help, for a command, for a flag, or else for the whole program.
func (cs Commands) Help(topic string) string {
	if command, isCommand := cs.WithTools().Find(topic); isCommand {
		return command.help()
	}
	if in, isInput := lookup(topic); isInput && in.Help != "" {
		return fmt.Sprintf("--%s\n  %s\n", in.Name, wrap(in.Description("May be repeated."), 2))
	}
	var b strings.Builder
	b.WriteString("Deploy Nomad jobs, and learn whether they run.\n\nUsage: nomad-deploy COMMAND [flags] [JOB... | NODE...]\n\n")
	for _, c := range cs.WithTools() {
		fmt.Fprintf(&b, "  %-11s %s\n", c.Name, c.Summary)
	}
	b.WriteString("\nFlags and examples: nomad-deploy COMMAND --help. The version: --version.\n")
	b.WriteString("Exit codes: 0 success, 1 failed, 2 rejected with nothing written, 3 no verdict.\n")
	return b.String()
}

func (c Command) help() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nUsage: nomad-deploy %s %s\n\nExamples:\n", wrap(c.Help, 0), c.Name, c.usage())
	for _, example := range c.Examples {
		fmt.Fprintf(&b, "  nomad-deploy %s\n", example)
	}
	flag := func(name, help string) { fmt.Fprintf(&b, "  --%-*s %s\n", flagColumn-5, name, wrap(help, flagColumn)) }

	// These flags are the same for every command, and mostly come from NOMAD_*, so they are only named.
	var connecting []string
	heading := ""
	for _, in := range c.Flags() {
		if strings.HasPrefix(in.Section, "Reaching") && !c.Offline {
			connecting = append(connecting, "--"+in.Name)
			continue
		}
		if in.Section != heading {
			heading = in.Section
			fmt.Fprintf(&b, "\n%s:\n", heading)
		}
		flag(in.Name, in.Brief())
	}
	if c.Name == Init || c.Name == Completion {
		return b.String()
	}
	b.WriteString("\nOutput:\n")
	for _, output := range OutputFlags() {
		flag(output.Name, output.Value)
	}
	if len(connecting) > 0 {
		fmt.Fprintf(&b, "\nReaching the cluster (NOMAD_ADDR, NOMAD_TOKEN and their kin also apply):\n  %s\n", wrap(strings.Join(connecting, " "), 2))
	}
	b.WriteString("\nAll about one flag: nomad-deploy help FLAG, as in nomad-deploy help timeout.\n")
	return b.String()
}

func (c Command) usage() string {
	switch {
	case c.Name == Completion:
		return strings.Join(Shells(), "|")
	case c.Name == Init:
		return "[flags]"
	case c.Subject == Nodes:
		return "[flags] NODE..."
	case c.Subject == JobNames:
		return "[flags] JOB-ID | FILE..."
	case c.FindsManifest:
		return "[flags] [FILE...]\nA FILE may be a glob, a URL or -. With none, " + DefaultManifest + " is used."
	}
	return "[flags] FILE"
}

// OutputFlags lists the flags of a run that are no inputs, each with its help.
func OutputFlags() []Pair {
	return []Pair{{"json", "Print the result as JSON, and the log on stderr."}, {"no-color", "Print no colour."}}
}

// Brief is the first sentence of Help as plain text, with the default.
func (in Input) Brief() string {
	sentence, _, _ := strings.Cut(in.Help, ". ")
	brief := strings.TrimSuffix(sentence, ".") + "."
	if in.Default != "" && in.Default != "false" {
		brief += " Default: `" + in.Default + "`."
	}
	return plain(brief)
}

func plain(markdown string) string {
	return strings.NewReplacer("`.`", "the current directory", "`", "").Replace(markdown)
}

// wrap makes plain lines of text that starts in a column.
func wrap(markdown string, column uint) string {
	lines := wordwrap.WrapString(plain(markdown), helpWidth-column)
	return strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", int(column)))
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
	if in.RefusesEmpty() {
		description += " An empty value is refused."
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
