package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// newerVersions runs a test on the two newer versions of Nomad, each with an agent of these options.
func newerVersions(t *testing.T, opts nomadtest.Options, test func(w *world)) {
	t.Parallel()
	for _, version := range []string{nomadtest.Current, nomadtest.Older} {
		opts := opts
		opts.Version = version
		t.Run(version, func(t *testing.T) { test(online(t, opts)) })
	}
}

// noClient is a server that runs no task.
func noClient() nomadtest.Options { return nomadtest.Options{Servers: 1, Config: integrations} }

// nomadRun registers a file with the Nomad CLI, from the world's directory.
func (w *world) nomadRun(args ...string) error {
	binary := must(nomadtest.Binary(w.Context(), w.agent.Version))(w.T)
	cmd := exec.CommandContext(w.Context(), binary, append([]string{"job", "run", "-detach"}, args...)...)
	cmd.Dir, cmd.Env = w.dir, []string{"CHECKPOINT_DISABLE=1", "NOMAD_ADDR=" + w.agent.Address}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(string(out)), " "))
	}
	return nil
}

func (o *outcome) findings(code result.Code) result.Findings {
	return slices.DeleteFunc(slices.Clone(o.Findings), func(f result.Finding) bool { return f.Code != code })
}

// ignores asserts that the one ignored-field warning is about a field, and at its line in the file.
func (o *outcome) ignores(file, field string) {
	o.w.Helper()
	warnings := o.findings(result.CodeIgnoredField)
	if len(warnings) != 1 {
		o.w.Fatalf("the ignored fields are %v, want only %s", warnings, field)
	}
	line := strings.Split(o.w.read(file), "\n")[warnings[0].Line-1]
	if !strings.Contains(warnings[0].Message, field) || !strings.Contains(line, field) {
		o.w.Errorf("%v is not about %s, or not at its line", warnings[0], field)
	}
}

const scalingBlock = "scaling {\nmin = 1\nmax = 5\n}\n"

func TestWhatTheServerRewritesIsNoChange(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		for name, j := range map[string]job{
			"kill-timeout": {Task: `kill_timeout = "0s"`},
			"scaling":      {Task: `kill_timeout = "0s"`, Group: scalingBlock},
			"null":         {Mock: "run_for = \"1h\"\nexit_code = false ? 1 : null"},
		} {
			j.ID = w.id + name
			file := w.file(j)
			check(w.T, w.nomadRun(file))
			o := w.run("plan", file).is("planned").changed(false)
			equal(w.T, "the ignored fields of "+name, len(o.findings(result.CodeIgnoredField)), 0)
		}
	})
}

func TestWhatTheServerDropsIsSaidOnce(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		jobs := map[string]job{"max_run_duration": {Type: "batch", Group: scalingBlock + `max_run_duration = "1m"`}}
		if w.version == nomadtest.Current {
			jobs["policies"] = job{Job: "vault {\npolicies = [\"a\"]\n}"}
			jobs["max_client_disconnect"] = job{Group: `max_client_disconnect = "1h"`}
		}
		for field, j := range jobs {
			j.ID = w.id + field
			file := w.file(j)
			if field == "max_run_duration" {
				w.run("plan", file).changed(true).ignores(file, field)
			}
			w.run("deploy", file, "--wait=false").changed(true).ignores(file, field)
			w.run("plan", file).changed(false).ignores(file, field)
			j.Task = env("edited")
			file = w.file(j)
			// The server keeps a key for max_client_disconnect, so only the write shows that it stays unset.
			if field != "max_client_disconnect" {
				w.run("plan", file).changed(true).ignores(file, field)
			}
			w.run("deploy", file, "--wait=false").changed(true).ignores(file, field)
		}
	})
}

// The plan's diff does not name these fields, and a scaling block keeps it from vouching for the group.
func TestAClearedFieldIsAChange(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		spread := func(percent string) job {
			target := "target \"dc1\" {\npercent = " + percent + "\n}\n"
			return job{Group: scalingBlock + "spread {\nattribute = \"${node.datacenter}\"\n" + target + "}"}
		}
		staggered := func(stagger string) job {
			return job{ID: w.id + "b", Job: "update {\nstagger = \"" + stagger + "\"\n}"}
		}
		for _, j := range []job{spread("30"), spread("0"), staggered("5s"), staggered("6s")} {
			w.deploy(j, "--wait=false").is("registered").changed(true)
		}
	})
}

// With a scaling block, a field that the server knows and drops looks like one that the diff does not name.
func TestADoubtCostsOneVersion(t *testing.T) {
	w := online(t, noClient())
	j := job{Group: scalingBlock + `max_client_disconnect = "1h"`}
	w.deploy(j, "--wait=false").at(0).warns(result.CodeIgnoredField)
	w.deploy(j, "--wait=false").at(1)
	w.run("plan", w.file(j)).changed(false).warns(result.CodeIgnoredField)
}

// The server leaves the unset fields of a network out of its JSON.
func TestANewNetworkFieldIsNotIgnored(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		w.deploy(job{Group: `network { mode = "bridge" }`}, "--wait=false").at(0)
		j := job{Group: "network {\nmode = \"bridge\"\nhostname = \"h\"\ncni {\nargs = { a = \"b\" }\n}\n}"}
		o := w.deploy(j, "--wait=false").at(1)
		equal(w.T, "the number of ignored fields", len(o.findings(result.CodeIgnoredField)), 0)
	})
}

func TestALostReplyIsFoundThoughTheServerRewrites(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		w.through(loseFirst("/v1/jobs", func(http.ResponseWriter, *http.Request, http.Handler) { nomadtest.Drop() }))
		j := job{Type: "batch", Group: `max_run_duration = "1m"`, Task: `kill_timeout = "0s"`}
		w.deploy(j, "--wait=false").is("registered").changed(true).at(0).says("though the reply was lost")
	})
}

func TestAnEditedJobDoesNotGetTheFirstSource(t *testing.T) {
	newerVersions(t, noClient(), func(w *world) {
		file := w.write("job.hcl", "job \""+w.id+"\" {\ngroup \"g\" {\ntask \"t\" {\ndriver = \"docker\"\nconfig { image = \"web:1\" }\n}\n}\n}")
		w.run("deploy", file, "--wait=false", "--images=skip").at(0)
		w.run("deploy", file, "--wait=false", "--images=skip", "--image", "web:2").at(1)
		source, _, err := w.agent.API.Jobs().Submission(w.id, 1, nil)
		check(w.T, err)
		equal(w.T, "the stored source has the new image", strings.Contains(source.Source, "web:2"), true)
	})
}

// The files name real hosts, so the server has no client, and no artifact or image is looked at.
func TestJobFilesAreUnchangedAfterTheCLI(t *testing.T) {
	w := offline(t)
	files := corpus(t)
	servers := map[string]*nomadtest.Agent{}
	w.quiet = true
	varies := regexp.MustCompile(`uuidv4\(|timestamp\(`)
	counts, dropped := map[string]int{}, map[string]int{}
	for _, f := range files {
		w.dir = filepath.Dir(f.File)
		args := append(f.flags(), filepath.Base(f.File))
		if varies.MatchString(w.read(filepath.Base(f.File))) {
			counts["differ on each parse"]++
			continue
		}
		w.provideFor(args, servers)
		if err := w.nomadRun(args...); err != nil {
			t.Logf("%s is refused: %v", f.File, err)
			counts["refused by the server"]++
			continue
		}
		o := w.run(append([]string{"plan", "--artifacts=skip", "--images=skip"}, args...)...)
		if o.Status != result.Planned || o.Changed {
			t.Errorf("%s:\n%s", f.File, o.log)
			continue
		}
		counts["unchanged"]++
		for _, warning := range o.findings(result.CodeIgnoredField) {
			dropped[warning.Message]++
		}
	}
	t.Logf("of %d files: %v", len(files), counts)
	for _, message := range slices.Sorted(maps.Keys(dropped)) {
		t.Logf("%d times: %s", dropped[message], message)
	}
	equal(t, "most files were compared", counts["unchanged"] > len(files)/2, true)
}

// provideFor aims the world at a server of a file's region, with the namespace and the node pool that it names.
func (w *world) provideFor(args []string, servers map[string]*nomadtest.Agent) {
	render := w.command(append([]string{"render"}, args...)...)
	check(w.T, render.cmd.Run())
	var printed struct{ Job api.Job }
	check(w.T, json.Unmarshal([]byte(render.stdout.String()), &printed))
	region := cmp.Or(jobspec.Value(printed.Job.Region), api.GlobalRegion)
	if servers[region] == nil {
		opts := noClient()
		opts.Region = region
		servers[region] = ownAgent(w.T, opts)
	}
	w.agent, w.env["NOMAD_ADDR"] = servers[region], servers[region].Address
	// Nomad refuses to make those that are built in.
	if name := printed.Job.Namespace; name != nil {
		_, _ = w.agent.API.Namespaces().Register(&api.Namespace{Name: *name}, nil)
	}
	if name := printed.Job.NodePool; name != nil {
		_, _ = w.agent.API.NodePools().Register(&api.NodePool{Name: *name}, nil)
	}
}

type corpusFile struct {
	File string
	Vars []string
}

func (f corpusFile) flags() (flags []string) {
	for _, v := range f.Vars {
		flags = append(flags, "-var", v)
	}
	return flags
}

// corpus returns job files of the repository, and those that the index in JOB_CORPUS lists, if that is set.
func corpus(t *testing.T) []corpusFile {
	files := []corpusFile{
		{File: "../examples/jobs/hello.nomad.hcl"},
		{File: "../examples/jobs/nightly.nomad.hcl"},
		{File: "../examples/jobs/web.nomad.hcl", Vars: []string{"artifact=http://127.0.0.1:1/web.tar.gz", "checksum=sha256:" + strings.Repeat("0", 64)}},
		{File: "../examples/release/jobs/migrate.nomad.hcl"},
		{File: "../examples/release/jobs/service.nomad.hcl", Vars: []string{"name=api", "tag=1"}},
		{File: "../internal/job/diff/testdata/connect.nomad.hcl"},
		{File: "../internal/job/diff/testdata/report.nomad.hcl"},
		{File: "../internal/job/diff/testdata/web.nomad.hcl"},
		{File: "testdata/canary.nomad.hcl", Vars: []string{"tag=1"}},
	}
	dir := os.Getenv("JOB_CORPUS")
	if dir == "" {
		return files
	}
	var listed []corpusFile
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "index.json")))(t), &listed))
	for _, f := range listed {
		files = append(files, corpusFile{File: filepath.Join(dir, f.File), Vars: f.Vars})
	}
	return files
}
