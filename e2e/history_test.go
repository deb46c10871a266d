package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// releases writes a history on one line, newest first. A star marks what serves.
func (o *outcome) releases() string {
	var told []string
	for _, release := range o.Releases {
		text := fmt.Sprint(release.Jobs[0].Changes)
		if release.IsServing {
			text += "*"
		}
		told = append(told, text)
	}
	return strings.Join(told, " ")
}

func TestHistorySaysWhatEachReleaseChangedAndWhichServes(t *testing.T) {
	for title, name := range map[string]string{"with a name": "name: history\n", "with no name": ""} {
		t.Run(title, func(t *testing.T) {
			w := current(t)
			deploy := func(j job, config, secret string) *outcome {
				j.Update = quickly + "canary = 1\nauto_promote = true"
				w.write("web.hcl", w.hcl(j))
				w.write("nomad-deploy.yml", "version: 1\n"+strings.Replace(name, "history", w.id, 1)+
					"jobs:\n  web: {file: web.hcl, secrets: [KEY], config: {LEVEL: "+config+"}}\n")
				w.env["DEPLOY_SECRET_KEY"] = secret
				return w.run("deploy")
			}
			const larger = "cpu = 10\nmemory = 48"
			deploy(job{}, "info", "the-first-secret").is("healthy")
			deploy(job{}, "debug", "the-second-secret").is("healthy")
			deploy(job{Resources: larger}, "debug", "the-second-secret").is("healthy")
			deploy(job{Resources: larger, Script: crash}, "debug", "the-second-secret").is("failed/task-failed")

			delete(w.env, "DEPLOY_SECRET_KEY")
			o := w.run("history").is("done").says("this run uses nomad-deploy.yml", "(serving)").hides("second-secret")
			equal(t, "the history", o.releases(), "[code] [size]* [config secret] [new]")
		})
	}
}

func TestHistoryWithNothingNamedListsTheNamesThatTheTokenCanSee(t *testing.T) {
	w := withName(t)
	file := w.of("web", job{})
	w.do("deploy", file, "--environment=production").is("healthy")
	w.do("deploy", file, "--environment=staging", "--id-suffix=-pr-7").is("healthy")
	o := w.run("history").is("done").says(w.id+"/production", "--environment=staging --id-suffix=-pr-7")
	equal(t, "the number of names", len(o.Names), 2)
	w.do("rollback").is("rejected/not-found").says("these environments: production")

	w.do("history", "--environment=production").says("(serving)")
	_, _, err := w.agent.API.Jobs().Deregister(w.id+"-web", false, nil)
	check(t, err)
	w.do("status", "--environment=production").is("drifted/drift").says("was stopped by hand")
	w.do("history", "--environment=production").says("serving none")
}

func TestAPreviewsCommentLeadsWithTheHeadlineAndTheLink(t *testing.T) {
	w := current(t)
	hub := w.onGitHub()
	routed := job{Group: "service {\nname = \"shop\"\nprovider = \"nomad\"\ntags = [\"urlprefix-pr-7.shop.test/\"]\n}"}
	o := w.action("job="+w.file(routed), "id-suffix=-pr-7", "comment=true").is("healthy")
	equal(t, "the output's being the headline", regexp.MustCompile(`^\S+-pr-7: deployed .*, 1 of 1 healthy$`).MatchString(o.outputs["message"]), true)
	top := strings.Join(strings.SplitN(hub.BotComments()[0], "\n", 7)[:6], "\n")
	(&outcome{w: w, log: top}).says("1 of 1 healthy", "<https://pr-7.shop.test>")
}

func TestAnArtifactThatIsNotBuiltYetFailsOnlyADeploy(t *testing.T) {
	w := current(t)
	file := w.file(job{Task: artifact(w.files().URL + "/unbuilt.tar.gz")})
	w.run("plan", file).is("planned").warns(result.CodeArtifact).says("A deploy will be refused")
	w.run("plan", file, "--artifacts=strict").is("rejected/artifact")
	w.run("deploy", file).is("rejected/artifact").wroteNothing()
}

func TestAfterAMigrationAndAFailureEveryCommandNamesTheCommitThatServes(t *testing.T) {
	w := withName(t)
	manifest := w.write("m.yml", "version: 1\nname: "+w.id+"\njobs:\n  migrate: {file: migrate.hcl}\n  web: {file: web.hcl, needs: migrate}\n")
	deploy := func(commit string, web job) *outcome {
		w.of("migrate", job{Type: "batch", Task: env(commit)})
		w.of("web", web)
		return w.run("deploy", "--manifest", manifest, "--rollback", "--commit", commit)
	}
	deploy("good", job{}).is("healthy")
	deploy("bad", job{Mock: mockCrash}).is("failed/task-failed").says("deploy failed, rolled back to good, 1 of 1 healthy")
	status := w.action("command=status", "release="+w.id).says(": good is running", "the deploy of bad has not passed")
	equal(t, "the outputs release and commit", status.outputs["release"]+" "+status.outputs["commit"], "1 good")
	history := w.action("command=history", "release="+w.id).says("serving good")
	equal(t, "the output commit of history", history.outputs["commit"], "good")
	w.do("rollback", "--dry-run").hides("bad is running")
}

func TestHistoryCallsARemovedSecretASecret(t *testing.T) {
	w := current(t)
	w.write("web.hcl", w.hcl(job{}))
	w.env["DEPLOY_SECRET_KEY"] = "the-only-secret"
	for _, values := range []string{", secrets: [KEY], config: {LEVEL: info}", ", config: {LEVEL: info}", ""} {
		w.write("nomad-deploy.yml", "version: 1\njobs:\n  web: {file: web.hcl"+values+"}\n")
		w.run("deploy").is("healthy")
	}
	equal(t, "the history", w.run("history").releases(), "[config]* [secret] [new]")
}

func TestNoReleaseServesInPlaceOfAnEditByHand(t *testing.T) {
	w := withName(t)
	w.do("deploy", w.of("web", job{Task: env("ours")})).is("healthy")
	w.do("history").says("(serving)")
	w.run("deploy", w.of("web", job{Task: env("theirs")})).is("healthy")
	w.do("history").is("done").warns(result.CodeDrift).says("serving none", "was edited by hand")
}

func TestAJobWithACountOfZeroServesWithANameAndWithout(t *testing.T) {
	w := withName(t)
	w.do("deploy", w.of("web", job{Count: "0"})).is("healthy")
	equal(t, "the name's history", w.do("history").releases(), "[new]*")
	equal(t, "the job's history", w.run("history", w.id+"-web").releases(), "[new]*")
}

func TestHistoryMarksTheReleaseWhoseSpecServes(t *testing.T) {
	w := withName(t)
	id := w.id + "-web"
	serves := func(commit string) { w.do("history").is("done").says("serving " + commit) }
	deploy := func(commit string, j job, args ...string) *outcome {
		j.Task, j.Update = env(commit), cmp.Or(j.Update, allAtOnce)
		return w.do("deploy", append(args, "--commit="+commit, w.of("web", j))...)
	}
	scale := func(count int) {
		_, _, err := w.agent.API.Jobs().Scale(id, "app", &count, "", false, nil, nil)
		check(t, err)
	}
	canary := "canary = 1\nmin_healthy_time = \"1s\""

	deploy("first", job{}).is("healthy")
	deploy("second", job{}).is("healthy")
	_, _, err := w.agent.API.Jobs().Revert(id, 0, nil, nil, "", "")
	check(t, err)
	w.run("deploy", "--job-id", id).is("healthy")
	serves("first")
	w.do("status").is("drifted/drift").says("has the spec of release 1 again")

	deploy("third", job{}, w.smokeTest(job{Script: "false"})).is("failed/verify-failed")
	deploy("fourth", job{Update: canary, Mock: mockCrash}).is("failed/task-failed")
	serves("third")

	deploy("fifth", job{}).is("healthy")
	scale(2)
	w.run("deploy", "--job-id", id).is("healthy")
	w.run("deploy", w.of("web", job{Count: "2", Update: canary, Mock: mockCrash})).is("failed/task-failed")
	serves("fifth")

	deploy("sixth", job{}).is("healthy")
	scale(0)
	serves("none")
	w.run("history", id).says("serving none")
}

func TestHistorySaysWhatHasBecomeOfCanariesAndOfAStoppedJob(t *testing.T) {
	w := withName(t)
	version := func(value string) string {
		return w.of("web", job{Update: "canary = 1\nmin_healthy_time = \"1s\"", Task: env(value)})
	}
	w.do("deploy", version("1")).is("healthy")
	w.do("deploy", version("2")).is("awaiting-promotion")
	w.do("history").says("awaiting-promotion")
	w.do("stop").is("done")
	w.do("history").says("superseded", "-web (stopped)").hides("awaiting-promotion")
}
