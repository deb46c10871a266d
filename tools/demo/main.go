// Command demo shows nomad-deploy at work on a throwaway Nomad agent. Its
// argument is the nomad-deploy program. Run it with `make demo`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func main() {
	if err := demo(os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(program string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Println("# Starting a throwaway Nomad agent on loopback.")
	agent, err := nomadtest.Start(ctx, nomadtest.Options{})
	if err != nil {
		return err
	}
	defer fmt.Println("\n# The agent has been stopped, and its files removed.")
	defer agent.Stop()
	files := fixture.NewServer(agent.Dir)
	defer files.Close()

	web := func(name string, entries ...fixture.Entry) []string {
		archive := fixture.TarGz(entries...)
		return []string{"deploy", "--var", "artifact=" + files.File(name, archive), "--var", "checksum=" + fixture.Checksum(archive), "examples/jobs/web.nomad.hcl"}
	}
	serve := fixture.Entry{Name: "serve.sh", Body: "exec sleep 600\n"}
	crash := fixture.Entry{Name: "serve.sh", Body: "echo 'panic: DATABASE_URL is not set' >&2; exit 1\n"}
	for _, step := range []struct {
		title string
		exit  int
		args  []string
	}{
		{"Green means running: a service with an artifact, and a periodic job.", 0, append(web("v1.tar.gz", serve), "examples/jobs/nightly.nomad.hcl")},
		{"Red says why: a version that crashes.", 1, append(web("v2.tar.gz", crash), "--max-failures", "0")},
		{"Refuse before writing: an artifact with a link that escapes.", 2, web("v3.tar.gz", serve, fixture.Entry{Name: "config", Link: "../../../../etc/shadow"})},
	} {
		fmt.Printf("\n# %s\n$ nomad-deploy %s\n", step.title, strings.Join(step.args, " "))
		cmd := exec.CommandContext(ctx, program, step.args...)
		// The user's own NOMAD_* must not aim the demo at a real cluster.
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{"NOMAD_ADDR=" + agent.Address}, os.Stdout, os.Stdout
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != step.exit {
			return fmt.Errorf("expected exit code %d, but got %d: %w", step.exit, cmd.ProcessState.ExitCode(), err)
		}
		fmt.Printf("(exit code %d)\n", step.exit)
	}
	return nil
}
