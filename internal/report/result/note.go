package result

import (
	"fmt"
	"strings"
)

// Note is a sentence of a report. It may end with a command, for copying.
type Note struct {
	Text, Command string
	Wording       Wording
}

// Notef makes a note that has no command.
func Notef(format string, args ...any) Note {
	return Note{Text: fmt.Sprintf(format, args...), Wording: wordingOf(format, args...)}
}

func (n Note) String() string {
	if n.Command == "" {
		return n.Text
	}
	return n.Text + ": " + n.Command
}

// NomadCommand writes a command of the Nomad CLI for a job in a namespace.
func NomadCommand(namespace, command string, args ...string) string {
	if namespace != "default" {
		args = append([]string{"-namespace", namespace}, args...)
	}
	return ShellCommand("nomad "+command, args...)
}

// ShellCommand writes a command with its arguments quoted for a shell.
func ShellCommand(command string, args ...string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./="
	for _, arg := range args {
		if strings.Trim(arg, safe) != "" {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		command += " " + arg
	}
	return command
}
