// Package record is the memory of a named release: which jobs each of its releases had, and their
// specs. It is kept in Nomad Variables, and docs/record-format.md describes them.
package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Kept is how many releases a record keeps, besides its last good one.
const Kept = 20

// Record is the releases of one name, oldest first. The zero Record is that of a run with no name.
type Record struct {
	Releases []Release
	// Ran has the fingerprints of the once jobs that have completed, oldest first.
	Ran []string
	// Former has the jobs with config or secrets that only dropped releases had, so that a purge still finds them.
	Former []Job
	// StoredFormer is where Former is kept. It is empty until that has been saved.
	StoredFormer Blob
	// Lost has the numbers of the releases that Load has left out, as their lists of jobs are gone. It is not saved.
	Lost []int
}

// Origin says where a release has come from.
type Origin struct {
	Time   time.Time   `json:"time"`
	Actor  string      `json:"actor,omitempty"`
	Commit string      `json:"commit,omitempty"`
	URL    string      `json:"url,omitempty"`
	Run    receipt.Run `json:"run,omitzero"`
}

// Release is every job of the name, as one run has left them.
type Release struct {
	Number int `json:"number"`
	// Status is result.Started from before the run's first write until its end.
	Status result.Status `json:"status"`
	Origin
	// Restores is the release that a rollback went back to, or 0.
	Restores int `json:"restores,omitempty"`
	// Leaves is the release that a rollback of one job went away from, or 0.
	Leaves int `json:"leaves,omitempty"`
	// RestoresSecrets is true for a rollback that has set out to bring back old secrets.
	RestoresSecrets bool `json:"restores_secrets,omitempty"`
	// Failure says what came of a release that has failed. It is empty if that is neither of the two, or is not known.
	Failure Failure `json:"failure,omitempty"`
	// ConfirmedBy is the latest run that has deployed all of the release's files again, and has found nothing to change.
	ConfirmedBy receipt.Run `json:"confirmed_by,omitzero"`
	// IsUnfinished is true if the run has not got to one of its jobs, or has taken one back.
	IsUnfinished bool `json:"is_unfinished,omitempty"`
	// WasLeft is true if someone has taken one of its jobs back to an earlier release, outside the name.
	WasLeft bool  `json:"was_left,omitempty"`
	Jobs    []Job `json:"-"`
	// StoredJobs is where Jobs is kept. It is empty until the release has been saved.
	StoredJobs Blob `json:"jobs"`
}

// Failure tells apart two failed releases that both end with the jobs of an earlier one.
type Failure string

const (
	// Retried means that the run has only rolled jobs out anew.
	Retried Failure = "retried"
	// TakenBack means that the run, or auto_revert, has taken a job back.
	TakenBack Failure = "taken-back"
)

// Job is one job of a release.
type Job struct {
	Name
	// RunsToAnEnd is true for a batch or sysbatch job that is neither periodic nor parameterized.
	RunsToAnEnd bool `json:"runs_to_an_end,omitempty"`
	// Spec is the job as Nomad had stored it. Two releases have the same job if they have the same Spec.
	Spec        Blob   `json:"spec"`
	Version     uint64 `json:"version"`
	CreateIndex uint64 `json:"create_index"`
	ModifyIndex uint64 `json:"modify_index"`
	// Digest is that of the receipt with which Spec was registered. It is empty if that is not known.
	Digest string `json:"digest,omitempty"`
	// Images has each image's name, with its digest if that was known.
	Images []string `json:"images,omitempty"`
	// Changes says how the last run that registered another spec has changed the job, or has tried to.
	Changes []result.Change `json:"changes,omitempty"`
	// Keys names the items of the job's variable that Spec reads.
	Keys  []string `json:"keys,omitempty"`
	Needs []Name   `json:"needs,omitempty"`

	// Said is what the file said of the fields that may be preserved.
	Said jobspec.Sizes `json:"said,omitempty"`
	// OwnsResources is true if resources are not preserved, so that a change to them is drift.
	OwnsResources bool `json:"owns_resources,omitempty"`

	// Passed is true once a run has seen Spec healthy, completed or scheduled.
	Passed bool `json:"passed,omitempty"`
	// RanEarlier is true if Passed rests only on the fingerprint of a once job's file, as after a kill,
	// or when the file has gone back to a spec that has completed. Spec may then be a later attempt.
	// It is also true if a killed run has stopped a batch job that had completed.
	RanEarlier bool `json:"ran_earlier,omitempty"`
	// Reason says why the last run that wrote or verified the job did not pass. It is empty if that one did.
	Reason result.Code `json:"reason,omitempty"`
	// InDoubt is true if a run was about to write the job, and has not recorded what came of it.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Intent is the Digest that such a run was about to register.
	Intent string `json:"intent,omitempty"`
	// Orphan is true for a job that the files no longer have, and that still runs.
	Orphan bool `json:"orphan,omitempty"`
	// Purged is true if a purge of the job has removed what Spec names.
	Purged bool `json:"purged,omitempty"`
	// Once is true if the name writes down each attempt at the job in its OnceMemory.
	Once bool `json:"once,omitempty"`
}

// Name is a job among those of a release.
type Name struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Region    string `json:"region,omitempty"`
}

// Ref returns the job's name as the rest of the program has it.
func (n Name) Ref() jobspec.Ref { return jobspec.Ref(n) }

// NameOf is the reverse of Ref.
func NameOf(ref jobspec.Ref) Name { return Name(ref) }

// Job returns the release's entry for a job.
func (r Release) Job(ref jobspec.Ref) (Job, bool) {
	i := slices.IndexFunc(r.Jobs, func(j Job) bool { return j.Ref() == ref })
	if i < 0 {
		return Job{}, false
	}
	return r.Jobs[i], true
}

// LastRun is the latest run that has asked for the release.
func (r Release) LastRun() receipt.Run { return cmp.Or(r.ConfirmedBy, r.Run) }

// Members returns the jobs that are no orphans.
func (r Release) Members() []Job {
	return slices.DeleteFunc(slices.Clone(r.Jobs), func(j Job) bool { return j.Orphan })
}

// LastingMembers returns the members that keep running, or keep launching children.
func (r Release) LastingMembers() []Job {
	return slices.DeleteFunc(r.Members(), func(j Job) bool { return j.RunsToAnEnd })
}

// IsGood reports whether the release is one to go back to.
func (r Release) IsGood() bool {
	allPassed := !slices.ContainsFunc(r.Jobs, func(j Job) bool { return !j.Orphan && (!j.Passed || j.InDoubt) })
	return r.Status.HasPassed() && allPassed && len(r.Jobs) > 0
}

// IsInDoubt reports whether it is unknown which specs the release has. An orphan is no part of it.
func (r Release) IsInDoubt() bool {
	return slices.ContainsFunc(r.Members(), func(j Job) bool { return j.InDoubt })
}

// Specs returns the Spec of each job that counts.
func (r Release) Specs(counts func(Job) bool) map[Name]Blob {
	specs := map[Name]Blob{}
	for _, job := range r.Jobs {
		if counts(job) {
			specs[job.Name] = job.Spec
		}
	}
	return specs
}

// HasSameJobs reports whether two releases have the same jobs, with the same specs. Orphans belong to neither.
func (r Release) HasSameJobs(other Release) bool {
	belongs := func(j Job) bool { return !j.Orphan }
	return maps.Equal(r.Specs(belongs), other.Specs(belongs))
}

// HasSpec is false until a run has recorded a version of the job.
func (j Job) HasSpec() bool { return j.Spec != Blob{} }

// SpecID is the same for two entries whose files said the same. Their kept specs may differ in tuning, or in today's secrets.
func (j Job) SpecID() string { return cmp.Or(j.Digest, j.Spec.ID) }

// Latest returns the newest release, or the zero Release.
func (r Record) Latest() Release {
	if len(r.Releases) == 0 {
		return Release{}
	}
	return r.Releases[len(r.Releases)-1]
}

// Running returns the release that the jobs are at: the latest, unless that has failed
// or was cancelled, and has left the jobs just as the good one before it had them.
func (r Record) Running() Release {
	latest := r.Latest()
	if good := r.LastGood(); good.Number > 0 && !latest.IsInDoubt() && good.HasSameJobs(latest) {
		return good
	}
	return latest
}

// InService is Running without regard to batch jobs. After a release whose migration has
// run and whose services have gone back, it is the last good one.
func (r Record) InService() Release {
	running, good := r.Running(), r.LastGood()
	lasting := running.LastingMembers()
	if good.Number == 0 || len(lasting) == 0 || slices.ContainsFunc(lasting, good.DiffersIn) {
		return running
	}
	return good
}

// DiffersIn reports whether a job has, or may have, another spec than in the release.
func (r Release) DiffersIn(job Job) bool {
	own, _ := r.Job(job.Ref())
	return job.InDoubt || job.SpecID() != own.SpecID()
}

// ReleaseWith returns the number of the newest good release that has a job at one SpecID. If no good one has, it
// is that of the newest release that has it, or whose run was about to register it. It is 0 if there is none.
func (r Record) ReleaseWith(ref jobspec.Ref, specID string) (number int) {
	for _, release := range slices.Backward(r.Releases) {
		job, _ := release.Job(ref)
		hasIt := job.InDoubt && job.Intent == specID || !job.InDoubt && job.SpecID() == specID
		switch {
		case specID == "" || !hasIt:
		case release.IsGood():
			return release.Number
		case number == 0:
			number = release.Number
		}
	}
	return number
}

// LastGood returns the newest release that is good, or the zero Release.
func (r Record) LastGood() Release {
	for _, release := range slices.Backward(r.Releases) {
		if release.IsGood() {
			return release
		}
	}
	return Release{}
}

// BeforeInterrupted returns the release from before the latest deploys of a commit, if those have ended
// without a verdict. Otherwise it returns the zero Release.
func (r Record) BeforeInterrupted(commit string) Release {
	isInterrupted := func(release Release) bool {
		return release.Status.HasNoVerdict() && release.Commit == commit && release.Restores == 0
	}
	if !isInterrupted(r.Latest()) {
		return Release{}
	}
	for _, release := range slices.Backward(r.Releases) {
		if !isInterrupted(release) {
			return release
		}
	}
	return Release{}
}

// CommitOf returns the commit of the newest release that had just these jobs, or "" if they are a mix.
func (r Record) CommitOf(jobs []Job) string {
	for _, release := range slices.Backward(r.Releases) {
		if release.IsGood() && release.HasSameJobs(Release{Jobs: jobs}) {
			return release.Commit
		}
	}
	return ""
}

// Entries returns a job's entries that have a spec, newest first, each spec once.
func (r Record) Entries(ref jobspec.Ref) (entries []Job) {
	for _, release := range slices.Backward(r.Releases) {
		job, _ := release.Job(ref)
		if job.HasSpec() && !slices.ContainsFunc(entries, func(known Job) bool { return known.Spec == job.Spec }) {
			entries = append(entries, job)
		}
	}
	return entries
}

// Said returns what the file has said of a job, from the last good release on.
// Whatever of that is live is our own doing, and no tuning from outside.
func (r Record) Said(ref jobspec.Ref) (groups jobspec.Sizes) {
	for _, release := range slices.Backward(r.Releases) {
		job, _ := release.Job(ref)
		groups = append(groups, job.Said...)
		if release.IsGood() {
			break
		}
	}
	return groups
}

// SaidWith returns what the file has said of a job in each release that had it at one spec.
func (r Record) SaidWith(ref jobspec.Ref, spec Blob) (groups jobspec.Sizes) {
	for _, release := range r.Releases {
		if job, _ := release.Job(ref); job.Spec == spec {
			groups = append(groups, job.Said...)
		}
	}
	return groups
}

// LastSaidWith is SaidWith for the newest such release. An entry in doubt does not count: it pairs the old spec with what a new file says.
func (r Record) LastSaidWith(ref jobspec.Ref, spec Blob) (_ jobspec.Sizes, isKnown bool) {
	for _, release := range slices.Backward(r.Releases) {
		if job, _ := release.Job(ref); job.HasSpec() && job.Spec == spec && !job.InDoubt {
			return job.Said, true
		}
	}
	return nil, false
}

// SincePassed returns a job's entries, newest first, back to the last that has passed or is in doubt.
func (r Record) SincePassed(ref jobspec.Ref) (entries []Job) {
	for _, release := range slices.Backward(r.Releases) {
		job, _ := release.Job(ref)
		entries = append(entries, job)
		if job.Passed || job.InDoubt {
			break
		}
	}
	return entries
}

// Keys returns the keys of the config and secrets that a job's kept specs read.
func (r Record) Keys(ref jobspec.Ref) (keys []string) {
	for _, release := range r.Releases {
		job, _ := release.Job(ref)
		keys = append(keys, job.Keys...)
	}
	return keys
}

// IsRollback reports whether the rollback command has made the release.
func (r Release) IsRollback() bool { return r.Restores != 0 || r.Leaves != 0 }
