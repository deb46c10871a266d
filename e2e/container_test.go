//go:build container

// These tests need Docker and the image. Run them with `make test-container`.

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

const image = "nomad-deploy:test"

// skipImages is for jobs with the runner's image, whose bare name would mean Docker Hub.
const skipImages = "--images=skip"

// act runs a workflow of testdata, from the repository's root.
func (w *world) act(workflow string, args ...string) (log string, passed bool) {
	w.Helper()
	return w.actIn("..", append([]string{"workflow_dispatch", "-W", "e2e/testdata/workflows/" + workflow}, args...)...)
}

func (w *world) actIn(dir string, args ...string) (log string, passed bool) {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), needProgram(w.T, "act"), append([]string{
		"-P", "ubuntu-latest=" + os.Getenv("RUNNER_IMAGE"),
		"--pull=false", "--rm", "--action-offline-mode", "--no-cache-server", "--artifact-server-addr", "127.0.0.1", "--container-daemon-socket", "-",
		"--env-file", os.DevNull, "--secret-file", os.DevNull, "-s", "GITHUB_TOKEN=none",
		"--var", "NOMAD_ADDR=" + w.agent.Address, "-s", "NOMAD_TOKEN=" + w.agent.Token,
	}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "ACT_DISABLE_VERSION_CHECK=1"}
	out, err := cmd.CombinedOutput()
	w.Log(string(out))
	return string(out), err == nil
}

func TestContainerActionUnderAct(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{ACL: true}))
	w.id = "web"
	s := w.files()
	run := func(name, script string) (*outcome, bool) {
		archive := fixture.TarGz(entry{Name: "serve.sh", Body: script})
		log, passed := w.act("action.yml", "--var", "ARTIFACT="+s.File(name, archive), "--var", "CHECKSUM="+fixture.Checksum(archive))
		return &outcome{w: w, log: log}, passed
	}
	o, passed := run("good.tar.gz", sleep)
	if !passed {
		t.Fatal("the workflow failed")
	}
	o.says("later step saw [healthy] [0] [] [" + w.deployment().ID + "]").hides(w.agent.Token)

	o, passed = run("bad.tar.gz", crash)
	equal(t, "the workflow of a crashing task passed", passed, false)
	o.says("later step saw [failed] [1] [task-failed]", "panic: DATABASE_URL is not set")
}

// inImage runs the image's CLI in the world's directory.
func (w *world) inImage(network string, args ...string) *outcome {
	w.Helper()
	p := w.command()
	p.cmd = exec.CommandContext(w.Context(), "docker", append([]string{"run", "--rm", "--network", network, "-v", w.dir + ":/work:ro", "-w", "/work", image, "--json"}, args...)...)
	p.cmd.Stdout, p.cmd.Stderr = p.stdout, p.log
	check(w.T, p.cmd.Start())
	return p.wait()
}

func TestContainerHasNoZoneFilesAndNeedsNone(t *testing.T) {
	w := offline(t)
	out := must(exec.Command("docker", "run", "--rm", "--network", "none", "--entrypoint", "/bin/busybox", image, "find", "/usr", "/etc", "-ipath", "*zoneinfo*").CombinedOutput())(t)
	equal(t, "the image's zone files", string(out), "")
	w.write("job.hcl", string(must(os.ReadFile(filepath.Join("..", "examples", "jobs", "nightly.nomad.hcl")))(t)))
	w.inImage("none", "check", "job.hcl").isSilent().says("04:15 America/Nuuk")
}

func TestContainerClonesOverHTTPAndSSH(t *testing.T) {
	w := offline(t)
	s := w.files()
	inner := s.Commit("inner", entry{Name: "l", Link: "/etc/shadow"})
	outer := s.Commit("outer", entry{Name: "a"})
	s.Git("outer", "submodule", "add", "-q", strings.TrimPrefix(inner, "git::"), "module")
	s.Git("outer", "commit", "-q", "-m", "Add a submodule")
	w.inImage("host", "check", w.file(job{Task: artifact(outer, dest("local/r"))})).is("rejected/symlink-escape").says("module/l")

	overSSH := fixture.NewSSHServer(s.Dir)
	t.Cleanup(overSSH.Close)
	w.inImage("host", "check", w.file(job{Task: artifact(overSSH.Address("inner"), dest("local/r"), option("sshkey", overSSH.Key))})).
		is("rejected/symlink-escape").hides(overSSH.Key)
}

func withDocker(t *testing.T) *world {
	endpoint := ""
	if host := os.Getenv("DOCKER_HOST"); host != "" {
		endpoint = fmt.Sprintf("endpoint = %q", host)
	}
	return online(t, nomadtest.Options{Config: `
client {
  options = { "driver.allowlist" = "raw_exec,mock_driver,docker" }
}
plugin "docker" {
  config {
    ` + endpoint + `
    gc {
      image = false
      dangling_containers { enabled = false }
    }
  }
}`})
}

func dockerTask(image, script, more string) string {
	return fmt.Sprintf("task \"docker\" {\ndriver = \"docker\"\nconfig {\nimage = %q\nnetwork_mode = \"none\"\ncommand = \"bash\"\nargs = [\"-c\", %q]\n}\n%s\n}\n", image, script, more)
}

func TestContainerTaskRunsOutOfMemory(t *testing.T) {
	w := withDocker(t)
	version := func(script, memory string) job {
		return job{Group: dockerTask(os.Getenv("RUNNER_IMAGE"), script, "resources { memory = "+memory+" }"), Update: `min_healthy_time = "6s"`}
	}
	w.deploy(version(sleep, "32"), skipImages).is("healthy")
	w.deploy(version("sleep 1; exec tail /dev/zero", "512"), skipImages, "--preserve-resources=true").is("failed/task-failed").
		concludes("ran out of memory at its limit of 32 MB", "preserve-resources kept that limit, where the file says 512 MB")
}

func TestContainerExitsWithNoLogs(t *testing.T) {
	w := withDocker(t)
	const hint = "Nomad can lose the output"
	silent := job{Type: "batch", Group: dockerTask(os.Getenv("RUNNER_IMAGE"), "exit 1", "")}
	w.deploy(silent, skipImages).is("failed/task-failed").concludes("Nomad has no logs of the task", hint)
	w.deploy(silent, skipImages, "--log-lines=0").is("failed/task-failed").hides(hint)
	w.deploy(job{ID: w.id + "-loud", Type: "batch", Group: dockerTask(os.Getenv("RUNNER_IMAGE"), "sleep 1; "+crash, "")}, skipImages).
		is("failed/task-failed").concludes("DATABASE_URL is not set").hides(hint)
	w.deploy(job{ID: w.id + "-bare", Type: "batch", Script: "exit 1"}).is("failed/task-failed").concludes("Nomad has no logs of the task").hides(hint)
}

func TestContainerImageIsMissing(t *testing.T) {
	w := withDocker(t)
	missing := w.registry("").Host + "/web:1.4.2"
	w.deploy(job{Group: dockerTask(missing, sleep, "")}, skipImages).is("failed/task-failed").concludes("could not pull the image "+missing, "manifest unknown", "has been pushed")
}

func TestContainerReusableWorkflowsUnderAct(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{ACL: true}))
	w.id = "canary"
	w.run("deploy", must(filepath.Abs("testdata/canary.nomad.hcl"))(t), "--var=tag=1", "--release=shop").is("healthy")
	// As in a release, the action names an image that exists.
	w.write("action/action.yml", strings.Replace(w.example("../action.yml"), "image: Dockerfile", "image: docker://"+image, 1))
	// A caller may keep such a variable for something else.
	log, passed := w.act("reusable.yml", "--var", "TAG=2", "--var", "NOMAD_CACERT=/not/ours.pem", "--local-repository", "nomaddeploy/nomad-deploy@v1="+w.path("action"))
	equal(t, "the workflow passed", passed, true)
	commit := strings.TrimSpace(string(must(exec.CommandContext(w.Context(), "git", "rev-parse", "HEAD").Output())(t)))
	(&outcome{w: w, log: log}).says(
		"awaiting-promotion", "the caller saw [planned true] [healthy 1] [healthy 2]",
		"releases: deployed [2 "+commit+"], status [healthy 2 "+commit+"], history [done 2], rolled back [3]",
	).hides(w.agent.Token, "resources-preserved")
	versions, _, _, err := w.agent.API.Jobs().Versions(w.id, false, nil)
	check(t, err)
	equal(t, "the memory before the rollback", *versions[1].TaskGroups[0].Tasks[0].Resources.MemoryMB, 32)
}

func TestContainerTaskWritesToAVolumeThatItOwns(t *testing.T) {
	w := withDocker(t)
	release := func(name, keys string) string {
		// Without the pause, Nomad may lose what touch prints.
		writer := dockerTask(os.Getenv("RUNNER_IMAGE"), "sleep 1; touch /data/file", "user = \"100:1000\"\nvolume_mount {\nvolume = \"data\"\ndestination = \"/data\"\n}")
		return w.manifest(w.listed(name, job{Type: "batch", Group: claim("host", w.id+name, "") + writer}), fmt.Sprintf("volumes:\n  %s: {type: host, plugin: mkdir, %s}\n", w.id+name, keys))
	}
	w.run("deploy", skipImages, release("without", "")).is("failed/task-failed").concludes("Permission denied")
	w.run("deploy", skipImages, release("with", `owner: "100:1000", owner-image: `+os.Getenv("RUNNER_IMAGE"))).is("completed")
}
