//go:build container

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// clientCase is one task for both check and a client.
type clientCase struct {
	driver, config, more string
	// level is what check must find. It is empty for a task that is right.
	level result.Level
	// refusal is in the client's events if it refuses the task.
	refusal string
}

const unparsedConfig = "failed to parse config"

func clientCases(image string) []clientCase {
	// The client reads a config before it finds that no registry listens at this image's address.
	const absent = "image = \"127.0.0.1:1/none:1\"\n"
	const succeeds = "command = \"/bin/true\"\n"
	bad := func(driver, config string) clientCase {
		return clientCase{driver, config, "", result.Error, unparsedConfig}
	}
	good := func(driver, config string) clientCase { return clientCase{driver: driver, config: config} }
	rendering := func(data, more string, level result.Level, refusal string) clientCase {
		return clientCase{"raw_exec", succeeds, fmt.Sprintf("template {\ndestination = \"local/t\"\ndata = %q\n%s\n}", data, more), level, refusal}
	}
	return []clientCase{
		bad("docker", ""),
		bad("docker", `imgae = "127.0.0.1:1/none:1"`),
		bad("docker", absent+`args = "-v"`),
		bad("docker", absent+`args = [["-v"]]`),
		bad("docker", absent+`command = ["sh"]`),
		bad("docker", absent+`privileged = "yes"`),
		bad("docker", absent+`privileged = 1`),
		bad("docker", absent+`shm_size = "1g"`),
		bad("docker", absent+`labels = ["a=b"]`),
		bad("docker", absent+`labels = merge({ a = "b" })`),
		bad("docker", absent+`port_map { http = "web" }`),
		bad("docker", absent+`auth = "user"`),
		bad("docker", absent+"auth {}\nauth {}"),
		bad("docker", absent+`storage_opt { size = [1] }`),
		bad("docker", absent+"mount {\nvolume_options { nocopy = true }\n}"),
		bad("docker", absent+`mounts = [{ volume_options = { labels = { a = "b" } } }]`),
		bad("docker", absent+`args = ["${NOMAD_PORT_htp}"]`),
		{"docker", absent + "brand_new = true", "", result.Warning, unparsedConfig},
		{"docker", fmt.Sprintf("image = %q\nnetwork_mode = \"host\"\nports = [\"http\"]\n", image) + succeeds, "", result.Error, `Port "http" not found`},
		good("docker", absent+`
			args       = [1, true, "${NOMAD_TASK_NAME}"]
			entrypoint = "$${jsondecode(\"[]\")}"
			hostname   = 7
			init       = "1"
			shm_size   = "${NOMAD_CPU_LIMIT}"
			pids_limit = "100"
			labels     = { a = 1 }
			mounts     = [{ target = "/a", tmpfs_options = { size = 1 } }]
			storage_opt { size = 1 }
			logging {
				config { tag = "t" }
			}`),
		bad("exec", `args = ["x"]`),
		bad("exec", succeeds+`cap_add = "chown"`),
		bad("raw_exec", `comand = "/bin/true"`),
		bad("raw_exec", succeeds+`args = "${NOMAD_TASK_NAME}"`),
		good("raw_exec", succeeds+`oom_score_adj = "1"`),
		{"java", `args = ["x"]`, "", result.Error, "jar_path or class must be specified"},
		bad("java", "class = \"A\"\njvm_options = \"-Xmx1g\""),
		bad("java", `jarpath = "a.jar"`),
		bad("qemu", `accelerator = "tcg"`),
		bad("qemu", "image_path = \"local/a\"\nguest_agent = \"on\""),
		rendering(`{{ env "A" `, "", result.Error, "unclosed action"),
		rendering(`{{ if true }}`, "", result.Error, "unexpected EOF"),
		rendering(`{{ $nope }}`, "", result.Error, "undefined variable"),
		rendering(`<< end >>`, "left_delimiter = \"<<\"\nright_delimiter = \">>\"", result.Error, "unexpected"),
		rendering(`{{ toUper "a" }}`, "", result.Warning, "not defined"),
		rendering(`{{ plugin "true" }}`, "", result.Warning, "disabled"),
		rendering(`{{ end <<- "a" | sprig_upper | toLower >>`, "left_delimiter = \"<<\"\nright_delimiter = \">>\"", "", ""),
	}
}

func TestStackCheckAgreesWithAClient(t *testing.T) {
	for _, program := range []string{"docker", "java", "qemu-system-x86_64"} {
		needProgram(t, program)
	}
	w := offline(t).on(ownAgent(t, nomadtest.Options{
		Env: []string{"DOCKER_HOST=" + os.Getenv("DOCKER_HOST")},
		// Other tests' containers share the engine, and this client must not collect them.
		Config: `client {
				options = { "driver.allowlist" = "raw_exec,exec,docker,java,qemu" }
				chroot_env { "/etc/passwd" = "/etc/passwd" }
			}
			plugin "docker" {
				config {
					gc {
						image = false
						dangling_containers { enabled = false }
					}
				}
			}`,
	}))
	// The driver reads ports only once it has an image, so this one is in the engine already. It is empty.
	image := "127.0.0.1:1/" + w.id + ":1"
	importing := exec.Command("docker", "import", "-", image)
	importing.Stdin = strings.NewReader(strings.Repeat("\x00", 1024))
	must(importing.Output())(t)
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", image).Run() })

	// Each case is a group, and starts at a known line.
	cases := clientCases(image)
	text := fmt.Sprintf("job %q {\ntype = \"batch\"\nreschedule {\nattempts = 0\n}\n", w.id)
	var starts []int
	for i, c := range cases {
		starts = append(starts, strings.Count(text, "\n")+1)
		text += fmt.Sprintf("group \"%d\" {\nrestart { attempts = 0 }\nephemeral_disk { size = 10 }\ntask \"t\" {\ndriver = %q\n"+
			"logs {\ndisabled = true\nmax_files = 1\nmax_file_size = 1\n}\nconfig {\n%s\n}\n%s\n}\n}\n", i, c.driver, c.config, c.more)
	}
	file := w.write("cases.hcl", text+"}\n")
	levels := make([]result.Level, len(cases))
	for _, f := range w.run("check", file, "--images=skip").Findings {
		next, _ := slices.BinarySearch(starts, f.Line+1)
		if levels[next-1] != result.Error {
			levels[next-1] = f.Level
		}
	}

	w.quiet = true
	w.run("deploy", file, "--images=skip", "--wait=false", "--allow=driver-config", "--allow=template", "--allow=invalid-job")
	var allocs []*api.AllocationListStub
	w.eventually("the client is done with every task", func() bool {
		allocs = slices.DeleteFunc(w.allocs(), func(a *api.AllocationListStub) bool {
			return a.ClientStatus != "failed" && a.ClientStatus != "complete"
		})
		return len(allocs) == len(cases)
	})
	events := map[string]string{}
	for _, a := range allocs {
		for _, event := range a.TaskStates["t"].Events {
			events[a.TaskGroup] += event.DisplayMessage + "\n"
		}
	}
	for i, c := range cases {
		said := events[fmt.Sprint(i)]
		// A pull shows that the driver has read the config. Its failure is always among the events.
		// The driver's "Downloading image" takes another route, and can come after the task has ended.
		isAccepted := strings.Contains(said, "Task started") || strings.Contains(said, "Failed to pull")
		if levels[i] != c.level || !strings.Contains(said, c.refusal) || isAccepted != (c.refusal == "") {
			t.Errorf("check found %q, want %q, in %s with\n%s\n%s\nThe client said:\n%s", levels[i], c.level, c.driver, c.config, c.more, said)
		}
	}
}
