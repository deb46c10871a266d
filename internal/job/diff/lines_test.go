package diff_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
)

func TestLines(t *testing.T) {
	showValues := diff.Options{ShowValues: true}
	for _, test := range []struct {
		name   string
		change string
		opts   diff.Options
		// want starts with a line break, so that its lines align here.
		want string
	}{
		{name: "what the server added is not shown", change: "web-unchanged"},
		{name: "the task and port that Connect added are not shown", change: "connect-unchanged"},
		{name: "a new job leaves out most defaults", change: "new-job", want: `
+ type = "batch"
+ parameterized
+   payload = "optional"
+ group "report"
+   task "print"
+     driver = "raw_exec"
+     env.ZONE = (hidden)
+     config
+       command = "/bin/date"`},
		{name: "a number has no quotes", change: "priority", want: `
- priority = 50
+ priority = 70`},
		{name: "a key follows the name of its map", change: "meta", want: `
- meta.team = "payments"
+ meta.team = "checkout"`},
		{name: "a change that the plan omits is added", change: "job-spread", want: `
- spread.weight = 50
+ spread.weight = 80`},
		{name: "a scaling block has no ID or indexes", change: "scaling", want: `
  group "app"
    scaling
-     max = 5
+     max = 9`},
		{name: "an item of a list stands under its block's label", change: "service-tag", want: `
  group "app"
    service "web-http"
+     tags[] = "green"
-     tags[] = "blue"`},
		{name: "a duration has units", change: "kill-timeout", want: `
  group "app"
    task "server"
-     kill_timeout = "10s"
+     kill_timeout = "1m30s"`},
		{name: "a task that is replaced is marked", change: "memory", want: `
  group "app"
    task "server" (restarts)
      resources
-       memory = 64
+       memory = 128`},
		{name: "an added task leaves its neighbour out", change: "added-task", want: `
  group "report"
+   task "wait"
+     driver = "raw_exec"
+     config
+       command = "/bin/true"`},
		{name: "a removed group has only titles", change: "renamed-group", want: `
+ group "daily"
+   task "print"
+     driver = "raw_exec"
+     env.ZONE = (hidden)
+     config
+       command = "/bin/date"
- group "report"
-   task "print"`},
		{name: "a text is compared line by line", change: "template", opts: showValues, want: `
  group "app"
    task "server" (restarts)
      template "local/app.conf"
        data =
          listen 80
-         workers 2
+         workers 4`},
		{name: "an edited env value is hidden everywhere but in the image", change: "release", want: `
  group "app"
    task "server" (restarts)
!     env.RELEASE = (hidden)
      config
!       args[3] = (hidden)
-       image = "127.0.0.1:5000/web:2024.01.1"
+       image = "127.0.0.1:5000/web:2024.02.1"`},
		{name: "ShowValues shows an env value", change: "release", opts: showValues, want: `
  group "app"
    task "server" (restarts)
-     env.RELEASE = "2024.01.1"
+     env.RELEASE = "2024.02.1"
      config
-       args[3] = "2024.01.1"
+       args[3] = "2024.02.1"
-       image = "127.0.0.1:5000/web:2024.01.1"
+       image = "127.0.0.1:5000/web:2024.02.1"`},
		{name: "the argument after a credential's flag is hidden", change: "password", want: `
  group "app"
    task "server" (restarts)
      config
!       args[1] = (hidden)`},
		{name: "a known secret hides the value that it replaces", change: "meta",
			opts: diff.Options{Secrets: []string{"checkout"}}, want: `
! meta.team = (hidden)`},
		{name: "a known secret is found inside a value", change: "meta",
			opts: diff.Options{Secrets: []string{"payment"}}, want: `
! meta.team = (hidden)`},
		{name: "a change that the plan omits is hidden too", change: "job-spread",
			opts: diff.Options{Secrets: []string{"50", "80"}}, want: `
- spread.weight = (hidden)
+ spread.weight = (hidden)`},
		{name: "a field named as a credential is hidden", change: "credential-name", want: `
+ meta.api_key = (hidden)`},
		{name: "a value that sets a credential is hidden", change: "credential-value", want: `
! meta.team = (hidden)`},
		{name: "an artifact's options and headers are hidden, but not its ref", change: "artifact", want: `
  group "report"
    task "print" (restarts)
+     artifact
+       headers.X-Team = (hidden)
+       mode = "any"
+       options.aws_profile = (hidden)
+       options.ref = "v1"
+       source = "http://127.0.0.1/app.zip"
+       destination = "local/"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := load(t, test.change)
			test.opts.Provenance = ledgerOf(r.stored)
			got := strings.Join(diff.Lines(r.ours, r.stored, r.planned, test.opts), "\n")
			want := strings.TrimPrefix(test.want, "\n")
			if difference := cmp.Diff(want, got); difference != "" {
				t.Errorf("Lines (-want +got):\n%s", difference)
			}
		})
	}
}
