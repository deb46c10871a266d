package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest/recording"
)

// process is a run of the program that is under way.
type process struct {
	w           *world
	cmd         *exec.Cmd
	stdout, log *lockedBuffer
	// action is true if the result is in the outputs, not on standard output.
	action bool
	// outcome is nil until the process has been waited for.
	outcome *outcome
}

type lockedBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// command prepares the program with nothing of the test's own environment but PATH.
func (w *world) command(args ...string) *process {
	p := &process{w: w, cmd: exec.CommandContext(w.Context(), suite.program, args...), stdout: &lockedBuffer{}, log: &lockedBuffer{}}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.dir, p.stdout, p.log
	// With this proxy, a test that names a registry beyond loopback by mistake reaches none.
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "HTTPS_PROXY=http://127.0.0.1:1", "NO_PROXY=127.0.0.1,localhost"}
	for name, value := range w.env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	w.Cleanup(p.failOnRace)
	return p
}

// failOnRace fails the test if the program was built with -race and reported one.
// The exit code would not always tell: the detector changes it only if it is 0.
func (p *process) failOnRace() {
	_, report, raced := strings.Cut(p.log.String()+p.stdout.String(), "WARNING: DATA RACE")
	if raced {
		p.w.Errorf("the program has a data race:%s", report)
	}
}

func (w *world) start(args ...string) *process {
	w.Helper()
	p := w.command(append(args, "--json")...)
	if w.recordingPath != "" {
		p.record(w.recordingPath)
	}
	check(w.T, p.cmd.Start())
	return p
}

func (w *world) run(args ...string) *outcome {
	w.Helper()
	return w.start(args...).wait()
}

// startAction runs the program as GitHub's runner does. inputs are name=value.
func (w *world) startAction(inputs ...string) *process {
	w.Helper()
	p := w.command()
	p.action, p.cmd.Stdout, p.cmd.Stderr = true, p.log, p.stdout
	p.cmd.Env = append(p.cmd.Env, "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+w.dir,
		"GITHUB_OUTPUT="+w.path(w.write("outputs", "")), "GITHUB_STEP_SUMMARY="+w.path(w.write("summary", "")))
	for _, input := range inputs {
		name, value, _ := strings.Cut(input, "=")
		p.cmd.Env = append(p.cmd.Env, "INPUT_"+strings.ToUpper(name)+"="+value)
	}
	check(w.T, p.cmd.Start())
	return p
}

func (w *world) action(inputs ...string) *outcome {
	w.Helper()
	return w.startAction(inputs...).wait()
}

// until waits for text to appear in the log.
func (p *process) until(text string) *process {
	p.w.Helper()
	failed := true
	defer func() {
		if failed {
			p.w.Log(p.log.String())
		}
	}()
	p.w.eventually("the log has "+text, func() bool { return strings.Contains(p.log.String(), text) })
	failed = false
	return p
}

// kill ends the run with no chance to clean up, and waits until it is gone.
func (p *process) kill() {
	p.w.Helper()
	check(p.w.T, p.cmd.Process.Kill())
	_ = p.cmd.Wait()
}

// outcome is a finished run. Its methods assert, and return it for more.
type outcome struct {
	result.Result
	w            *world
	exit         int
	log, summary string
	json         string
	outputs      map[string]string
	// asserted collects what the test has asserted, for a recording.
	asserted recording.Want
}

func (p *process) wait() *outcome {
	p.w.Helper()
	_ = p.cmd.Wait()
	o := &outcome{w: p.w, exit: p.cmd.ProcessState.ExitCode(), log: p.log.String(), json: p.stdout.String()}
	p.outcome = o
	if !p.w.quiet {
		p.w.Logf("%s\n%s", strings.Join(p.cmd.Args[1:], " "), o.log[:min(len(o.log), 6000)])
	}
	if p.action {
		equal(p.w.T, "the action's standard error", o.json, "")
		o.outputs, o.summary = parseOutputs(p.w.read("outputs")), p.w.read("summary")
		o.json = o.outputs["result"]
	}
	if err := json.Unmarshal([]byte(o.json), &o.Result); err != nil {
		p.w.Fatalf("exit code %d, and no result: %v\n%s", o.exit, err, o.json)
	}
	return o
}

// parseOutputs reads an output file by the runner's rules.
func parseOutputs(text string) map[string]string {
	outputs := map[string]string{}
	for lines := strings.Split(text, "\n"); len(lines) > 1; lines = lines[1:] {
		name, value, _ := strings.Cut(lines[0], "=")
		if before, delimiter, ok := strings.Cut(lines[0], "<<"); ok && len(before) < len(name) {
			end := slices.Index(lines, delimiter)
			name, value, lines = before, strings.Join(lines[1:end], "\n"), lines[end:]
		}
		outputs[name] = value
	}
	return outputs
}

// is takes a status, and after a slash the reason if there must be one.
func (o *outcome) is(want string) *outcome {
	o.w.Helper()
	status, reason, _ := strings.Cut(want, "/")
	o.asserted.Status, o.asserted.Reason = result.Status(status), result.Code(reason)
	exit := map[string]int{"failed": 1, "drifted": 1, "superseded": 1, "rejected": 2, "timed-out": 3, "cancelled": 3, "unknown": 3}[status]
	if got := strings.TrimSuffix(string(o.Status)+"/"+string(o.Reason), "/"); got != want || o.exit != exit {
		o.w.Fatalf("ended %s with exit code %d, want %s with %d", got, o.exit, want, exit)
	}
	return o
}

func (o *outcome) says(texts ...string) *outcome {
	o.w.Helper()
	o.asserted.Phrases = append(o.asserted.Phrases, texts...)
	for _, text := range texts {
		if !strings.Contains(o.log, text) {
			o.w.Errorf("the log lacks %q", text)
		}
	}
	return o
}

// concludes is says for the final report, which must stand alone.
func (o *outcome) concludes(texts ...string) *outcome {
	o.w.Helper()
	final := *o
	final.log = o.log[max(0, strings.LastIndex(o.log, "\n\n")):]
	final.says(texts...)
	o.asserted = final.asserted
	return o
}

// hides asserts that the texts are in no log, summary, output or JSON. A mask
// command is the one place where a secret must stand.
func (o *outcome) hides(texts ...string) *outcome {
	o.w.Helper()
	all := o.summary + o.json + o.w.read("outputs")
	for line := range strings.Lines(o.log) {
		if !strings.HasPrefix(line, "::add-mask::") {
			all += line
		}
	}
	for _, text := range texts {
		if at := strings.Index(all, text); at >= 0 {
			o.w.Errorf("%q was shown, in %q", text, all[max(0, at-60):min(len(all), at+len(text)+60)])
		}
	}
	return o
}

func (o *outcome) hasWarning(code result.Code) bool {
	return slices.ContainsFunc(o.Findings, func(f result.Finding) bool { return f.Level == result.Warning && f.Code == code })
}

func (o *outcome) warns(code result.Code) *outcome {
	o.w.Helper()
	o.asserted.Warnings = append(o.asserted.Warnings, code)
	if !o.hasWarning(code) {
		o.w.Errorf("no %s warning among %v", code, o.Findings)
	}
	return o
}

func (o *outcome) changed(want bool) *outcome {
	o.w.Helper()
	equal(o.w.T, "changed", o.Changed, want)
	return o
}

// at asserts the version in the result, and that Nomad has no later one.
func (o *outcome) at(version uint64) *outcome {
	o.w.Helper()
	equal(o.w.T, "the reported version", *o.Jobs[0].Version, version)
	equal(o.w.T, "the live version", *o.w.live().Version, version)
	return o
}

func (o *outcome) wroteNothing() *outcome {
	o.w.Helper()
	if jobs, _, err := o.w.agent.API.Jobs().PrefixList(o.w.id); err != nil || len(jobs) > 0 {
		o.w.Errorf("%d jobs were registered (%v)", len(jobs), err)
	}
	return o.changed(false)
}
