package e2e

import (
	"os/exec"
	"syscall"
	"testing"
)

func TestLosingTheShellCancelsOnlyACIStep(t *testing.T) {
	t.Parallel()
	// A command that follows keeps a shell from replacing itself with the program.
	const program = `"$0" "$@"; exit`
	for name, c := range map[string]struct {
		variable, script string
		isCancelled      bool
	}{
		"a step":               {"GITHUB_ACTIONS", program, true},
		"a script in a step":   {"CI", `sh -c '` + program + `' "$0" "$@"; exit`, true},
		"nohup in a step":      {"GITHUB_ACTIONS", "nohup " + program, false},
		"a terminal's own job": {"INTERACTIVE", `"$0" "$@" & wait`, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := current(t)
			w.deploy(job{}).is("healthy")
			w.env[c.variable] = "true"
			p := w.command("deploy", "--json", "--promote", w.file(job{Task: env("2"), Update: "canary = 1\nmin_healthy_time = \"3s\""}))
			// The suite itself may run under nohup, and its children would inherit that.
			p.cmd.Path, p.cmd.Args = must(exec.LookPath("env"))(t), append([]string{"env", "--default-signal=HUP", "bash", "-c", c.script}, p.cmd.Args...)
			check(t, p.cmd.Start())
			w.eventually("the canary is placed", func() bool { return len(w.allocs()) == 2 })
			check(t, p.cmd.Process.Signal(syscall.SIGTERM))

			// The program keeps the shell's output open, so this waits for both.
			o := p.wait()
			equal(t, "the run was cancelled", o.Status == "cancelled", c.isCancelled)
			equal(t, "the canary was promoted", w.deployment().TaskGroups["app"].Promoted, !c.isCancelled)
		})
	}
}
