package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// told returns every way in which the model lets the last of some steps end, after a first deploy.
func told(s shape, steps []step) string {
	w := &world{shape: s, readings: []model{newModel(s)}}
	var ends []string
	for _, next := range append([]step{push{}}, steps...) {
		a, readings := next.resolve(w), w.readings
		ends, w.readings = nil, nil
		for _, before := range readings {
			for _, o := range a.outcomes(before, []run{{}}) {
				ends = append(ends, fmt.Sprintf("%s: %s, %s", o.verdict, o.jobs[backend].runs, o.jobs[web].runs))
				var now state
				for r := range now {
					now[r].versions = []version{{}}
				}
				w.readings = addOnce(w.readings, o.afterStep(before, now))
			}
		}
	}
	slices.Sort(ends)
	brief := strings.NewReplacer(" x1", "", " 16MB", "", " level-0", "", " "+secretPrefix+"0", "", secretPrefix, "secret-")
	return brief.Replace(strings.Join(slices.Compact(ends), " or "))
}

func TestTheModel(t *testing.T) {
	pushing := func(number int, edits ...edit) push { return push{number: number, edits: edits} }
	newWeb, newBackend, back := edit{web, goodBuild}, edit{backend, goodBuild}, goBack{}
	tune := byHand{work: tuneMemory, job: web, value: 128}
	for name, row := range map[string]struct {
		steps []step
		want  string
	}{
		"tuning stays":               {[]step{tune, pushing(1, newWeb)}, "green: good-0, good-1 128MB"},
		"an edit wins over tuning":   {[]step{tune, pushing(1, edit{web, memoryEdit})}, "green: good-0, good-0 21MB"},
		"a late run changes nothing": {[]step{pushing(1, newWeb), redeploy{1, pushEvent, 1}}, "superseded/older-run: good-0, good-1"},
		"a person may go back":       {[]step{pushing(1, newWeb), redeploy{1, dispatchEvent, 1}}, "green: good-0, good-0"},
		"a failed run is taken back": {
			[]step{push{number: 1, rollsBack: true, edits: []edit{newBackend, {web, secretEdit}, {web, crashingBuild}}}}, "failed: good-0, good-0",
		},
		"there is no way back":           {[]step{back}, "rejected: good-0, good-0"},
		"only the last release is left":  {[]step{pushing(1, newBackend), pushing(2, newWeb), back}, "green: good-1, good-0"},
		"twice is once":                  {[]step{pushing(1, newWeb), pushing(2, newWeb), back, back}, "green: good-0, good-1"},
		"a release that was left is bad": {[]step{pushing(1, newWeb), back, pushing(2, newWeb), back}, "green: good-0, good-0"},
		"an edit by hand is undone":      {[]step{pushing(1, newWeb), byHand{work: editCode, job: web, build: "hand"}, back}, "green: good-0, good-1"},
		"a stop is no release":           {[]step{pushing(1, newWeb), halt{stop: stop{scope{web}}}, redeploy{}, back}, "green: good-0, good-0"},
		"a migration cannot go back":     {[]step{pushing(1, newWeb), pushing(2, edit{migrate, goodBuild}), back}, "rejected: good-0, good-1"},
		"tuning outlasts a rollback":     {[]step{pushing(1, newWeb, edit{web, memoryEdit}), tune, back}, "green: good-0, good-0 128MB"},
		"today's secret stays":           {[]step{pushing(1, newWeb, edit{web, secretEdit}), back, back}, "green: good-0, good-0 secret-1"},
		"a secret alone goes back":       {[]step{pushing(1, edit{web, secretEdit}), back}, "green: good-0, good-0"},
		"a push undoes no rollback":      {[]step{pushing(1, newWeb), back, pushing(2, newBackend)}, "rejected/rolled-back-spec: good-0, good-0"},
		"a re-run may undo one":          {[]step{pushing(1, newWeb), back, redeploy{0, pushEvent, 2}}, "green: good-0, good-1"},
	} {
		for _, s := range []shape{{hasMigration: true}, {hasMigration: true, isNamed: true}} {
			if got := told(s, row.steps); got != row.want {
				t.Errorf("%s (%s): got %q, want %q", name, s, got, row.want)
			}
		}
	}
}
