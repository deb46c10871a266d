package rollback

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// versionsOf reads versions, oldest first. A letter is a spec, in upper case if the
// version is stable. A digit is the count, "'" a rollout marker, and "." a stop.
// A "-" stands for a version that Nomad has dropped.
func versionsOf(text string, first uint64, isPeriodic bool) (versions []*api.Job) {
	for i, word := range strings.Fields(text) {
		if word == "-" {
			continue
		}
		spec := word[:1]
		group := &api.TaskGroup{Name: new("g"), Count: new(1), Meta: map[string]string{"spec": strings.ToLower(spec)}}
		if count, err := strconv.Atoi(word[1:]); err == nil {
			group.Count = &count
		}
		job := &api.Job{
			ID: new("j"), Version: new(first + uint64(i)), TaskGroups: []*api.TaskGroup{group},
			Stable: new(spec == strings.ToUpper(spec)), Stop: new(strings.HasSuffix(word, ".")),
		}
		if strings.HasSuffix(word, "'") {
			job.SetMeta(jobspec.RolloutMarker, fmt.Sprint(i))
		}
		if isPeriodic {
			job.Periodic = &api.PeriodicConfig{}
		}
		versions = slices.Insert(versions, 0, job)
	}
	return versions
}

func TestWhereARollbackGoes(t *testing.T) {
	const stays, nowhere = "stays", "nowhere"
	for _, c := range []struct {
		versions   string
		first      uint64
		isPeriodic bool
		want       string
	}{
		{versions: "A", want: nowhere},
		{versions: "A A3 A'", want: nowhere},
		{versions: "a B", want: nowhere},
		{versions: "A B", want: "0"},
		{versions: "A a. a b", want: "0"},
		{versions: "A b", want: "0"},
		{versions: "A b C", want: "0"},
		{versions: "A B B3", want: "0"},
		{versions: "A A3 B3", want: "1"},
		{versions: "A B b' c", want: "1"},
		{versions: "A A. B", want: "0"},
		{versions: "A B B.", want: "0"},
		{versions: "A B b. A", want: stays},
		{versions: "A A.", want: "0"},
		{versions: "A b A A.", want: "2"},
		{versions: "Z A b A A.", want: "3"},
		{versions: "A B b. A A.", want: "3"},
		{versions: "A B b. a C", want: "0"},
		{versions: "A a. A B", want: "2"},
		{versions: "A b A", want: stays},
		{versions: "A b a", want: stays},
		{versions: "Z A B b3 A3", want: stays},
		{versions: "A b A A2", want: stays},
		{versions: "B B2 B3 B4 b5 A5", first: 1, want: nowhere},
		{versions: "c c B b. A A3", first: 3, want: stays},
		{versions: "c B B2 B3 b. a", first: 1, want: stays},
		{versions: "B - c. d e f g", first: 1, want: "1"},
		{versions: "c B b2 A2 A3 A4", first: 3, want: nowhere},
		{versions: "c c B B. A A3", first: 3, want: "5"},
		{versions: "c Z B b2 A2 A3", first: 3, want: "5"},
		{versions: "A A2 A3 A4 a' b", first: 1, want: "4"},
		{versions: "B B2 b3 b. b A", first: 1, want: nowhere},
		{versions: "B b2 b. b A A.", first: 1, want: nowhere},
		{versions: "B c B b2 D D.", first: 1, want: nowhere},
		{versions: "A B C c2 b C", want: "1"},
		{versions: "A B C c. b C", want: "1"},
		{versions: "A B b. a a. B", want: "0"},
		{versions: "A B b. a B", want: "0"},
		{versions: "B B2 B. b A A2", first: 1, want: nowhere},
		{versions: "B c B B. b A", first: 1, want: nowhere},
		{versions: "A B B. b a C", want: "0"},
		{versions: "A a. A", want: stays},
		{versions: "Z A b A A. A", want: stays},
		{versions: "A b A a. A", want: stays},
		{versions: "A B B. B", want: "0"},
		{versions: "A B b2 b. B", want: "0"},
		{versions: "A C b a", want: "1"},
		{versions: "Z A b a Z", want: stays},
		{versions: "A B A", want: "1"},
		{versions: "A b A B", want: "2"},
		{versions: "A b a b", want: "0"},
		{versions: "A B b3 a3 C3", want: "0"},
		{versions: "a b", isPeriodic: true, want: "0"},
		{versions: "A b a", isPeriodic: true, want: stays},
		{versions: "A b A b", isPeriodic: true, want: "2"},
	} {
		h := HistoryOf(versionsOf(c.versions, c.first, c.isPeriodic))
		got := nowhere
		if good, err := h.LastGood(); err == nil {
			got = fmt.Sprint(*good.Version)
		}
		if h.LiveIsRollback() {
			got = stays
		}
		if got != c.want {
			t.Errorf("after %q it goes to %s, want %s", c.versions, got, c.want)
		}
	}
}

func TestWhichReleaseIsAReturn(t *testing.T) {
	for versions, want := range map[string]bool{"A B": false, "A B A": true, "A b A B": false} {
		h := HistoryOf(versionsOf(versions, 0, false))
		good, err := h.LastGood()
		if err != nil {
			t.Fatal(err)
		}
		if got := h.LiveWasLiveBefore(*good.Version); got != want {
			t.Errorf("after %q, the live release's being a return is %t, want %t", versions, got, want)
		}
	}
}
