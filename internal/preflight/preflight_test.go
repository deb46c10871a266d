package preflight

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestCheck(t *testing.T) {
	const task = "task \"t\" { driver = \"other\" }\n"
	inGroup := func(body string) string { return "group \"g\" {\n" + body + "\n" + task + "}" }
	inTask := func(body string) string { return inGroup("task \"u\" {\ndriver = \"other\"\n" + body + "\n}") }
	periodic := func(body string) string { return "type = \"batch\"\nperiodic {\n" + body + "\n}\n" + task }
	for _, c := range []struct{ body, want, says string }{
		{task, "", ""},
		{"", "error invalid-job 1", "no group"},
		{"type = \"bach\"\n" + task, "error invalid-job 2", `Did you mean "batch"?`},
		{task + task, "error invalid-job 3", "used twice"},
		{inGroup(task), "error invalid-job 5", "used twice"},
		{`task "t" {}`, "error invalid-job 2", "no driver"},
		{"type = \"system\"\nreschedule {}\n" + task, "error invalid-job 3", "reschedule"},
		{"type = \"sysbatch\"\n" + inGroup("reschedule {}"), "error invalid-job 4", "reschedule"},
		{"type = \"system\"\n" + inGroup("count = 2"), "error invalid-job 4", "once on each node"},
		{"periodic { crons = [\"@daily\"] }\n" + task, "error invalid-job 2", "cannot be periodic"},
		{inGroup("count = -1"), "error invalid-job 3", "negative"},
		{inGroup("count = 9\nscaling { max = 3 }\n"), "error invalid-job 3", "scaling bounds"},
		{inGroup("network {\nport \"http\" {}\n}\nservice { port = \"htp\" }"), "error invalid-job 6", `Did you mean "http"?`},
		{inGroup("service {\nport = \"8080\"\ncheck { port = \"admin\" }\n}"), "error invalid-job 5", `"admin"`},
		{inGroup("network {}\ntask \"u\" {\ndriver = \"docker\"\nconfig {\nports = [\"http\"]\nimage = \"i\"\n}\n}"), "error invalid-job 7", `"http"`},
		{inTask(`volume_mount { volume = "v" }`), "error invalid-job 5", "no such volume"},
		{inTask(`template { data = "x" }`), "error invalid-job 5", "destination"},
		{inGroup("count = 100"), "", ""},
		{inGroup("count = 101"), "error max-count 3", "101 allocations"},
		{task + inGroup("count = 9223372036854775807"), "error max-count 4", "max-count"},

		{periodic(`crons = ["@daily"]`), "", ""},
		{periodic(""), "error schedule 3", "needs either"},
		{periodic("cron = \"@daily\"\ncrons = [\"@daily\"]"), "error schedule 4", "needs either"},
		{periodic(`crons = ["0 30 2 * * *"]`), "error schedule 4", "seconds need seven"},
		{periodic(`crons = ["0 0 30 2 *"]`), "error schedule 4", "never fires"},
		{periodic(`crons = ["0 0 1 1 * 2020"]`), "error schedule 4", "never fires"},
		{periodic(`crons = ["@daily", "0 0 30 2 *"]`), "error schedule 4", "silences"},
		{periodic(`crons = ["0 0 30 2 *", "@daily"]`), "warning schedule 4", "never fires"},
		{periodic("crons = [\"0 0 30 2 *\"]\nenabled = false"), "", ""},
		{periodic("crons = [\"30 2 * * *\"]\ntime_zone = \"America/New_York\""), "warning schedule 4", "2027-03-14 02:30 does not occur"},
		{periodic("crons = [\"30 1 * * *\"]\ntime_zone = \"America/New_York\""), "warning schedule 4", "occurs twice"},
		{periodic("crons = [\"@daily\"]\ntime_zone = \"Local\""), "warning time-zone 5", "server"},
		{periodic("crons = [\"@daily\"]\ntime_zone = \"EST\""), "warning time-zone 5", "America/New_York"},
	} {
		spec, findings := jobspec.Parse("f", []byte("job \"j\" {\n"+c.body+"\n}"), jobspec.Options{})
		if spec == nil {
			t.Fatal(c.body, findings)
		}
		got, said := "", ""
		job := release.Job{Spec: spec, Options: config.Options{MaxCount: 100, Artifacts: "skip"}}
		_, findings = Check(t.Context(), job, Remotes{}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
		for _, f := range findings {
			got, said = got+fmt.Sprintf("%s %s %d", f.Level, f.Code, f.Line), said+f.Message
		}
		if got != c.want || !strings.Contains(said, c.says) {
			t.Errorf("got %q (%s), want %q (%s), for:\n%s", got, said, c.want, c.says, c.body)
		}
	}
}
