package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These expressions never end. The first fills the memory, and the second needs none.
const (
	hugeExpression    = `[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : "${a}${b}${c}"]]]`
	endlessExpression = `[for a in range(1000) : a if [] == [for b in range(1000) : b if [] != [for c in range(1000) : c if false]]]`
)

func withLocal(expression string) string { return "locals {\nx = " + expression + "\n}\n" }

// capped runs the program under a limit of its memory, in kB or "unlimited".
func (w *world) capped(limit string, args ...string) *outcome {
	w.Helper()
	p := w.command(append(args, "--json")...)
	p.cmd.Path = "/bin/sh"
	p.cmd.Args = append([]string{"sh", "-c", "ulimit -d " + limit + ` && exec "$@"`, "sh"}, p.cmd.Args...)
	check(w.T, p.cmd.Start())
	return p.wait().hides("goroutine")
}

func (w *world) pipe(name string) string {
	check(w.T, syscall.Mkfifo(w.path(name), 0o600))
	return name
}

func TestTheTimeoutEndsReadingAndEvaluating(t *testing.T) {
	w := offline(t)
	plain, pipe := w.hcl(job{}), w.pipe("pipe")
	thousand := "[" + strings.Repeat("1,", 1000) + "]"
	endlessValue := fmt.Sprintf("[for a in %s : a if [] == [for b in %[1]s : b if [] != [for c in %[1]s : c if false]]]", thousand)
	withVariable := w.write("variable.hcl", "variable \"v\" { type = list(number) }\n"+plain)
	w.write("sidecar.hcl", withLocal(endlessExpression)+mockTask("side", "", ""))
	for _, args := range [][]string{
		{"check", w.write("endless.hcl", withLocal(endlessExpression)+plain)},
		{"check", withVariable, "--var-file", w.write("endless.vars", "v = "+endlessValue)},
		{"check", withVariable, "--var", "v=" + endlessValue},
		{"check", w.manifest(w.listed("a", job{}, "sidecars: sidecar.hcl"))},
		{"check", w.write("reads.hcl", withLocal(`file("pipe")`)+plain)},
		{"check", pipe},
		{"check", withVariable, "--var-file", pipe},
		{"check", "--manifest", pipe},
		{"check", w.file(job{}), "--script", pipe},
		{"dispatch", "--job-id", "x", "--payload", pipe},
		{"plan", w.file(job{}), "--ca-cert", pipe},
	} {
		w.capped("1048576", append(args, "--timeout=1s")...).is("timed-out/timeout").says("nothing was written")
	}
}

func TestHugeInputsAreRefusedWithTheirLimit(t *testing.T) {
	w := offline(t)
	heredoc := "<<E\n" + strings.Repeat("a line of forty bytes, with its newline\n", 50_000) + "E"
	for expression, says := range map[string]string{
		`file("/dev/zero")`:         "larger than 64 MB",
		`filebase64("/dev/zero")`:   "larger than 64 MB",
		heredoc:                     "heredoc is too long",
		strings.Repeat("[", 15<<20): "1 GB of memory",
		`[for a in range(1000) : indent(10000000, "\n")]`: "1 GB of memory",
	} {
		file := w.write("huge.hcl", withLocal(expression)+w.hcl(job{}))
		w.capped("1048576", "check", file).is("rejected/job-file").says("huge.hcl", says)
	}
}

func TestLargeInputsWithinTheLimitsAreTaken(t *testing.T) {
	w := offline(t)
	heredoc := "<<E\n" + strings.Repeat("a line of forty bytes, with its newline\n", 5000) + "E"
	file := w.write("large.hcl", "variable \"v\" { type = list(string) }\n"+withLocal(heredoc)+w.hcl(job{Task: `env { N = length(var.v) }`}))
	list := w.write("large.vars", "v = ["+strings.Repeat(`"item",`, 20_000)+"]")
	p := w.command("render", file, "--var-file", list)
	check(t, p.cmd.Run())
	equal(t, "the job has the list's length", strings.Contains(p.stdout.String(), `"N": "20000"`), true)
}

func TestAMissingFileIsNamedThoughTheJobHasVariables(t *testing.T) {
	w := offline(t)
	source := "variable \"kind\" { default = \"file\" }\n" + withLocal(`"templates"`) + w.hcl(job{Task: `env { V = file("${local.x}/app.tpl") }`})
	w.run("check", w.write("missing.hcl", source)).is("rejected/job-file").says("templates/app.tpl").hides("var.kind")
}

func TestAFileAfterOneThatPassedALimitIsStillChecked(t *testing.T) {
	w := offline(t)
	huge := w.write("huge.hcl", withLocal(`[for a in range(150) : indent(10000000, "\n")]`)+w.hcl(job{}))
	other := w.write("other.hcl", "variable \"v\" {}\njob \"j\" { priority = var.v }")
	w.capped("unlimited", "check", huge, other, "--var-file", w.write("v.vars", `v = "high"`)).is("rejected/job-file").
		says("huge.hcl: evaluating the file needs more than its limit of 1 GB", "other.hcl:2: priority")
}

func TestNestedLoopsEndAtALimit(t *testing.T) {
	w := offline(t)
	w.capped("1048576", "check", w.write("huge.hcl", withLocal(hugeExpression)+w.hcl(job{}))).is("rejected/job-file").
		says("huge.hcl: evaluating the file", "its limit of", "nested for")
}

func TestASignalEndsAnEvaluation(t *testing.T) {
	w := offline(t)
	source := withLocal(`[file("begun"), `+endlessExpression+`]`) + w.hcl(job{})
	begun := w.pipe("begun")
	p := w.start("check", w.write("endless.hcl", source))
	// Opening a pipe waits for its reader.
	check(t, os.WriteFile(w.path(begun), nil, 0o600))
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait().is("cancelled/cancelled")
}

func TestASecondSignalEndsTheProcess(t *testing.T) {
	w := offline(t)
	p := w.command("render", w.file(job{Task: env(strings.Repeat("x", 1<<20))}))
	// The job is larger than a pipe, and only its first byte is read, so the program cannot end by itself.
	p.cmd.Stdout = nil
	stdout := must(p.cmd.StdoutPipe())(t)
	check(t, p.cmd.Start())
	must(io.ReadFull(stdout, make([]byte, 1)))(t)
	check(t, p.cmd.Process.Signal(os.Interrupt))
	// A repeat that comes at once counts as the same signal, so the test keeps sending.
	go func() {
		for p.cmd.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	_ = p.cmd.Wait()
	equal(t, "the exit code", p.cmd.ProcessState.ExitCode(), 3)
	equal(t, "the log names the cause", strings.Contains(p.log.String(), "second signal"), true)
}

func TestFileReadsTheProgramsStandardInput(t *testing.T) {
	w := offline(t)
	p := w.command("render", w.file(job{Task: `env { V = file("/dev/stdin") }`}))
	p.cmd.Stdin = strings.NewReader("piped in")
	check(t, p.cmd.Run())
	equal(t, "the job has the text", strings.Contains(p.stdout.String(), `"V": "piped in"`), true)
}

func TestNoMoreScriptsRunThanThereAreCores(t *testing.T) {
	w := offline(t)
	w.env["GOMAXPROCS"] = "2"
	args := []string{"check", w.script("def check(job):\n    print('begun')\n    max(range(1000000))\n    print('ended')")}
	for i := range 12 {
		args = append(args, w.file(job{ID: fmt.Sprint("job", i)}))
	}
	log := w.run(args...).is("checked").log
	equal(t, "the number of calls", strings.Count(log, "s.star: ended"), 12)
	running := 0
	for line := range strings.Lines(log) {
		running += strings.Count(line, "s.star: begun") - strings.Count(line, "s.star: ended")
		if running > 2 {
			t.Fatalf("%d scripts ran at once", running)
		}
	}
}
