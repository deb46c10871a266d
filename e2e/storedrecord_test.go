package e2e

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// testdata/record-format-1.json is what two real deploys have left in Nomad. It must never be made anew:
// it stands for the records that users have. Its second release has changed both the job and its secret.
func TestARecordOfFormat1OpensWhole(t *testing.T) {
	w := named{online(t, nomadtest.Options{})}
	w.id = "format-1"
	var stored struct {
		Variables []*api.Variable
		Job       *api.Job
	}
	check(t, json.Unmarshal(must(os.ReadFile("testdata/record-format-1.json"))(t), &stored))
	for _, variable := range stored.Variables {
		_, _, err := w.agent.API.Variables().Create(variable, nil)
		check(t, err)
	}
	_, _, err := w.agent.API.Jobs().Register(stored.Job, nil)
	check(t, err)
	w.settle("web")

	history := w.do("history").is("done").isRelease(2)
	equal(t, "the number of releases", len(history.Releases), 2)
	equal(t, "the first release's commit", history.Releases[1].Commit, "commit1")
	equal(t, "the commit that runs", w.do("status").is("healthy").isRelease(2).Release.Commit, "commit2")
	equal(t, "the commit after a rollback", w.do("rollback").is("healthy").changed(true).isRelease(3).Release.Commit, "commit1")
	equal(t, "the job", w.valueOf("web"), "1")
}
