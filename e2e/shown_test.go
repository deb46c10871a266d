package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
)

// planted starts every secret of these tests. Nothing in their names or their form gives them away.
const planted = "quince"

// commit makes the world's files the only commit of its repository, as actions/checkout leaves it.
func (w *world) commit() {
	w.Helper()
	check(w.T, os.RemoveAll(w.path(".git")))
	w.inDir(".", "sh", "-c", "git init -q -b main && git add . && git -c user.name=t -c user.email=t@localhost commit -q -m files")
}

// editByHand changes a live job through the API, which hands on the source of version 0.
func (w *world) editByHand(id string, change func(*api.Task)) {
	w.Helper()
	live := w.liveJob(id)
	change(live.TaskGroups[0].Tasks[0])
	_, _, err := w.agent.API.Jobs().Register(live, nil)
	check(w.T, err)
}

// commentHas asserts that there is one comment, with each of the texts and with nothing planted.
func (w *world) commentHas(hub *fixture.GitHub, texts ...string) {
	w.Helper()
	comments := hub.BotComments()
	if len(comments) != 1 {
		w.Fatalf("there are %d comments, want 1", len(comments))
	}
	w.Log(comments[0])
	equal(w.T, "the comment's having a secret", strings.Contains(strings.ToLower(comments[0]), planted), false)
	for _, text := range texts {
		equal(w.T, "the comment's having "+text, strings.Contains(strings.Join(strings.Fields(comments[0]), " "), text), true)
	}
}

func templateOf(data string) string {
	return "template {\ndestination = \"local/app.conf\"\ndata = " + data + "\n}\n"
}

// parent is a job that passes with no client, and starts nothing.
func parent(task string) job { return job{Type: "batch", Job: "parameterized {}", Task: task} }

func TestAVariableBesideAnEditedLineStaysOutOfTheComment(t *testing.T) {
	w := online(t, noClient())
	hub := w.onGitHub()
	write := func(port int) {
		text := fmt.Sprintf("<<EOF\nSMTP_LOGIN=${var.login}\nSMTP_PORT=%d\nSMTP_SALT=${upper(var.login)}\nEOF", port)
		w.write("web.hcl", "variable \"login\" {}\n"+w.hcl(parent(templateOf(text))))
		w.commit()
	}
	write(25)
	w.env["NOMAD_VAR_login"] = planted + "-old"
	w.action("job=web.hcl").is("registered")
	write(587)
	for _, login := range []string{"-old", "-new"} {
		w.env["NOMAD_VAR_login"] = planted + login
		for _, shows := range []string{"show-templates=true", "show-values=true"} {
			w.action("command=plan", "job=web.hcl", "comment=true", shows).is("planned")
			w.commentHas(hub, "SMTP_LOGIN=${var.login}", "- SMTP_PORT=25", "+ SMTP_PORT=587")
		}
	}
	w.action("command=plan", "job=web.hcl", "show-templates=true").hides(planted + "-old")
}

func TestAPasswordThatWasSetByHandIsNotShown(t *testing.T) {
	w := online(t, noClient())
	w.write("web.hcl", w.hcl(parent(templateOf(`"listen 80\nworkers 2\n"`))))
	w.commit()
	run := func(command string, more ...string) *outcome {
		return w.action(append(more, "command="+command, "show-templates=true")...).hides(planted)
	}
	setByHand := func() {
		w.editByHand(w.id, func(task *api.Task) { task.Templates[0].EmbeddedTmpl = new("listen 80\nlogin " + planted + "\n") })
	}
	name := "release=" + w.id
	run("deploy", name, "job=web.hcl").is("registered")
	setByHand()
	run("status", name).is("drifted/drift").says("listen 80", "workers 2", "(hidden)")
	run("plan", name, "job=web.hcl").is("planned").says("workers 2")
	run("rollback", "job-id="+w.id).is("registered").says("workers 2")
	run("rollback", "job-id="+w.id, "to-version=1").is("registered").says("workers 2")
	equal(t, "the deploy's having a diff", strings.Contains(run("deploy", name, "job=web.hcl").is("registered").summary, "workers 2"), true)
	w.write("web.hcl", w.hcl(parent(templateOf(`"listen 80\nworkers 4\n"`))))
	w.commit()
	run("deploy", name, "job=web.hcl").is("registered")
	setByHand()
	equal(t, "the named rollback's having a diff", strings.Contains(run("rollback", name).is("registered").summary, "workers 4"), true)
}

func TestAPasswordThatMovesIntoSecretsIsNotShown(t *testing.T) {
	w := online(t, noClient())
	hub := w.onGitHub()
	write := func(argument, keys string) {
		j := parent("")
		j.Script = argument
		w.write("web.hcl", w.hcl(j))
		w.write("nomad-deploy.yml", "version: 1\njobs:\n  web: {file: web.hcl"+keys+"}\n")
		w.commit()
	}
	write(planted+"-live", "")
	w.action("manifest=nomad-deploy.yml").is("registered")
	write("${LOGIN}", ", secrets: [LOGIN]")
	for _, value := range []string{"", planted + "-rotated"} {
		w.env["DEPLOY_SECRET_LOGIN"] = value
		w.action("command=plan", "manifest=nomad-deploy.yml", "comment=true").is("planned").says("args[1] = (hidden)").hides(planted)
		w.commentHas(hub, "+ secret LOGIN", `+ args[1] = "${LOGIN}"`)
	}
	w.action("manifest=nomad-deploy.yml").is("registered").hides(planted)
	w.action("command=rollback", "job-id="+w.id).is("registered").says("args[1]").hides(planted)
}

func TestAPlansCommentStaysUseful(t *testing.T) {
	w := online(t, noClient())
	hub := w.onGitHub()
	write := func(workers int) {
		w.write("app.conf", fmt.Sprintf("listen 80\nworkers %d\n", workers))
		w.write("web.hcl", fmt.Sprintf(`
variable "tag" {}
variable "size" {}
variable "owner" {}
job %q {
  type = "batch"
  parameterized {}
  group "app" {
    count = var.size
    task "main" {
      driver = "docker"
      config {
        image  = "localhost:1/web:v${var.tag}"
        args   = ["--threads=%d"]
        labels = { owner = var.owner, (var.owner) = "yes" }
      }
      resources { memory = 100 * var.size }
      %s
    }
  }
}`, w.id, workers, templateOf(`file("app.conf")`)))
		w.commit()
	}
	inputs := []string{"job=web.hcl", "images=skip", "preserve-resources=false", "show-templates=true"}
	write(2)
	w.action(append(inputs, "var=tag=1.4.1\nsize=2\nowner="+planted+"old", "image=localhost:1/web:v1.4.0")...).is("registered")
	write(4)
	w.action(append(inputs, "var=tag=1.4.2\nsize=3\nowner="+planted+"new", "command=plan", "comment=true")...).is("planned")
	w.commentHas(hub, "A deploy would change version 0.", `- image = "localhost:1/web:v1.4.0"`, `+ image = "localhost:1/web:v1.4.2"`,
		"- count = 2 + count = 3", "- memory = 200 + memory = 300", "listen 80 - workers 2 + workers 4", `"--threads=2"`, `"--threads=4"`)
}

func TestWhatIsNotCommittedStaysOutOfTheComment(t *testing.T) {
	withOwner := func(value string) job { return parent("meta {\nowner = " + value + "\nteam = \"shop\"\n}") }
	for name, test := range map[string]struct {
		// rendered is written after the commit.
		committed, rendered job
		inputs              []string
		status, says        string
	}{
		"a file that is rendered in place": {
			committed: withOwner(`"OWNER"`), rendered: withOwner(`"` + planted + `"`), status: "planned", says: `meta.team = "shop"`,
		},
		"a rendered file that cannot be parsed": {
			committed: withOwner(`"OWNER"`), rendered: parent(planted + " = 1"), status: "rejected/job-file", says: "only in the log",
		},
		"a file that the job reads": {committed: withOwner(`file("made")`), status: "planned", says: "meta.owner = (hidden)"},
		"a variable file": {
			committed: withOwner("var.x"), inputs: []string{"var-file=made.vars"}, status: "planned", says: `meta.owner = (hidden)`,
		},
		"a finding about a template": {
			committed: parent(templateOf(`"{{ ${lower(var.x)} }}"`)), inputs: []string{"var=x=" + strings.ToUpper(planted)},
			status: "planned", says: "**template**",
		},
		"a refusal of Nomad's": {
			committed: parent("constraint {\nattribute = \"a\"\noperator = \"regexp\"\nvalue = \"(${var.x}\"\n}"), inputs: []string{"var=x=" + planted},
			status: "rejected/invalid-job", says: "Regular expression failed to compile",
		},
		"an input that is refused": {committed: parent(""), inputs: []string{"timeout=" + planted}, status: "rejected/input", says: "timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			w := online(t, noClient())
			hub := w.onGitHub()
			const variable = "variable \"x\" { default = \"\" }\n"
			w.write("web.hcl", variable+w.hcl(test.committed))
			w.commit()
			if test.rendered != (job{}) {
				w.write("web.hcl", variable+w.hcl(test.rendered))
			}
			w.write("made", planted)
			w.write("made.vars", fmt.Sprintf("x = %q", planted))
			w.action(append(test.inputs, "command=plan", "job=web.hcl", "comment=true")...).is(test.status).says(planted)
			w.commentHas(hub, test.says)
		})
	}
}

func TestAMistakeInACommittedFileIsInTheComment(t *testing.T) {
	w := offline(t)
	hub := w.onGitHub()
	w.write("web.hcl", w.hcl(parent("drivr = 1")))
	w.commit()
	w.action("command=check", "job=web.hcl", "comment=true").is("rejected/job-file")
	w.commentHas(hub, `An argument named "drivr" is not expected here.`)
}

func TestATaskEventStaysOutOfTheComment(t *testing.T) {
	w := current(t)
	hub := w.onGitHub()
	// Only the client knows the value that the event then has.
	text := w.hcl(job{Script: sleep, Task: "template {\ndestination = \"local/env\"\nenv = true\ndata = \"X={{ print \\\"qui\\\" \\\"nce\\\" }}\"\n}"})
	w.write("web.hcl", strings.Replace(text, `"/bin/sh"`, `"/no/${X}"`, 1))
	w.commit()
	w.action("job=web.hcl", "comment=true").is("failed/task-failed").says(planted)
	w.commentHas(hub, `Task "main" could not start. The log has more.`)
}
