package verify

import (
	"fmt"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for item, want := range map[string]string{
		`sum(rate(errors[1m])) < 0.01`:     `|sum(rate(errors[1m]))|<|0.01`,
		`web: job:errors:rate5m<=1e-3`:     `web|job:errors:rate5m|<=|0.001`,
		`count(up{a!="b"} > 0) >= 2`:       `|count(up{a!="b"} > 0)|>=|2`,
		`delta(x[1m]) != -1`:               `|delta(x[1m])|!=|-1`,
		`label_replace(x,"a","${1}") == 1`: `|label_replace(x,"a","${1}")|==|1`,
		`up = 1`:                           "",
		`up < 1%`:                          "",
		`up < NaN`:                         "",
		`up =< 1`:                          "",
		`x{a="${alloc}"} < 1`:              "",
	} {
		got := ""
		if c, err := ParseQuery(item); err == nil {
			got = fmt.Sprint(c.Job, "|", c.subject, "|", c.comparison, "|", c.limit)
		}
		if got != want {
			t.Errorf("the query %q is read as %q, want %q", item, got, want)
		}
	}
	for item, want := range map[string]string{
		`https://a.test/x`:                      `|https://a.test/x|`,
		`web: http://${endpoint.http}`:          `web|http://${endpoint.http}|`,
		`http://a.test  contains  two words `:   `|http://a.test|two words`,
		`http://a.test contains "quoted"`:       `|http://a.test|quoted`,
		`http://a.test contains "build": "1.2"`: `|http://a.test|"build": "1.2"`,
		`http://a.test contains`:                "",
		`http://a.test has x`:                   "",
		`ftp://a.test`:                          "",
		`${endpoint.http}/health`:               "",
	} {
		got := ""
		if c, err := ParseProbe(item); err == nil {
			got = fmt.Sprint(c.Job, "|", c.subject, "|", c.contains)
		}
		if got != want {
			t.Errorf("the probe %q is read as %q, want %q", item, got, want)
		}
	}
}

func TestAJobsIDStaysText(t *testing.T) {
	subject := Subject{Job: `a"} or x{/?`, Version: 7, Allocs: []Alloc{{ID: "1"}, {ID: "2"}}}
	query, _ := ParseQuery(`up{job="${job}",v="${version}",id=~"${allocations}"} == 1`)
	if got, want := query.requests(subject)[0].subject, `up{job="a\"} or x{/?",v="7",id=~"1|2"}`; got != want {
		t.Errorf("the query is %s, want %s", got, want)
	}
	probe, _ := ParseProbe("http://a.test/${job}")
	if got, want := probe.requests(subject)[0].subject, "http://a.test/a%22%7D%20or%20x%7B%2F%3F"; got != want {
		t.Errorf("the URL is %s, want %s", got, want)
	}
}

// Each letter is a round, a second after the one before: passed, inconclusive or failed.
func TestWhenASessionEnds(t *testing.T) {
	for _, c := range []struct {
		keepFor time.Duration
		rounds  string
		passes  bool
	}{
		{0, "p", true},
		{0, "ifp", true},
		{0, "ffff", false},
		{0, "iiii", false},
		{2 * time.Second, "fppp", true},
		{2 * time.Second, "ppf", false},
		{2 * time.Second, "pipp", true},
		{2 * time.Second, "ppiiii", false},
	} {
		start := time.Now()
		s := &Session{rules: Rules{For: c.keepFor, Timeout: 3 * time.Second}, began: start}
		for i, letter := range c.rounds {
			hasEnded, _ := s.next(map[rune]state{'p': passed, 'i': inconclusive, 'f': failed}[letter], start.Add(time.Duration(i)*time.Second))
			if hasEnded != (i == len(c.rounds)-1) {
				t.Errorf("%s for %s: after round %d, its having ended is %t", c.rounds, c.keepFor, i+1, hasEnded)
			}
		}
		if s.hasLasted != c.passes {
			t.Errorf("%s for %s: passing is %t", c.rounds, c.keepFor, s.hasLasted)
		}
	}
}

func TestAClosedPortFailsOnlyIfAnotherAnswers(t *testing.T) {
	refused := answer{state: inconclusive, what: "no connection", wasRefused: true}
	for hasAnswered, want := range map[bool]state{false: inconclusive, true: failed} {
		track := &track{requests: []request{{allocID: "a"}}}
		track.hasAnswered.Store(hasAnswered)
		if track.note([]answer{refused}, 0); track.latest.state != want {
			t.Errorf("with an earlier answer (%t), a closed port is %v, want %v", hasAnswered, track.latest.state, want)
		}
	}
}
