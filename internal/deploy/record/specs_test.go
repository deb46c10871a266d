package record

import (
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestAPurgeMarksOneJobInEveryRelease(t *testing.T) {
	before := recordOf(good("x", "a1"), good("y", "a1", "b1"), good("z", "a2", "b2"))
	for i := range before.Releases {
		before.Releases[i].StoredJobs = Blob{ID: "list", Parts: 1}
	}
	after := before.WithoutSpecsOf([]jobspec.Ref{{ID: "b"}})
	for i, release := range after.Releases {
		for _, job := range release.Jobs {
			if job.Purged != (job.ID == "b") {
				t.Errorf("in release %d, job %s has Purged %t", release.Number, job.ID, job.Purged)
			}
		}
		if isStoredAnew := release.StoredJobs == (Blob{}); isStoredAnew != (i > 0) {
			t.Errorf("release %d is to be stored anew: %t", release.Number, isStoredAnew)
		}
	}
	if formatOf(before) != firstFormat || formatOf(after) != latestFormat {
		t.Errorf("the formats before and after are %d and %d, want 1 and 2", formatOf(before), formatOf(after))
	}
}

func TestPathsFitNomadsLimitAndStayApart(t *testing.T) {
	in := func(namespace string) *Store {
		word := strings.Repeat("w", 24)
		return NewStore(nil, jobspec.Ref{Namespace: namespace}, strings.Repeat("n", 40), word, word)
	}
	s := in("default")
	blob := Blob{ID: newID(), Parts: 100, Namespace: "payments"}
	for _, path := range append(s.partPaths(specs, blob), s.newTicket().path) {
		if len(path) > 128 {
			t.Errorf("%s has %d characters, and Nomad allows 128", path, len(path))
		}
	}
	if folder := s.guestFolder(); folder == in("other").guestFolder() || strings.HasPrefix(folder, in("payments").Path()+"/") {
		t.Errorf("another record of the name would tidy %s", folder)
	}
}
