package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// TestNoCredentialIsShown plants a marker by every route. The task takes each as an argument, and prints them all.
func TestNoCredentialIsShown(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	hub := w.onGitHub()
	markers := []string{
		"hunter2", "Zq7w", "mk-var-file", "mk-json-file", "mk-manifest", "mk-environment", "mk-env", "mk-key-base", "mk-in-map", "mk-default",
		"mk/slash", "mk-dsn", "mk-deploy-secret", "mk-secret-values", "mk-config", "mk-manifest-env", "mk-http-auth", "mk-header", w.agent.Token,
	}
	var variables, args strings.Builder
	for _, name := range []string{
		"db_password", "pin_secret", "api_token", "json_token", "manifest_secret", "environment_secret", "env_password", "secret_key_base", "url", "dsn",
	} {
		fmt.Fprintf(&variables, "variable %q {}\n", name)
		fmt.Fprintf(&args, "var.%s, ", name)
	}
	variables.WriteString("variable \"db\" { type = map(string) }\nvariable \"default_token\" { default = \"mk-default\" }\n")
	const script = `echo "$@" $KEY $OTHER $CONFIG_TOKEN $ENV_PASSWORD >&2; exit 1`
	w.write("leaks.hcl", variables.String()+fmt.Sprintf(`job "%s-leaks" {
  type = "batch"
  group "app" {
    restart { attempts = 0 }
    reschedule { attempts = 0 }
    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q, "sh", %svar.db.password, var.default_token, var.db.host]
      }
    }
  }
}`, w.id, script, args.String()))
	w.write("other.hcl", "variable \"plain\" {}\n"+w.hcl(job{ID: w.id + "-other", Type: "batch", Task: "env { V = var.plain }"}))
	w.write("shared.vars", "plain = \"public\"\napi_token = \"mk-var-file\"\ndb = { host = \"db.internal\", password = \"mk-in-map\" }\n")
	w.write("shared.json", `{"json_token": "mk-json-file", "url": "postgres://app:mk/slash@db/app", "dsn": "app:mk-dsn@tcp(db)/app"}`)
	w.write("nomad-deploy.yml", `version: 1
environments:
  test: {vars: {environment_secret: mk-environment}}
jobs:
  other: {file: other.hcl}
  leaks:
    file: leaks.hcl
    vars: {manifest_secret: mk-manifest, secret_key_base: mk-key-base}
    secrets: [KEY, OTHER]
    config: {CONFIG_TOKEN: mk-config}
    env: {ENV_PASSWORD: mk-manifest-env}
`)
	w.env["NOMAD_VAR_env_password"], w.env["DEPLOY_SECRET_KEY"] = "mk-env", "mk-deploy-secret"
	w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		r.Header.Del("Authorization")
		forward.ServeHTTP(rw, r)
	})
	run := func(command string) *outcome {
		o := w.action("command="+command, "manifest=nomad-deploy.yml", "environment=test", "comment=true",
			"var=db_password=hunter2\npin_secret=Zq7w", "var-file=shared.vars\nshared.json", `secret-values={"OTHER": "mk-secret-values"}`,
			"http-auth=ci:mk-http-auth", "header=X-Gate: mk-header")
		o.summary += strings.Join(hub.BotComments(), "\n")
		return o.hides(markers...)
	}
	run("check").is("checked")
	run("plan").is("planned").says("db.internal")
	run("deploy").is("failed/task-failed").concludes("*** ***", "db.internal")
	equal(t, "there is a comment", len(hub.BotComments()) > 0, true)

	source, _, err := w.agent.API.Jobs().Submission(w.id+"-other", 0, nil)
	check(t, err)
	stored := fmt.Sprint(*source)
	equal(t, "the other job's source has its own value", strings.Contains(stored, "public"), true)
	for _, marker := range markers {
		equal(t, "the other job's source has "+marker, strings.Contains(stored, marker), false)
	}
}

func TestASecretThatIsOneOfOurWordsGarblesNothing(t *testing.T) {
	w := current(t)
	w.env["DEPLOY_SECRET_KEY"] = "health"
	release := strings.TrimPrefix(w.manifest(w.listed("web", job{}, "secrets: [KEY]")), "--")
	w.action(release).is("healthy").concludes("web: healthy").hides("***")

	release = strings.TrimPrefix(w.manifest(w.listed("leak", job{Type: "batch", Script: "echo got $KEY; exit 1"}, "secrets: [KEY]")), "--")
	w.action(release).is("failed/task-failed").concludes("got ***").hides("got health")
}

func TestTheCredentialsOfStoredVersionsAreNotShown(t *testing.T) {
	w := current(t)
	write := func(args string) string {
		return w.write("web.hcl", fmt.Sprintf(`
variable "db_password" { default = "" }
job %q {
  group "app" {
    update { min_healthy_time = "100ms" }
    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "sleep 1000", %s]
      }
      resources {
        cpu    = 10
        memory = 32
      }
    }
  }
}`, w.id, args))
	}
	w.run("deploy", write("var.db_password"), "--var=db_password=mk-old").is("healthy")
	w.run("deploy", write("var.db_password"), "--var=db_password=mk-new").is("healthy")
	w.run("plan", write(`"--verbose", var.db_password`), "--var=db_password=mk-dummy").says("args[3]").hides("mk-new", "mk-dummy")
	w.run("plan", write(`"--verbose"`)).says("args[2]").hides("mk-new")
	w.run("rollback", "--job-id", w.id).is("healthy").says("args[2]").hides("mk-old", "mk-new")
}

func TestADispatchShowsNoStoredCredential(t *testing.T) {
	w := current(t)
	w.env["DEPLOY_SECRET_DSN"] = "mk-stored-secret"
	parent := job{Type: "batch", Job: "parameterized {}", Task: `env { DB_PASSWORD = "mk-env" }`, Script: "echo got $DSN $DB_PASSWORD"}
	w.run("deploy", w.manifest(w.listed("task", parent, "secrets: [DSN]"))).is("registered")
	delete(w.env, "DEPLOY_SECRET_DSN")
	w.run("dispatch", "--job-id", w.id+"-task").is("completed").says("got *** ***").hides("mk-")
}
