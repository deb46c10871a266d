package release

import (
	"slices"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestANeedOutlivesTheJobThatIsLeftOut(t *testing.T) {
	db, migrate, web := jobspec.Ref{ID: "db"}, jobspec.Ref{ID: "migrate"}, jobspec.Ref{ID: "web"}
	jobs := []Job{{Ref: db}, {Ref: migrate, Needs: []jobspec.Ref{db}}, {Ref: web, Needs: []jobspec.Ref{migrate, {ID: "gone"}}}}
	rest := Without(jobs, func(ref jobspec.Ref) bool { return ref == migrate })
	if len(rest) != 2 || !slices.Equal(rest[1].Needs, []jobspec.Ref{db}) {
		t.Errorf("without migrate the jobs are %+v, want db, and web that needs it", rest)
	}
}
