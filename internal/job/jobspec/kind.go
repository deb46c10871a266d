package jobspec

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

// RunsForever tells service and system jobs from batch and sysbatch jobs.
func RunsForever(job *api.Job) bool {
	return job.Type == nil || *job.Type == api.JobTypeService || *job.Type == api.JobTypeSystem
}

// RunsEverywhere tells system and sysbatch jobs from service and batch jobs.
func RunsEverywhere(job *api.Job) bool {
	return job.Type != nil && (*job.Type == api.JobTypeSystem || *job.Type == api.JobTypeSysbatch)
}

// IsParent reports whether a job only starts children, by schedule or by dispatch.
func IsParent(job *api.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// RunsToAnEnd reports whether a job runs once: it is a batch or sysbatch job, and is neither periodic nor parameterized.
func RunsToAnEnd(job *api.Job) bool { return !RunsForever(job) && !IsParent(job) }

// RunsOnSchedule reports whether a job starts children by its schedule.
func RunsOnSchedule(job *api.Job) bool {
	return job.IsPeriodic() && !job.IsParameterized() && *Canonical(job).Periodic.Enabled
}

// HasEnded reports whether Nomad calls a stored job dead: it is stopped, or all of its allocations have ended.
func HasEnded(job *api.Job) bool { return Value(job.Status) == "dead" }

// HasManualCanaries reports whether a group of the job has canaries that wait for someone to promote them.
func HasManualCanaries(job *api.Job) bool {
	return RunsForever(job) && slices.ContainsFunc(Canonical(job).TaskGroups, func(g *api.TaskGroup) bool {
		return g.Update != nil && *g.Update.Canary > 0 && !*g.Update.AutoPromote
	})
}

// IsRunningSystemJob takes a stored job, which may be nil.
func IsRunningSystemJob(live *api.Job) bool {
	return live != nil && !*live.Stop && *live.Type == api.JobTypeSystem
}

// IsScaledToZero reports whether none of a stored job's groups is to have an allocation.
func IsScaledToZero(job *api.Job) bool {
	return !slices.ContainsFunc(job.TaskGroups, func(group *api.TaskGroup) bool { return *group.Count > 0 })
}
