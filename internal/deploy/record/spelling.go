package record

import (
	"cmp"
	"context"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// A record is read through agents of any region. So a stored Name has no region for a job in the record's
// own region, and otherwise that region's name. Stored records may also spell their own region out.

// spelling translates between the regions of stored Names and those of Refs.
type spelling struct {
	// home is the name of the agent's region, and ofRecord is the record's region as a Ref has it.
	home, ofRecord string
}

func spellingAt(ctx context.Context, client *cluster.Client, at jobspec.Ref) (spelling, error) {
	home, err := client.HomeRegion(ctx)
	return spelling{home: home, ofRecord: at.Region}, err
}

func (s spelling) resolve(stored Name) Name {
	switch stored.Region {
	case "":
		stored.Region = s.ofRecord
	case s.home:
		stored.Region = ""
	}
	return stored
}

// toStore returns the spellings that may be stored for a job. The first is the one to write.
func (s spelling) toStore(job Name) []Name {
	speltOut := job
	speltOut.Region = cmp.Or(job.Region, s.home)
	if job.Region != s.ofRecord {
		return []Name{speltOut}
	}
	job.Region = ""
	return []Name{job, speltOut}
}

func (s spelling) storedJobs(jobs []Job) []Job {
	return respelt(jobs, func(name Name) Name { return s.toStore(name)[0] })
}

// resolvedJobs has one entry for each job. Of two, it keeps the one that is no orphan, or else the newer.
func (s spelling) resolvedJobs(stored []Job) (jobs []Job) {
	indexOf := map[Name]int{}
	for _, job := range respelt(stored, s.resolve) {
		i, isKnown := indexOf[job.Name]
		if !isKnown {
			indexOf[job.Name], jobs = len(jobs), append(jobs, job)
			continue
		}
		kept, dropped := jobs[i], job
		if kept.Orphan && !job.Orphan || kept.Orphan == job.Orphan && kept.ModifyIndex < job.ModifyIndex {
			kept, dropped = job, kept
		}
		if !kept.HasSpec() && dropped.HasSpec() {
			// A run was interrupted before it had recorded the job under its new spelling.
			dropped.Orphan, dropped.InDoubt = kept.Orphan, kept.InDoubt
			kept = dropped
		}
		jobs[i] = kept
	}
	return jobs
}

func respelt(jobs []Job, spell func(Name) Name) []Job {
	jobs = slices.Clone(jobs)
	for i := range jobs {
		job := &jobs[i]
		job.Name, job.Needs = spell(job.Name), slices.Clone(job.Needs)
		for k, need := range job.Needs {
			job.Needs[k] = spell(need)
		}
	}
	return jobs
}

// shareSpecs gives one Spec to the entries for one version of a job. Under two spellings that version
// was kept twice, and a rollback would take the two for different releases.
func shareSpecs(releases []Release) {
	type version struct {
		job         Name
		modifyIndex uint64
	}
	specOf := map[version]Blob{}
	for r, release := range releases {
		for i, job := range release.Jobs {
			key := version{job.Name, job.ModifyIndex}
			first, isKnown := specOf[key]
			switch {
			case !job.HasSpec():
			case !isKnown:
				specOf[key] = job.Spec
			case first != job.Spec:
				// The stored list names a spec that the next save removes, so it must be stored anew.
				release.Jobs[i].Spec, releases[r].StoredJobs = first, Blob{}
			}
		}
	}
}
