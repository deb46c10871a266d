package rollback_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
)

func TestWhereARollbackOfOneJobGoes(t *testing.T) {
	for steps, want := range map[string]string{
		"deploy:a":                                    "refused",
		"deploy:a scale:3 tune:128 force":             "refused",
		"deploy:a! deploy:b":                          "refused",
		"deploy:a deploy:b":                           "a",
		"deploy:a deploy:b!":                          "a",
		"deploy:a deploy:b! deploy:c":                 "a",
		"deploy:a deploy:b deploy:a":                  "b",
		"deploy:a deploy:b scale:3 tune:128":          "a",
		"deploy:a deploy:b force force!":              "a",
		"deploy:a deploy:b stop start":                "a",
		"deploy:a deploy:b stop force":                "a",
		"deploy:a deploy:b stop":                      "a",
		"deploy:a stop":                               "a",
		"deploy:a stop deploy:b":                      "a",
		"deploy:a deploy:b resize:128":                "b",
		"deploy:a deploy:b force! deploy:c":           "b",
		"deploy:a deploy:b checked! deploy:c":         "a",
		"deploy:a deploy:b checked! checked deploy:c": "b",

		"deploy:a deploy:b checked tune:128 deploy:c":          "b",
		"deploy:a deploy:b checked! tune:128":                  "a",
		"deploy:a deploy:b checked! tune:128 deploy:c":         "refused",
		"deploy:a deploy:b checked! tune:128 checked deploy:c": "b",

		"deploy:a deploy:b edit:x":          "b",
		"deploy:a deploy:b run:x!":          "b",
		"deploy:a deploy:b edit:x edit:y!":  "x",
		"deploy:a deploy:b edit:x deploy:b": "a",
		"deploy:a deploy:b edit:x deploy:c": "x",

		"deploy:z deploy:a deploy:b rollback":                                            "a",
		"deploy:z deploy:a deploy:b rollback!":                                           "a",
		"deploy:z deploy:a deploy:b rollback stop":                                       "a",
		"deploy:z deploy:a deploy:b rollback edit:x deploy:a":                            "a",
		"deploy:z deploy:a deploy:b rollback force tune:128":                             "a",
		"deploy:z deploy:a deploy:b! revert:1":                                           "a",
		"deploy:z deploy:a deploy:b revert:1":                                            "a",
		"deploy:z deploy:a deploy:b run:a":                                               "a",
		"deploy:a deploy:b revert:0":                                                     "a",
		"deploy:z deploy:a resize:128! revert:1":                                         "a",
		"deploy:a deploy:b rollback! revert:1":                                           "a",
		"deploy:a deploy:b rollback! rollback! revert:1":                                 "a",
		"deploy:a deploy:b rollback deploy:c":                                            "a",
		"deploy:a deploy:b rollback! deploy:c":                                           "a",
		"deploy:a deploy:b revert:0 deploy:c":                                            "a",
		"deploy:z deploy:a deploy:b rollback deploy:b":                                   "a",
		"deploy:a deploy:b rollback to:1":                                                "b",
		"deploy:a deploy:b rollback to:1 deploy:c":                                       "b",
		"deploy:a deploy:b scale:2 scale:3 scale:4 scale:5 rollback":                     "a",
		"deploy:z deploy:a deploy:b scale:2 scale:3 scale:4 scale:5 revert:1":            "a",
		"deploy:a deploy:b rollback scale:2 scale:3 scale:4 scale:5 scale:6 scale:7":     "a",
		"deploy:a deploy:b scale:2 scale:3 scale:4 scale:5 scale:6":                      "refused",
		"deploy:a deploy:b! deploy:c! deploy:d! deploy:e! deploy:f! deploy:g! deploy:h!": "a",

		"run:a run:b":             "a",
		"run:a run:b! run:c":      "a",
		"run:a run:b tune:128":    "a",
		"run:a run:b revert:0":    "a",
		"run:a tune:128 deploy:b": "a",
		"run:z run:a stop force":  "z",
	} {
		if got := newPast().do(steps).target(); got != want {
			t.Errorf("after %q a rollback goes to %s, want %s", steps, got, want)
		}
	}
}

func TestARefusalListsTheCandidates(t *testing.T) {
	_, err := newPast().do("deploy:a! deploy:b").history().Target(false)
	if want := "set to-version: version 0 (not known to be good)."; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one with %q", err, want)
	}
}

func TestAVersionThatHasLostItsMarkAfterItsDeploymentIsNotGood(t *testing.T) {
	versions := newPast().do("run:a run:b run:b! run:c").versions
	slices.Reverse(versions)
	h := rollback.HistoryOf(versions, []*api.Deployment{{JobCreateIndex: 1, JobVersion: 2, Status: api.DeploymentStatusSuccessful}})
	if step, err := h.Target(false); err != nil || step.Number != 0 {
		t.Errorf("the target is %+v (%v), want version 0", step, err)
	}
}

func TestAWayBackWithNoReceiptSaysWhatItsOriginalSaid(t *testing.T) {
	said, _ := newPast().do("run:a scale:3 run:b! revert:1").history().LiveSaid()
	if got := said.Counts("g"); !slices.Equal(got, []int{1}) {
		t.Errorf("the file is taken to have said the counts %v, want 1", got)
	}
}

func TestWhatAFailedDeployBecomes(t *testing.T) {
	const stays = -1
	for steps, want := range map[string]int{
		"deploy:a!":                             stays,
		"deploy:a force!":                       stays,
		"deploy:a deploy:b rollback! force!":    stays,
		"deploy:a deploy:b!":                    0,
		"deploy:a tune:128 deploy:b!":           1,
		"deploy:a edit:x deploy:a!":             1,
		"deploy:a tune:128 resize:64!":          1,
		"deploy:a deploy:b! deploy:c!":          0,
		"deploy:a deploy:b! force!":             0,
		"deploy:a stop deploy:b!":               1,
		"deploy:a deploy:b! stop deploy:c!":     2,
		"deploy:a stop force!":                  1,
		"deploy:a deploy:b rollback! deploy:c!": 0,
		"deploy:a deploy:b! revert:0 deploy:b!": 2,
	} {
		p, got := newPast().do(steps), stays
		if undo, err := p.history().Undo(*p.live().Job.Version); err == nil {
			got = int(*undo.Version.Version)
		}
		if got != want {
			t.Errorf("after %q the job becomes version %d, want %d", steps, got, want)
		}
	}
	if _, err := newPast().do("deploy:a deploy:b! run:c").history().Undo(1); err == nil {
		t.Error("someone else's version is taken back")
	}
}

func TestWhichRollbackADeployMustNotUndo(t *testing.T) {
	for steps, want := range map[string]bool{
		"deploy:a deploy:b":                             false,
		"deploy:a deploy:b rollback":                    true,
		"deploy:a deploy:b rollback tune:128 force":     true,
		"deploy:a deploy:b rollback deploy:c! revert:2": true,
		"deploy:a deploy:b rollback deploy:c":           false,
		"deploy:a deploy:b rollback!":                   false,
		"deploy:a deploy:b revert:0":                    true,
		"deploy:a deploy:b! revert:0":                   false,
	} {
		if got := newPast().do(steps).history().LastWayBack() != nil; got != want {
			t.Errorf("after %q, a rollback's being in force is %t, want %t", steps, got, want)
		}
	}
}

func TestWhichOfSeveralJobsGoBack(t *testing.T) {
	// A step is a job, and what is done to it. Deploys of one code are one deploy.
	for steps, want := range map[string]string{
		"a=deploy:1 b=deploy:1 a=deploy:2 b=deploy:2":                       "ab",
		"a=deploy:1 b=deploy:1 a=deploy:2":                                  "a",
		"a=deploy:1 b=deploy:1 a=deploy:2 b=deploy:3 a=scale:2 a=force":     "b",
		"a=deploy:0 b=deploy:0 a=deploy:1 b=deploy:1 a=deploy:2 a=deploy:1": "a",
		"a=deploy:1 b=deploy:1 a=deploy:2 b=deploy:2 b=rollback":            "ab",
		"a=deploy:1 b=deploy:1 a=deploy:2 b=deploy:2! b=revert:0":           "ab",
		"a=deploy:1 b=deploy:1 a=deploy:2 b=deploy:3 b=rollback":            "b",
		"a=deploy:1 b=deploy:1 a=edit:x b=deploy:2":                         "a",
		"a=deploy:1 b=deploy:1 b=deploy:2 a=edit:x a=rollback":              "a",
		"a=run:1 b=run:1 a=run:2":                                           "ab",
	} {
		a := newPast()
		jobs := map[string]*past{"a": a, "b": {clock: a.clock}}
		for step := range strings.FieldsSeq(steps) {
			jobs[step[:1]].do(step[2:])
		}
		got := ""
		for i, isChanged := range rollback.LastChanged([]*rollback.History{new(jobs["a"].history()), new(jobs["b"].history())}) {
			if isChanged {
				got += "ab"[i : i+1]
			}
		}
		if got != want {
			t.Errorf("after %q the jobs %q go back, want %q", steps, got, want)
		}
	}
}

func TestTodaysSecretsStayAndConfigGoesBack(t *testing.T) {
	keyOf := func(name, value string) string { return "nomad_deploy_000000000" + value + "_" + name }
	withValues := func(value string, names ...string) *api.Job {
		job, keys := jobWith("a", 64), secrets.Keys{}
		for _, name := range names {
			keys[name] = keyOf(name, value)
		}
		secrets.Attach(job, nil)
		secrets.Point(job, keys)
		return job
	}
	old := withValues("1", "CONFIG", "SECRET", "DROPPED")
	p := newPast()
	p.add(old, true, nil)
	p.register(withValues("2", "CONFIG", "SECRET", "ADDED"), true, receipt.Receipt{Config: map[string]string{keyOf("CONFIG", "2"): "digest"}})
	want := rollback.Values{
		WithTodays: secrets.Keys{"CONFIG": keyOf("CONFIG", "1"), "SECRET": keyOf("SECRET", "2"), "DROPPED": keyOf("DROPPED", "1")}, Rotated: []string{"SECRET"},
	}
	if got := p.history().ValuesOnWayBackTo(old, nil); !reflect.DeepEqual(got, want) {
		t.Errorf("the values are %+v, want %+v", got, want)
	}

	p.versions[1].Receipt = nil
	if got := p.history().ValuesOnWayBackTo(old, nil); !maps.Equal(got.WithTodays, secrets.KeysOf(old)) || len(got.OfUnknownKind) != 2 {
		t.Errorf("with no receipt the values are %+v, want the old ones", got)
	}
	if got := p.history().ValuesOnWayBackTo(old, map[string]bool{"CONFIG": false, "SECRET": true}); !reflect.DeepEqual(got, want) {
		t.Errorf("with only a manifest the values are %+v, want %+v", got, want)
	}
}
