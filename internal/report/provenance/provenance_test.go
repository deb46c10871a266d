package provenance_test

import (
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/provenance"
)

const jobFile = `# The admin page is on port 12345.
args = ["--workers=4", "echo \"hi\" $${HOME}"]
data = <<-EOF
  SMTP_LOGIN=${var.login}
  url ${var.host}:${var.port}
EOF`

func newTracker() *provenance.Tracker {
	tracker := &provenance.Tracker{}
	tracker.AddCommitted(jobFile)
	tracker.AddGiven("admin")
	for name, value := range map[string]string{"login": "plum-pie", "host": "db7", "port": "5432", "empty": ""} {
		tracker.AddVariable(name, value)
	}
	return tracker
}

func TestAsCommitted(t *testing.T) {
	for line, want := range map[string]string{
		"--workers=4":           "--workers=4",
		`echo "hi" ${HOME}`:     `echo "hi" ${HOME}`,
		"  SMTP_LOGIN=plum-pie": "  SMTP_LOGIN=${var.login}",
		"url db7:5432":          "url ${var.host}:${var.port}",
		"SMTP_LOGIN=PLUM-PIE":   "",
		"--workers=44":          "",
		"1234":                  "",
		"admin":                 "",
		"page port":             "",
	} {
		if got, isCommitted := newTracker().AsCommitted(line); got != want || isCommitted != (want != "") {
			t.Errorf("%q is committed as %q (%t), want %q", line, got, isCommitted, want)
		}
	}
}

func TestANoteVouchesOnlyForCommittedLines(t *testing.T) {
	texts := provenance.Texts{Free: []string{"--workers=4", "admin", "SMTP_LOGIN=plum-pie\n  echo \"hi\" ${HOME}\n"}}
	note := newTracker().Note(texts)
	later := &provenance.Tracker{}
	later.AddNote(note)
	for line, want := range map[string]bool{"--workers=4": true, ` echo "hi" ${HOME}`: true, "admin": false, "SMTP_LOGIN=plum-pie": false, "by hand": false} {
		if got := later.Accounts(line); got != want {
			t.Errorf("accounting for %q is %t, want %t", line, got, want)
		}
	}
	if digests := len(note); digests != 2 {
		t.Errorf("the note has %d digests, want 2: %s", digests, note)
	}
	if note := (&provenance.Tracker{}).Note(texts); len(note) > 0 {
		t.Errorf("with nothing committed, the note is %q", note)
	}
}

func TestSentence(t *testing.T) {
	tracker := newTracker()
	tracker.AddGiven("1.4.2")
	tracker.AddGiven("ab-cd-ef")
	tracker.AddTexts(provenance.Texts{
		Settings: []string{"web:v1.4.2", "main"},
		Free:     []string{"--workers=4", "https://files.example/quince/app.zip", `{{ with nomadVar "x" }}`, "${attr.nomad.version}"},
	})
	for text, want := range map[string]string{
		`Task "main" has "--workers=4".`:              `Task "main" has "--workers=4".`,
		`the image "web:v1.4.2" is missing`:           `the image "web:v1.4.2" is missing`,
		`it exited with 1 in version 2`:               `it exited with 1 in version 2`,
		`function "never seen" not defined`:           `function "***" not defined`,
		`no plum-pie, and no ab-cd-ef`:                `no ***, and no ***`,
		`GET https://files.example/quince/app.zip: 4`: `GET ***: 4`,
		`open /tmp/quince: denied`:                    `open /tmp/***: denied`,
		`no such key. Did you mean "group"?`:          `no such key. Did you mean "group"?`,
	} {
		if got := tracker.Censor("").Sentence(text); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestAPrivateWordStaysInOurOwnPhrase(t *testing.T) {
	tracker := newTracker()
	tracker.AddTexts(provenance.Texts{Free: []string{"echo limit"}})
	censor := tracker.Censor("it is over the limit of %d: %v\n%s limit %s")
	if got, want := censor.Sentence("it is over the limit of 3: no limit here"), "it is over the limit of 3: no *** here"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := censor.Values("it is over the limit of 3"), "it is over the *** of 3"; got != want {
		t.Errorf("a line of a diff gives %q, want %q", got, want)
	}
}
