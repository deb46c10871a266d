package load

import (
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
)

func idsOf(jobs []*job) (ids []string) {
	for _, j := range jobs {
		ids = append(ids, j.Ref.ID)
	}
	return ids
}

// keepOnlyJobID drops every job but the one that job-id names.
func (l *loader) keepOnlyJobID() {
	wanted := l.Config.JobID
	if wanted == "" {
		return
	}
	ids := idsOf(l.jobs)
	l.jobs = slices.DeleteFunc(l.jobs, func(j *job) bool { return j.Ref.ID != wanted+l.Config.IDSuffix })
	for _, j := range l.jobs {
		j.Needs = nil
	}
	if len(l.jobs) == 0 {
		l.refuse(result.CodeInput, result.Place{}, "job-id is %q, but the run has only %s.%s", wanted, result.Some(ids), suggest.Hint(wanted, ids))
	}
}

// refuseSeveralJobs refuses a command or an input that suits only one job.
func (l *loader) refuseSeveralJobs() {
	const message = "%s is for one job, but the run has %s. Name one, or pick it with job-id."
	switch {
	case len(l.jobs) <= 1:
	case l.Config.Command.OneJob:
		l.refuse(result.CodeInput, result.Place{}, message, l.Config.Command.Name, result.Some(idsOf(l.jobs)))
	case l.Config.ToVersion != nil:
		l.refuse(result.CodeInput, result.Place{}, message, "to-version", result.Some(idsOf(l.jobs)))
	}
}

// assignCheckIndexes gives each item of check-index to its job.
func (l *loader) assignCheckIndexes() {
	ids := idsOf(l.jobs)
	for _, check := range l.Config.CheckIndexes {
		named := slices.Index(ids, check.Job)
		switch {
		case check.Job == "" && len(l.jobs) == 1:
			l.jobs[0].CheckIndex = &check.Index
		case check.Job == "":
			l.refuse(result.CodeInput, result.Place{},
				"check-index is one number, but the run has %d jobs. Give job=index for each, as the check-index output of plan does.", len(l.jobs))
		case named >= 0:
			l.jobs[named].CheckIndex = &check.Index
		case l.Config.JobID == "":
			l.refuse(result.CodeInput, result.Place{},
				"check-index names the job %q, which the run does not have.%s", check.Job, suggest.Hint(check.Job, ids))
		}
	}
}
