package diff_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/report/provenance"
)

// ledgerOf returns a tracker in which all text of the jobs is committed. A job may be nil.
func ledgerOf(jobs ...*api.Job) *provenance.Tracker {
	tracker := &provenance.Tracker{}
	for _, job := range jobs {
		if job != nil {
			tracker.AddCommitted(strings.Join(diff.TextsOf(job).Free, "\n"))
		}
	}
	return tracker
}

func TestLinesFollowFromWhereAValueCameFrom(t *testing.T) {
	const (
		both    = `- meta.team = "payments" + meta.team = "checkout"`
		onlyNew = `- meta.team = (hidden) + meta.team = "checkout"`
		onlyOld = `- meta.team = "payments" + meta.team = (hidden)`
		neither = `! meta.team = (hidden)`
	)
	for _, test := range []struct {
		name, change, committed string
		opts                    diff.Options
		want                    string
	}{
		{"a log has the run's own text", "meta", "", diff.Options{}, onlyNew},
		{"a log has old text that is accounted for", "meta", "payments", diff.Options{}, both},
		{"a log has everything with ShowValues", "meta", "", diff.Options{ShowValues: true}, both},
		{"a rollback has no text of its own", "meta", "", diff.Options{IsStored: true}, neither},
		{"moving a secret hides even committed old text", "meta", "payments", diff.Options{MovesSecrets: true}, onlyNew},
		{"a comment has nothing that is not committed", "meta", "", diff.Options{IsPublic: true}, neither},
		{"nor has it with ShowValues", "meta", "payments", diff.Options{IsPublic: true, ShowValues: true}, onlyOld},
		{"a comment has what is committed", "meta", "payments checkout", diff.Options{IsPublic: true}, both},
		{"a comment has counts", "count", "", diff.Options{IsPublic: true}, "- count = 2 + count = 3 scaling - min = 2 + min = 3"},
		{"a comment has resources", "memory", "", diff.Options{IsPublic: true}, "- memory = 64 + memory = 128"},
		{"a comment has images", "release", "", diff.Options{IsPublic: true}, `+ image = "127.0.0.1:5000/web:2024.02.1"`},
		{"a template goes line by line", "template", "workers 4", diff.Options{IsPublic: true, ShowTemplates: true},
			"data = (hidden) - (hidden) + workers 4"},
		{"committed text that was hidden stays so", "password", "first-word second-word", diff.Options{IsPublic: true}, "! args[1] = (hidden)"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := load(t, test.change)
			test.opts.Provenance = &provenance.Tracker{}
			test.opts.Provenance.AddCommitted(test.committed)
			got := strings.Join(strings.Fields(strings.Join(diff.Lines(r.ours, r.stored, r.planned, test.opts), " ")), " ")
			if !strings.HasSuffix(got, test.want) {
				t.Errorf("got %q, want it to end with %q", got, test.want)
			}
		})
	}
}

func TestAKeyWithTheNameOfASettingIsFreeText(t *testing.T) {
	texts := diff.TextsOf(&api.Job{ID: new("web"), Meta: map[string]string{"Type": "in-meta"}, TaskGroups: []*api.TaskGroup{{
		Name: new("app"),
		Tasks: []*api.Task{{Name: "main", Driver: "docker", Config: map[string]any{
			"image": "web:1", "Mode": "in-config", "labels": []map[string]any{{"image": "in-label", "pin": 4711}},
		}}},
	}}})
	for text, isSetting := range map[string]bool{"web:1": true, "docker": true, "in-meta": false, "in-config": false, "in-label": false, "4711": false, "pin": false} {
		if slices.Contains(texts.Settings, text) != isSetting || slices.Contains(texts.Free, text) == isSetting {
			t.Errorf("%q should be a setting: %t", text, isSetting)
		}
	}
}
