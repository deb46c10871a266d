package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/command"
	"github.com/nomaddeploy/nomad-deploy/internal/input/cli"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest/recording"
)

// recordInto is the environment variable with which `make record` names the
// directory for recordings. Without it, nothing is recorded.
const recordInto = "E2E_RECORD_INTO"

// recorded returns a world for one deploy, which `make record` keeps for the
// tests of package verdict:
//
//	w.recorded("crash loop").deploy(j).is("failed/task-failed").concludes("exited 1")
//
// The replay expects what is, says, concludes and warns assert here. The name
// must be unique within the top-level test.
func (w *world) recorded(name string) *world {
	dir := os.Getenv(recordInto)
	if dir == "" {
		return w
	}
	if w.agent.Version == nomadtest.Oldest {
		w.Skip("only the two newer versions of Nomad are recorded")
	}
	test, _, _ := strings.Cut(w.Name(), "/")
	words := strings.Fields(strings.ReplaceAll(name, ",", ""))
	file := strings.Join(words, "-") + "-" + w.agent.Version + recording.Extension

	single := *w
	single.recordingPath = filepath.Join(dir, test, file)
	return &single
}

// record sends a process that has not started through a recorder, and saves the
// recording once the test has passed.
func (p *process) record(path string) {
	w := p.w
	recorder := recording.NewRecorder(strings.NewReplacer(w.dir, "/test", w.agent.Dir, "/agent"))
	proxy := nomadtest.NewProxy(w.env["NOMAD_ADDR"], recorder.Handle)
	p.cmd.Env = append(p.cmd.Env, "NOMAD_ADDR="+proxy.URL)

	w.Cleanup(func() {
		proxy.Close()
		if w.Failed() {
			return
		}
		if p.outcome == nil || p.outcome.asserted.Status == "" {
			w.Fatal("a recorded deploy needs an assertion of its status, with is")
		}
		deploy := must(recorder.Recording())(w.T)
		deploy.Inputs = perJobInputs(p.cmd.Args[1:])
		deploy.Want = w.verdictsShare(deploy, p.outcome.asserted)
		check(w.T, deploy.Write(path))
	})
}

// perJobInputs returns the flags that can be rules. It leaves out the others,
// which hold addresses, tokens and paths.
func perJobInputs(args []string) config.Values {
	line, _ := cli.Parse(command.All(), args, "", io.Discard) // The program has accepted these arguments.
	inputs := config.Values{}
	for _, input := range config.Inputs() {
		values, given := line.Values[input.Name]
		if given && input.Scope == config.PerJob {
			inputs[input.Name] = values
		}
	}
	return inputs
}

// verdictsShare leaves out the asserted phrases and warnings that come from
// other parts of the program, such as a task's logs. It fails the test if the
// replay does not end as the live deploy did.
func (w *world) verdictsShare(deploy recording.Recording, asserted recording.Want) recording.Want {
	deploy.Want = asserted
	got, err := deploy.Replay()
	if err != nil {
		w.Fatalf("the replay differs from the live deploy, so it is not saved: %v", err)
	}
	share := recording.Want{Status: asserted.Status, Reason: asserted.Reason}
	for _, phrase := range asserted.Phrases {
		if strings.Contains(recording.Text(got), phrase) {
			share.Phrases = append(share.Phrases, phrase)
		}
	}
	for _, code := range asserted.Warnings {
		if recording.Warns(got, code) {
			share.Warnings = append(share.Warnings, code)
		}
	}
	return share
}
