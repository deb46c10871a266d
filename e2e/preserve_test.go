package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

func (w *world) liveMemory() int { return *w.live().TaskGroups[0].Tasks[0].Resources.MemoryMB }

func TestOnlyWhatRanIsPreserved(t *testing.T) {
	bothVersions(t, func(w *world) {
		const soon, always = "--placement-timeout=1s", "--preserve-resources=true"
		w.deploy(job{Resources: "memory = 640000"}, soon).is("failed/unplaceable")
		w.deploy(job{Resources: "memory = 64"}, soon, always).is("healthy")
		equal(w.T, "memory after a value that found no node", w.liveMemory(), 64)

		w.deploy(job{Resources: "memory = 640000"}, soon, "--preserve-resources=false").is("failed/unplaceable")
		w.deploy(job{Resources: "memory = 32"}, soon, always).is("healthy").warns(result.CodeResourcesPreserved)
		equal(w.T, "memory where an older value still runs", w.liveMemory(), 64)

		w.byID("stop").is("done")
		w.deploy(job{Resources: "memory = 128"}, always).is("healthy")
		equal(w.T, "memory after a stop", w.liveMemory(), 128)
	})
}

func TestPeriodicJobKeepsNoResourcesThatFitNoNode(t *testing.T) {
	w := current(t)
	withMemory := func(mb int) job {
		return job{Type: "batch", Job: `periodic { crons = ["0 0 29 2 *"] }`, Resources: fmt.Sprint("memory = ", mb)}
	}
	w.deploy(withMemory(640000)).is("scheduled").warns(result.CodeUnplaceable)
	w.deploy(withMemory(64), "--preserve-resources=true").is("scheduled")
	w.deploy(withMemory(32), "--preserve-resources=true").is("scheduled").warns(result.CodeResourcesPreserved)
	equal(t, "memory", w.liveMemory(), 64)
}

func TestOnlyCountsThatRanArePreserved(t *testing.T) {
	w := current(t)
	const scaling = "scaling {\nmin = 0\nmax = 9\n}"
	w.deploy(job{Count: "5", Group: scaling, Job: "constraint { distinct_hosts = true }"}, "--placement-timeout=1s").is("failed/unplaceable")
	j := job{Count: "1", Group: scaling}
	w.deploy(j, "--preserve-counts=true").is("healthy")
	equal(t, "the count after one that was never reached", w.liveCount(), 1)

	w.scale(0)
	w.byID("stop").is("done")
	w.deploy(j, "--preserve-counts=true").is("healthy")
	equal(t, "the count after a stop", w.liveCount(), 1)
}

func TestCountThatGoesBackToItsDefaultWarns(t *testing.T) {
	w := current(t)
	text := strings.Replace(w.hcl(job{Group: "scaling {\nmax = 9\nenabled = false\n}"}), "count = 1\n", "", 1)
	w.run("deploy", w.write("job.hcl", text)).is("healthy")
	w.scale(2)
	w.run("deploy", "job.hcl", "--wait=false").is("registered").warns(result.CodeCountReset).says("from a count of 2 to 1")
}
