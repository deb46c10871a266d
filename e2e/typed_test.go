package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestVariablesAsPeopleTypeThem(t *testing.T) {
	w := offline(t)
	for _, c := range []struct{ declaration, given, want, warning string }{
		{"type = string", "v = 1.4", `"1.4"`, ""},
		{"type = string", "v= 1.4", `" 1.4"`, "the spaces"},
		{"type = string", "v= ", `" "`, ""},
		{"type = string", `v="1.2"`, `"\"1.2\""`, "the quotes"},
		{"", `v = '1.2'`, `"'1.2'"`, "the quotes"},
		{"type = bool", "v=True", `"true"`, ""},
		{"default = true", "v = FALSE", `"false"`, ""},
		{"type = number", `v= "3" `, `"3"`, ""},
	} {
		file := w.write("j.hcl", "variable \"v\" {\n"+c.declaration+"\n}\n"+w.hcl(job{Task: "env { V = var.v }"}))
		p := w.command("render", file, "--var", c.given)
		check(t, p.cmd.Run())
		equal(t, c.given+" gives "+c.want, strings.Contains(p.stdout.String(), `"V": `+c.want), true)
		log := p.log.String()
		if (log == "") != (c.warning == "") || !strings.Contains(log, c.warning) {
			t.Errorf("%s logs %q, want %q", c.given, log, c.warning)
		}
	}
}

func TestPathsAndNamesAsPeopleTypeThem(t *testing.T) {
	w := offline(t)
	w.env["NOMAD_NAMESPACE"], w.env["NOMAD_REGION"] = "shop ", " eu\r"
	w.write("web.hcl", "variable \"v\" {}\n"+w.hcl(job{Job: `region = "eu"`}))
	w.write("v.vars", "v = 1")
	o := w.action("command=check", `job="web.hcl"`, "var-file='v.vars'").is("checked")
	equal(t, "the namespace", o.Jobs[0].Namespace, "shop")
	w.action("command=check", `job="web.hcl" "api.hcl"`).is("rejected/job-file").says("The quotes count")
	w.action("command=check", "job=- web.hcl").is("rejected/job-file").says("The dash counts")
}

func TestOutputThatIsLostIsNoSuccess(t *testing.T) {
	w := offline(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("there is no /dev/full")
	}
	defer full.Close()
	file := w.file(job{})
	for args, want := range map[string]int{"render " + file: 3, "check --json " + file: 3, "--help": 3, "check " + file: 0} {
		p := w.command(strings.Fields(args)...)
		p.cmd.Stdout = full
		_ = p.cmd.Run()
		equal(t, "the exit code of "+args, p.cmd.ProcessState.ExitCode(), want)
		equal(t, args+" names the cause", strings.Contains(p.log.String(), "no space left"), want != 0)
	}
}
