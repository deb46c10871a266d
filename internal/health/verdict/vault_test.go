package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// The events and their times are those of Nomad 1.11.3 on its defaults, with Vault 1.21.4.
func TestVaultsAnswerComesJustAfterTheDeadline(t *testing.T) {
	const denied = "Template failed: vault.read(secret/data/other): vault.read(secret/data/other): Error making API request.\n\n" +
		"URL: GET http://127.0.0.1:17673/v1/secret/data/other\nCode: 403. Errors:\n\n* 1 error occurred:\n\t* permission denied\n\n"
	missing := &api.TaskEvent{Type: "Template", DisplayMessage: "Missing: vault.read(secret/data/other)"}
	waiting := oneAlloc("service", "pending", "pending", missing)
	failed := oneAlloc("service", "failed", "dead", missing, &api.TaskEvent{Type: api.TaskKilling, FailsTask: true, DisplayMessage: denied})
	failed.Evals = []*api.Evaluation{{Status: "pending", WaitUntil: time.Unix(1, 0)}}

	for name, c := range map[string]struct {
		last   Snapshot
		second int64
		want   string
	}{
		"it comes":       {failed, 304, "is denied the path secret/data/other"},
		"it never comes": {waiting, 331, "the secret is missing, or the path is denied"},
	} {
		target := Target{MaxFailures: Auto}
		_, memory := Judge(target, Memory{}, waiting, time.Unix(1e9, 0))
		v, memory := Judge(target, memory, waiting, time.Unix(1e9+301, 0))
		if v.IsFinal() {
			t.Errorf("%s: the run did not wait for the answer: %s", name, v.Message)
		}
		v, _ = Judge(target, memory, c.last, time.Unix(1e9+c.second, 0))
		if v.Status != result.Failed || len(v.Problems) != 1 || !strings.Contains(v.Problems[0].Summary, c.want) {
			t.Errorf("%s: the verdict is %q, with %+v", name, v.Status, v.Problems)
		}
	}
}
