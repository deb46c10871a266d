package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

func TestRedact(t *testing.T) {
	var r Redactor
	for _, secret := range []string{"hunter2 &\"x", "{\n  \"key\": \"line-two\"\n}", "abcd", "abcdefgh", "1"} {
		r.Add(secret)
	}
	for in, want := range map[string]string{
		`a hunter2 &"x b`:                             "a *** b",
		`hunter2+%26%22x aHVudGVyMiAmIng=`:            "*** ***=",
		`{ "key": "line-two" } 1`:                     "*** 1",
		"abcdefgh":                                    "***",
		"ab\x1b[0mcd ab\u200bcd":                      "*** ***",
		"https://tok@h/p, ssh://git@h/r, a@b.c":       "https://***@h/p, ssh://git@h/r, a@b.c",
		"https://u:p@ss@h/ui/jobs/web@default":        "https://***@h/ui/jobs/web@default",
		"(https://h/f?X-Amz-Signature=s&ref=main).":   "(https://h/f?X-Amz-Signature=***&ref=main).",
		"git@github.com:o/r?sshkey=k: failed":         "git@github.com:o/r?sshkey=***: failed",
		"http://h/f?checksum=file:http://u:p@h/s?t=x": "http://h/f?checksum=file:http://***@h/s?t=***",
		"pg://u:a/b@h/db and u:pw@tcp(h)/db":          "pg://***@h/db and u:***@tcp(h)/db",
		"http://h:4646/ui/jobs/web@default":           "http://h:4646/ui/jobs/web@default",
		"is it? a=b":                                  "is it? a=b",
	} {
		if got := r.clean(in); got != want {
			t.Errorf("%q gives %q, want %q", in, got, want)
		}
	}
}

func TestOurOwnWordsAreNotRedacted(t *testing.T) {
	var r Redactor
	for _, secret := range []string{"health", "running", "Version"} {
		r.Add(secret)
	}
	const ours = "web: healthy after 3s. Version 0 is running, with 1 allocation."
	for in, want := range map[string]string{
		ours: ours,
		`it says "running" and x=health in /run/health, or healthz`: `it says "***" and x=*** in /run/***, or ***z`,
	} {
		if got := r.clean(in); got != want {
			t.Errorf("%q gives %q, want %q", in, got, want)
		}
	}
	if got := r.cleanForeign("the password is health"); got != "the password is ***" {
		t.Errorf("a task's line gives %q", got)
	}
}

func TestAWordIsHiddenInArgumentsAndSparedInFormats(t *testing.T) {
	var out bytes.Buffer
	log := NewLog(&out, nil)
	log.Secret("password")
	log.Secret("deploy")
	const format, foreign, want = "it wants a password (%v).", "bad password", "it wants a password (bad ***)."
	next := result.Notef("%s Give a password", "password")
	next.Command = result.ShellCommand("nomad-deploy deploy", "--job-id", "password")
	job := result.Job{ID: "web", Notes: []result.Note{next}}
	job.Abort(fmt.Errorf("password: %w", result.Refusef(result.CodeInput, format, foreign)), true)
	res := log.Complete(result.Of([]result.Job{job}, true))
	log.Conclude(&out, res)
	for name, text := range map[string]string{"log": out.String(), "summary": strings.NewReplacer(`\`, "", "`", "").Replace(log.Markdown(res, MaxSummary))} {
		for _, want := range []string{"***: " + want, "*** Give a password: nomad-deploy deploy --job-id ***"} {
			if !strings.Contains(text, want) {
				t.Errorf("the %s lacks %q:\n%s", name, want, text)
			}
		}
	}
	if got := log.cleanForeign("+ password = it wants a password (x)."); got != "+ *** = it wants a *** (x)." {
		t.Errorf("a task's line gives %q", got)
	}
}

func TestNoStatusOrCodeIsRedacted(t *testing.T) {
	for _, file := range []string{"result/status.go", "result/code.go"} {
		source, err := os.ReadFile(file)
		names := regexp.MustCompile(`(?:Status|Code) = "(.*)"`).FindAllStringSubmatch(string(source), -1)
		if len(names) == 0 {
			t.Fatalf("%s has no names: %v", file, err)
		}
		for _, name := range names {
			var r Redactor
			for word := range strings.SplitSeq(name[1], "-") {
				r.Add(word)
			}
			if got := r.clean(name[1]); got != name[1] {
				t.Errorf("%s gives %q. Add its words to terms.", name[1], got)
			}
		}
	}
}

// hostile strings together pieces that mean something to a runner or to Markdown.
func hostile(random *rand.Rand) string {
	pieces := []string{
		"::", ":", "##[", "#", "[", "error]", "set-output name=a::b", "\r", "\n", "\n\n", "\r\n", " ", "\t", "\u00a0", "\u200b", "\x1b[0m", "\x00", "\xff",
		"`", "```", "~~~", "|", "\\", "*", "_", "<b>", "</details>", "<!--", "&lt;", "@octocat", "#12", "[x](http://evil)", "![", "www.evil.com", "# ", "- ", "1. ", "> ", "===", "x",
	}
	var b strings.Builder
	for range 1 + random.IntN(8) {
		b.WriteString(pieces[random.IntN(len(pieces))])
	}
	return b.String()
}

// everywhere runs a failure in which each text that is not ours is s.
func everywhere(s string, log *Log) result.Result {
	evidence := []result.Evidence{{Title: "stderr", Lines: []string{s, s}}}
	log.Event(result.Event{Job: s, Text: s, Evidence: evidence})
	log.Event(result.Event{Text: s})
	log.Warn(result.Warnf(result.CodeArtifact, "%s", s).At(result.Place{File: s}))
	job := result.Job{
		ID: s, Namespace: s, Status: result.Failed, Message: "m" + s, Notes: []result.Note{{Text: "n" + s}},
		Causes:      []result.Cause{{Summary: "c" + s, Where: s, Evidence: evidence, Next: []result.Note{{Text: "More", Command: "nomad " + s}}}},
		Allocations: []result.Allocation{{ID: "a", Group: s, Node: s}}, Endpoints: []result.Endpoint{{AllocationID: "a", Label: s, Address: s}},
		Artifacts: []result.Artifact{{Task: s, Source: s}},
	}
	return log.Complete(result.Of([]result.Job{job, job}, true))
}

func TestTextStaysTextInTheLog(t *testing.T) {
	for seed := range uint64(3000) {
		s := hostile(rand.New(rand.NewPCG(seed, 0)))
		var out bytes.Buffer
		log := NewLog(&out, nil)
		res := everywhere(s, log)
		log.Conclude(&out, res)
		// The runner's rules: a line ends at CR or LF, "::" counts after any white space, and "##[" anywhere.
		for _, line := range strings.FieldsFunc(out.String()+log.JSON(res), func(r rune) bool { return r == '\r' || r == '\n' }) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.Contains(line, "\x1b") {
				t.Fatalf("%q makes the line %q", s, line)
			}
		}
	}
}

// structure lists what a Markdown parser finds besides text and code spans, and
// the text in which GitHub would look for mentions and references.
func structure(markdown string) (kinds []string, prose string) {
	source := []byte(markdown)
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		switch words, isText := n.(*ast.Text); {
		case !entering:
		case n.Kind() == ast.KindCodeSpan:
			prose += " "
			return ast.WalkSkipChildren, nil
		case isText:
			prose += strings.ReplaceAll(string(words.Value(source)), `\`, "")
		default:
			kinds, prose = append(kinds, n.Kind().String()), prose+" "
		}
		return ast.WalkContinue, nil
	})
	return kinds, prose
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	render := func(s string) string {
		log := NewLog(&bytes.Buffer{}, nil)
		return log.Markdown(everywhere(s, log), MaxSummary)
	}
	want, _ := structure(render("x"))
	for seed := range uint64(600) {
		s := hostile(rand.New(rand.NewPCG(seed, 0)))
		got, prose := structure(render(s))
		if fmt.Sprint(got) != fmt.Sprint(want) || strings.Contains(prose, "@octocat") || strings.Contains(prose, "#12") {
			t.Fatalf("%q changes the page:\n%s\n%v\n%v", s, render(s), got, want)
		}
	}
}

func TestLargeResultsFit(t *testing.T) {
	log := NewLog(&bytes.Buffer{}, nil)
	jobs := make([]result.Job, 400)
	for i := range jobs {
		jobs[i] = result.Job{ID: fmt.Sprint("job-", i), Status: result.Healthy, Message: strings.Repeat("é", 3000), AllocationIDs: make([]string, 100)}
	}
	jobs[399].Status, jobs[399].Message, jobs[399].AllocationIDs = result.Failed, "the cause", make([]string, 50_000)
	res := result.Of(jobs, true)
	for _, output := range log.Outputs(res) {
		if len(output.Value) >= 100<<10 {
			t.Errorf("%s has %d bytes", output.Name, len(output.Value))
		}
	}
	var parsed result.Result
	if err := json.Unmarshal([]byte(log.JSON(res)), &parsed); err != nil || parsed.Truncated || len(parsed.Jobs) != len(jobs) {
		t.Errorf("%v, and the CLI's JSON has %d jobs", err, len(parsed.Jobs))
	}
	parsed = result.Result{}
	if err := json.Unmarshal([]byte(log.outputJSON(res)), &parsed); err != nil || !parsed.Truncated || parsed.Primary().Message != "the cause" {
		t.Errorf("%v, truncated %t, with the message %q", err, parsed.Truncated, parsed.Primary().Message)
	}
	if page := log.Markdown(res, 60_000); len(page) > 60_000 || !strings.Contains(page, "the cause") {
		t.Errorf("the page has %d bytes:\n%s", len(page), page[:500])
	}
}
