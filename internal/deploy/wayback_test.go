package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/health/verify"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/release"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// withSecret is a version whose secret KEY has the value with a number.
func withSecret(version uint64, code string, value int) receipt.Version {
	task := &api.Task{Name: "t", Env: map[string]string{"CODE": code}}
	job := &api.Job{ID: new("j"), Version: &version, Stable: new(true), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{task}}}}
	secrets.Attach(job, nil)
	secrets.Point(job, secrets.Keys{"KEY": fmt.Sprintf("nomad_deploy_%010d_KEY", value)})
	return receipt.NewVersion(jobspec.Canonical(job), &receipt.Receipt{Version: version, Said: jobspec.SizesOf(job)})
}

// fromSecondTo returns the target of a job that had the code "old" and the first secret, and has the second secret now.
func fromSecondTo(code string) target {
	old := withSecret(0, "old", 1)
	past := rollback.HistoryOf([]receipt.Version{withSecret(1, code, 2), old}, nil)
	return newTarget(release.Job{}, &past, old.Job, "version 0", *old.Receipt)
}

func TestWhenOldSecretsReturn(t *testing.T) {
	for name, c := range map[string]struct {
		liveCodes                 []string
		isAskedFor, isBackAlready bool
		wantsOld                  bool
	}{
		"the code differs too":       {liveCodes: []string{"new"}},
		"another job's code differs": {liveCodes: []string{"old", "new"}},
		"the code has gone back":     {liveCodes: []string{"old"}, isBackAlready: true},
		"nothing else differs":       {liveCodes: []string{"old", "old"}, wantsOld: true},
		"restore-secrets":            {liveCodes: []string{"new"}, isAskedFor: true, wantsOld: true},
	} {
		var targets []target
		for _, code := range c.liveCodes {
			targets = append(targets, fromSecondTo(code))
		}
		settleSecrets(targets, Destination{RestoresSecrets: c.isAskedFor}, c.isBackAlready)
		hasOld := strings.HasSuffix(secrets.KeysOf(targets[0].spec)["KEY"], "1_KEY")
		if hasOld != c.wantsOld || len(targets[0].notes)+len(targets[0].warnings) != 1 {
			t.Errorf("%s: its having the old secret is %t, want %t, and the notes are %v", name, hasOld, c.wantsOld, targets[0].notes)
		}
	}
}

func TestAWayBackMakesNoChecksAndPromotesItsOwnCanaries(t *testing.T) {
	back := fromSecondTo("new")
	back.job.Options = config.Options{Rollback: true, Force: true, Verify: verify.Rules{Checks: []verify.Check{{}}}}
	job := back.asJob()
	if opts := job.Options; !opts.Promote || opts.Rollback || opts.Force || len(opts.Verify.Checks) > 0 {
		t.Errorf("the options are %+v", opts)
	}
	if written := job.WayBack.Receipt; *written.RollbackFrom != 1 || *written.RollbackTo != 0 {
		t.Errorf("the receipt is %+v, want one from version 1 to version 0", written)
	}
}

func TestFilesNarrowARollback(t *testing.T) {
	latest := record.Release{Jobs: []record.Job{{Name: record.Name{ID: "a"}}, {Name: record.Name{ID: "b"}}, {Name: record.Name{ID: "m"}, RunsToAnEnd: true}}}
	a, b := release.Job{Ref: jobspec.Ref{ID: "a"}}, release.Job{Ref: jobspec.Ref{ID: "b"}}
	if only := narrowedTo([]release.Job{a}, latest, false); len(only) != 1 {
		t.Errorf("one file of two narrows it to %v", only)
	}
	if only := narrowedTo([]release.Job{a, b}, latest, false); len(only) != 0 {
		t.Errorf("the files of all that can go back narrow it to %v", only)
	}
}

func TestAnotherNamesJobIsTakenOnlyIfUnchanged(t *testing.T) {
	for changesLive, want := range map[bool]result.Level{true: result.Error, false: result.Warning} {
		if got := takeover(jobToTake{changesLive: changesLive}, "nomad-deploy/a/~", "nomad-deploy/b/~").Level; got != want {
			t.Errorf("where its changing the job is %t, the finding is a %v, want %v", changesLive, got, want)
		}
	}
}

func TestJobsGoBackInTheReverseOrderOfTheirNeeds(t *testing.T) {
	db, web := fromSecondTo("new"), fromSecondTo("new")
	db.job.Ref.ID, web.job.Ref.ID = "db", "web"
	web.job.Needs = []jobspec.Ref{db.job.Ref}
	jobs := jobsOnWayBack([]target{db, web})
	if len(jobs[1].Needs) > 0 || !slices.Equal(jobs[0].Needs, []jobspec.Ref{web.job.Ref}) {
		t.Errorf("db waits for %v, and web for %v", jobs[0].Needs, jobs[1].Needs)
	}
}

func TestARollbackOfAnEditRemembersWhatTheOneBeforeHasLeft(t *testing.T) {
	first, back, edit := withSecret(0, "old", 1), withSecret(2, "old", 1), withSecret(3, "edited", 1)
	back.Receipt.RollbackFrom, back.Receipt.RollbackTo, back.Receipt.LeftDigest, edit.Receipt = new(uint64(1)), new(uint64(0)), "bad", nil
	past := rollback.HistoryOf([]receipt.Version{edit, back, withSecret(1, "bad", 1), first}, nil)
	if left := newTarget(release.Job{}, &past, back.Job, "version 2", *back.Receipt).back.Receipt.LeftDigest; left != "bad" {
		t.Errorf("it has left %q, want the bad release", left)
	}
}
