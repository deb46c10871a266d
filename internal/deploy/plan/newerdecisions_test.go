package plan

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

func TestOnlyARunThatCIHasStartedIsRefusedForUndoingADecision(t *testing.T) {
	for name, c := range map[string]struct {
		planner                  Planner
		ofOlderRun, ofRolledBack result.Level
	}{
		"a push":            {Planner{IsUnattended: true}, result.Error, result.Error},
		"a re-run":          {Planner{}, result.Error, result.Warning},
		"workflow_dispatch": {Planner{IsByHand: true}, result.Warning, result.Warning},
	} {
		older, rolledBack := c.planner.OlderRun("it", receipt.Run{}, ""), c.planner.rolledBackSpec(&Plan{})
		if older.Level != c.ofOlderRun || rolledBack.Level != c.ofRolledBack {
			t.Errorf("%s: older-run is a %v and rolled-back-spec a %v, want %v and %v", name, older.Level, rolledBack.Level, c.ofOlderRun, c.ofRolledBack)
		}
	}
}

func TestOnlyRunsOfOneWorkflowHaveAnOrder(t *testing.T) {
	ours := receipt.Run{Workflow: "deploy", ID: 2}
	for other, want := range map[receipt.Run]bool{
		{Workflow: "deploy", ID: 3}: true, ours: false, {Workflow: "deploy", ID: 1}: false, {Workflow: "other", ID: 3}: false, {ID: 3}: false,
	} {
		if got := other.IsLaterThan(ours); got != want {
			t.Errorf("the being later of %v is %t, want %t", other, got, want)
		}
	}
}

func TestARollbackIsUndoneOnlyWithEveryJobThatItHasMoved(t *testing.T) {
	undone := rollbackCheck{rollback: "1", undoesRollback: true}
	for other, want := range map[rollbackCheck]bool{undone: true, {}: true, {rollback: "2"}: true, {rollback: "1"}: false} {
		if got := undone.undoesRollbackWith([]rollbackCheck{undone, other}); got != want {
			t.Errorf("beside %+v, its being undone is %t, want %t", other, got, want)
		}
	}
}

func TestARunThatChangesNothingUndoesNoDecision(t *testing.T) {
	for isUnchanged, want := range map[bool]bool{true: false, false: true} {
		if got := (&Plan{Live: &api.Job{}, Unchanged: isUnchanged}).mayUndoADecision(); got != want {
			t.Errorf("where its being unchanged is %t, its being checked is %t", isUnchanged, got)
		}
	}
}
