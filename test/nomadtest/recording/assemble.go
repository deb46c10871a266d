package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/health/verdict"
)

// assembler turns replies back into snapshots. It relies on the order of reads
// that verdict.Snapshot promises: the job first, then its lists, then checks.
type assembler struct {
	recording Recording
	// partial is the snapshot whose allocations have not been read yet.
	partial verdict.Snapshot
	// registered is nil until the program has registered the job.
	registered *api.JobRegisterResponse
	hasPlanned bool
	// vouchedFor has the allocations that Nomad has found healthy since the register.
	vouchedFor map[string]bool
}

func assemble(replies []reply) (Recording, error) {
	a := assembler{vouchedFor: map[string]bool{}}
	for _, r := range replies {
		if a.beginsRecovery(r) {
			break
		}
		if err := a.add(r); err != nil {
			return Recording{}, fmt.Errorf("the reply to %s %s: %w", r.method, r.path, err)
		}
	}
	if len(a.recording.Steps) == 0 {
		return Recording{}, errors.New("the program judged no snapshot, so there is nothing to record")
	}
	if a.registered == nil {
		a.recording.Existing = true
		a.recording.Job = a.recording.Steps[0].Snapshot.Job
	}
	if a.recording.Job == nil {
		return Recording{}, errors.New("no reply shows the version that was judged")
	}
	return a.recording, nil
}

// beginsRecovery reports whether the program has its verdict, and is now failing
// the deployment or looking for the version to go back to.
func (a *assembler) beginsRecovery(r reply) bool {
	failsDeployment := strings.HasPrefix(r.path, "/v1/deployment/fail/")
	readsVersions := r.reads("/v1/job/*/versions")
	// The versions are also read for a plan, and that comes before any step that is kept.
	return a.hasPlanned && len(a.recording.Steps) > 0 && (failsDeployment || readsVersions)
}

func (a *assembler) add(r reply) error {
	if strings.HasPrefix(r.path, "/v1/deployment/promote/") {
		a.lastStep().Promoted = true
		return nil
	}
	// What the program saw before it planned, or before it repaired an unchanged job, is not judged again.
	repairs := strings.HasSuffix(r.path, "/evaluate") && a.registered == nil && len(a.recording.Steps) == 1
	if plans := strings.HasSuffix(r.path, "/plan") && a.registered == nil; plans || repairs {
		a.hasPlanned, a.recording.Steps = true, nil
		return nil
	}
	readsJob := r.reads("/v1/job/*")
	if readsJob {
		a.partial = verdict.Snapshot{}
	}
	if r.status != http.StatusOK {
		return nil
	}
	switch {
	case readsJob:
		return json.Unmarshal(r.body, &a.partial.Job)
	case r.reads("/v1/job/*/evaluations"):
		return json.Unmarshal(r.body, &a.partial.Evals)
	case r.reads("/v1/job/*/deployments"):
		return json.Unmarshal(r.body, &a.partial.Deployments)
	case r.reads("/v1/job/*/allocations"):
		return a.addAllocations(r)
	case r.reads("/v1/client/allocation/*/checks"):
		return a.addChecks(r)
	case r.method == http.MethodPut && r.path == "/v1/jobs":
		return a.addRegistration(r)
	case r.reads("/v1/job/*/versions") && a.registered != nil:
		return a.findRegisteredVersion(r)
	}
	return nil
}

// reads reports whether the request was a GET whose path matches a glob.
func (r reply) reads(pattern string) bool {
	matches, _ := path.Match(pattern, r.path)
	return r.method == http.MethodGet && matches
}

// lastStep returns nil if there is no step yet.
func (a *assembler) lastStep() *Step {
	if len(a.recording.Steps) == 0 {
		return nil
	}
	return &a.recording.Steps[len(a.recording.Steps)-1]
}

// addAllocations completes a snapshot.
func (a *assembler) addAllocations(r reply) error {
	snapshot := a.partial
	a.partial = verdict.Snapshot{}
	if err := json.Unmarshal(r.body, &snapshot.Allocs); err != nil {
		return err
	}
	snapshot.Checks = a.keptChecks(snapshot.Allocs)
	a.recording.Steps = append(a.recording.Steps, Step{At: r.at, Snapshot: snapshot})
	return nil
}

// keptChecks returns the check results that the program carries over from the
// last snapshot. It drops those of a new allocation when Nomad finds it healthy.
func (a *assembler) keptChecks(allocs []*api.AllocationListStub) map[string][]api.AllocCheckStatus {
	checks := map[string][]api.AllocCheckStatus{}
	if last := a.lastStep(); last != nil {
		maps.Copy(checks, last.Snapshot.Checks)
	}
	for _, alloc := range allocs {
		running := alloc.ClientStatus == api.AllocClientStatusRunning
		wanted := alloc.DesiredStatus == api.AllocDesiredStatusRun
		if a.registered != nil && running && wanted && verdict.Marked(alloc, true) && !a.vouchedFor[alloc.ID] {
			a.vouchedFor[alloc.ID] = true
			delete(checks, alloc.ID)
		}
	}
	return checks
}

// addChecks adds one allocation's check results to the last snapshot.
func (a *assembler) addChecks(r reply) error {
	var checks api.AllocCheckStatuses
	if err := json.Unmarshal(r.body, &checks); err != nil {
		return err
	}
	step := a.lastStep()
	step.At = r.at
	if len(checks) > 0 {
		allocID := path.Base(path.Dir(r.path))
		byName := func(a, b api.AllocCheckStatus) int { return strings.Compare(a.Check, b.Check) }
		step.Snapshot.Checks[allocID] = slices.SortedFunc(maps.Values(checks), byName)
	}
	return nil
}

// addRegistration starts the steps over, since those so far show the old version.
func (a *assembler) addRegistration(r reply) error {
	if last := a.lastStep(); last != nil {
		a.recording.Baseline = last.Snapshot.Allocs
	}
	a.recording.Steps = nil
	return json.Unmarshal(r.body, &a.registered)
}

func (a *assembler) findRegisteredVersion(r reply) error {
	var history api.JobVersionsResponse
	if err := json.Unmarshal(r.body, &history); err != nil {
		return err
	}
	for _, version := range history.Versions {
		if *version.JobModifyIndex == a.registered.JobModifyIndex {
			a.recording.Job = version
		}
	}
	return nil
}
