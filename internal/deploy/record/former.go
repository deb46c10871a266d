package record

import (
	"reflect"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// FormerJobs returns the jobs that the name has had, and that its latest release lacks: they were pruned, stopped or let go of.
// Each entry is the job's newest, with the keys of all its entries.
func (r Record) FormerJobs() (former []Job) {
	isSeen := map[Name]bool{}
	for _, job := range r.Latest().Jobs {
		isSeen[job.Name] = true
	}
	for _, release := range slices.Backward(slices.Concat([]Release{{Jobs: r.Former}}, r.Releases)) {
		for _, job := range release.Jobs {
			if !isSeen[job.Name] {
				isSeen[job.Name] = true
				former = append(former, Job{Name: job.Name, CreateIndex: job.CreateIndex, InDoubt: job.InDoubt, Keys: r.keysEver(job.Ref())})
			}
		}
	}
	return former
}

func (r Record) keysEver(ref jobspec.Ref) []string {
	dropped, _ := Release{Jobs: r.Former}.Job(ref)
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(dropped.Keys, r.Keys(ref)))))
}

// rememberingFormerOf returns the record with the former jobs of a longer one that it would not know of by itself.
func (r Record) rememberingFormerOf(longer Record) Record {
	former := slices.DeleteFunc(longer.FormerJobs(), func(job Job) bool {
		mayHaveValues := len(job.Keys) > 0 || job.InDoubt
		isStillKnown := slices.ContainsFunc(r.Releases, func(release Release) bool {
			known, isKnown := release.Job(job.Ref())
			return isKnown && (len(known.Keys) > 0 || known.InDoubt)
		})
		return !mayHaveValues || isStillKnown
	})
	if len(former)+len(r.Former) > 0 && !reflect.DeepEqual(former, r.Former) {
		r.Former, r.StoredFormer = former, Blob{}
	}
	return r
}

// IsFormer reports whether a job is among FormerJobs.
func (r Record) IsFormer(ref jobspec.Ref) bool {
	_, isFormer := Release{Jobs: r.FormerJobs()}.Job(ref)
	return isFormer
}

// HasHadValues reports whether the record knows of config or secrets of a job.
func (r Record) HasHadValues(ref jobspec.Ref) bool { return len(r.keysEver(ref)) > 0 }

// StoppedAt returns the SpecID with which a stop has taken a job out of the name. It returns "" for any other job.
func (r Record) StoppedAt(ref jobspec.Ref) string {
	var next Release
	for _, release := range slices.Backward(r.Releases) {
		if job, isListed := release.Job(ref); isListed {
			if next.IsStop() {
				return job.SpecID()
			}
			break
		}
		next = release
	}
	return ""
}

// IsStop reports whether the stop command has made the release.
func (r Release) IsStop() bool { return r.Status == result.Done && r.Restores == 0 && r.Leaves == 0 }
