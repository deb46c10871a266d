package diff_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// The files in testdata/recorded are the replies of a real Nomad server. Do not edit them.
// After changing a job file or the table of changes, record them again:
//
//	RECORD=1 go test ./internal/job/diff -run TestRecord

// change is an edit of a job file in testdata.
type change struct {
	// job is the ID of the job, and the stem of its file's name.
	job string
	// from is replaced by to throughout the file. If from is empty, the file stays as it is.
	from, to string
	// isNew means that the job is planned before it has ever been registered.
	isNew bool
}

// changes names every change whose plan is recorded.
func changes() map[string]change {
	const task = `task "print" {`
	const secondTask = "task \"wait\" {\n driver = \"raw_exec\"\n config { command = \"/bin/true\" }\n}\n"
	const artifact = `
		artifact {
			source = "http://127.0.0.1/app.zip"
			headers { X-Team = "payments" }
			options {
				aws_profile = "ci"
				ref         = "v1"
			}
		}`
	return map[string]change{
		"new-job":           {job: "report", isNew: true},
		"web-unchanged":     {job: "web"},
		"connect-unchanged": {job: "connect"},
		"report-unchanged":  {job: "report"},
		"count":             {job: "web", from: "count = 2", to: "count = 3"},
		"priority":          {job: "web", from: `job "web" {`, to: "job \"web\" {\n priority = 70"},
		"meta":              {job: "web", from: "payments", to: "checkout"},
		"job-spread":        {job: "web", from: "weight    = 50", to: "weight = 80"},
		"scaling":           {job: "web", from: "max = 5", to: "max = 9"},
		"service-tag":       {job: "web", from: `["blue"]`, to: `["green"]`},
		"kill-timeout":      {job: "web", from: `"10s"`, to: `"90s"`},
		"memory":            {job: "web", from: "memory = 64", to: "memory = 128"},
		"release":           {job: "web", from: "2024.01.1", to: "2024.02.1"},
		"password":          {job: "web", from: "first-word", to: "second-word"},
		"template":          {job: "web", from: "workers 2", to: "workers 4"},
		"credential-name":   {job: "web", from: "meta {", to: "meta {\n api_key = \"abc\""},
		"credential-value":  {job: "web", from: "payments", to: "token=abc"},
		"artifact":          {job: "report", from: task, to: task + artifact},
		"added-task":        {job: "report", from: task, to: secondTask + task},
		"renamed-group":     {job: "report", from: `group "report"`, to: `group "daily"`},
		"connect-port":      {job: "connect", from: "8080", to: "9090"},
	}
}

func (c change) parse(t *testing.T) *api.Job {
	t.Helper()
	file := filepath.Join("testdata", c.job+".nomad.hcl")
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(text), c.from) {
		t.Fatalf("%s does not contain %q", file, c.from)
	}
	edited := strings.ReplaceAll(string(text), c.from, c.to)
	spec, findings := jobspec.Parse(file, []byte(edited), jobspec.Options{})
	if spec == nil {
		t.Fatal(findings)
	}
	return spec.Job
}

// recording is what is known of a change once Nomad has planned it.
type recording struct {
	ours *api.Job
	// stored is nil for a new job.
	stored  *api.Job
	planned *api.JobDiff
}

func load(t *testing.T, name string) recording {
	t.Helper()
	c := changes()[name]
	r := recording{ours: c.parse(t), planned: readReply[api.JobDiff](t, planFile(name))}
	if !c.isNew {
		r.stored = storedJob(t, c.job)
	}
	return r
}

func storedJob(t *testing.T, id string) *api.Job {
	t.Helper()
	return readReply[api.Job](t, jobFile(id))
}

func jobFile(id string) string { return filepath.Join("testdata", "recorded", id+".job.json") }

func planFile(name string) string { return filepath.Join("testdata", "recorded", name+".plan.json") }

func readReply[T any](t *testing.T, file string) *T {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	reply := new(T)
	if err := json.Unmarshal(data, reply); err != nil {
		t.Fatal(err)
	}
	return reply
}

func writeReply(t *testing.T, file string, reply any) {
	t.Helper()
	data, err := json.Marshal(reply)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, append(data, '\n'), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestRecord(t *testing.T) {
	if os.Getenv("RECORD") == "" {
		t.Skip("set RECORD=1 to record Nomad's replies again")
	}
	// The server has no client, so no task starts and no image is pulled.
	agent, err := nomadtest.Start(t.Context(), nomadtest.Options{Servers: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(agent.Stop)
	jobs := agent.API.Jobs()

	recordPlans := func(ofNewJobs bool) {
		for name, c := range changes() {
			if c.isNew != ofNewJobs {
				continue
			}
			plan, _, err := jobs.Plan(c.parse(t), true, nil)
			if err != nil {
				t.Fatalf("planning %s: %v", name, err)
			}
			writeReply(t, planFile(name), plan.Diff)
		}
	}

	recordPlans(true)
	for _, id := range []string{"web", "connect", "report"} {
		if _, _, err := jobs.Register(change{job: id}.parse(t), nil); err != nil {
			t.Fatal(err)
		}
		stored, _, err := jobs.Info(id, nil)
		if err != nil {
			t.Fatal(err)
		}
		writeReply(t, jobFile(id), stored)
	}
	recordPlans(false)
}
