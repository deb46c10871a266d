package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// headlineWording has the phrases of a headline, which redaction spares.
const headlineWording result.Wording = "deploy failed\nrollback failed\npromote failed\nnothing was written\n, rolled back to \nthe services are still at \n is running\n is registered\n is under way\n" +
	"nothing to deploy\n is already running\nwould roll back to \n has no healthy allocation\nno other job was changed\n changed by hand\n" +
	"the canaries of \n wait for promote\n has no verdict\n timed out\nno changes"

// Headline tells a run's story in one line: which release it is about, what has happened, and what serves now.
func Headline(r result.Result) string {
	parts := slices.DeleteFunc(story(r), func(part string) bool { return part == "" })
	return subjectOf(r) + ": " + strings.Join(parts, ", ") + keptValues(r)
}

func subjectOf(r result.Result) string {
	const mostNamed = 3
	run := r.Run
	if run.Release != "" {
		return strings.TrimSuffix(run.Release+"/"+run.Environment, "/") + run.Suffix
	}
	var names []string
	for _, job := range r.Jobs {
		names = append(names, job.ID)
	}
	for _, release := range r.Releases {
		names = append(names, release.Jobs[0].ID)
	}
	noun := "job"
	if len(names) == 0 {
		noun = "node"
		for _, node := range r.Nodes {
			names = append(names, node.Name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	subject := cmp.Or(strings.Join(names, ", "), "nomad-deploy")
	if len(names) > mostNamed {
		subject = result.Count(len(names), noun)
	}
	if run.Environment != "" {
		subject += " in " + run.Environment
	}
	return subject
}

func story(r result.Result) []string {
	command := cmp.Or(r.Run.Command, "run")
	switch {
	case r.Status == result.Rejected && (command == "check" || command == "plan"):
		return []string{command + " rejected", result.Count(len(r.Findings.Only(result.Error)), "error")}
	case r.Status == result.Rejected && (command == "status" || command == "history"):
		return []string{command + " rejected"}
	case r.Status == result.Rejected:
		return []string{command + " rejected", "nothing was written"}
	case r.Status == result.Planned:
		return storyOfPlan(r)
	case command == "status":
		return storyOfStatus(r)
	case command == "history" && r.Status.OK():
		return storyOfHistory(r)
	case !r.Status.OK():
		return append([]string{command + " " + wordsOf(r.Status)}, servingAfterFailure(r)...)
	}
	return storyOfSuccess(r, command)
}

func wordsOf(status result.Status) string {
	switch status {
	case result.TimedOut:
		return "timed out"
	case result.Unknown:
		return "has no verdict"
	case result.Drifted:
		return "failed"
	default:
		return string(status)
	}
}

func storyOfPlan(r result.Result) []string {
	switch {
	case !r.Run.IsDryRun:
		return []string{"planned", tally(r)}
	case r.Run.Command != "rollback":
		return []string{"dry run of " + r.Run.Command, tally(r)}
	}
	return []string{"dry run", withBuild("would roll back", "to", rollbackTarget(r, buildOfJobs(changedJobs(r)))), tally(r)}
}

// rollbackTarget adds the release's number where the commit alone would not say what changes.
func rollbackTarget(r result.Result, build string) string {
	if r.SameCommitRelease == 0 {
		return build
	}
	return fmt.Sprintf("release %d of %s", r.SameCommitRelease, build)
}

func storyOfSuccess(r result.Result, command string) []string {
	build, health := buildOfRun(r), healthOf(r.Jobs)
	isOfOneBatch := len(r.Jobs) == 1 && r.Status == result.Completed
	wasNotAwaited := slices.ContainsFunc(r.Jobs, func(job result.Job) bool { return job.WasNotAwaited })
	switch {
	case command == "check":
		return []string{"checked", "no errors", warningsOf(r)}
	case command == "stop":
		return []string{"stopped " + result.Count(len(changedJobs(r)), "job")}
	case command == "dispatch" && isOfOneBatch:
		return []string{"dispatched", "completed"}
	case command == "dispatch":
		return []string{"dispatched", "not waited for"}
	case len(r.Jobs) == 0:
		return []string{command + " done"}
	case r.Status == result.AwaitingPromotion:
		return []string{withBuild("the canaries", "of", build) + " are healthy and wait for promote"}
	case wasNotAwaited && command == "rollback":
		return []string{withBuild("registered the rollback", "to", rollbackTarget(r, build)), "not waited for"}
	case wasNotAwaited && r.Changed:
		return []string{withBuild("registered", "", build), "not waited for"}
	case command == "rollback" && !r.Changed:
		return []string{"nothing to roll back", inForce(r), health}
	case command == "rollback":
		return []string{withBuild("rolled back", "to", rollbackTarget(r, build)), health}
	case command == "promote":
		return []string{withBuild("promoted", "", build), health}
	case !r.Changed && isOfOneBatch:
		return []string{"nothing to deploy", "the job has completed before"}
	case !r.Changed:
		return []string{"nothing to deploy", inForce(r), health}
	case isOfOneBatch:
		health = "completed"
	}
	return []string{withBuild("deployed", "", build), health}
}

func storyOfStatus(r result.Result) []string {
	causes := slices.DeleteFunc(causesOf(r), func(job result.Job) bool { return job.Status != r.Status })
	underWay := slices.DeleteFunc(slices.Clone(r.Jobs), func(job result.Job) bool { return !job.IsUnderWay })
	switch {
	case r.Status == result.Drifted:
		drift := sharedBy(causes, func(job result.Job) string { return job.Drift })
		return []string{namesOf(causes, "was", "were") + " " + cmp.Or(drift, "changed") + " by hand", healthOf(r.Jobs)}
	case r.Status == result.Failed && sharedBy(causes, reasonOf) == result.CodeStopped:
		return []string{namesOf(causes, "is", "are") + " stopped", healthOf(r.Jobs)}
	case r.Status == result.Failed && sharedBy(causes, reasonOf) == result.CodeNotFound:
		return []string{namesOf(causes, "does", "do") + " not exist in Nomad", healthOf(r.Jobs)}
	case r.Status == result.Failed && len(causes) > 0 && len(servicesAmong(causes)) == 0:
		return []string{namesOf(causes, "has", "have") + " failed", lastDeployed(r), stillServes(r)}
	case r.Status == result.Failed && sharedBy(causes, reasonOf) == result.CodeVerifyFailed:
		return append([]string{namesOf(causes, "has", "have") + " not passed the checks", lastDeployed(r)}, whatServes(causes)...)
	case r.Status == result.Failed && len(causes) > 0:
		return append([]string{namesOf(causes, "is", "are") + " not healthy", lastDeployed(r)}, whatServes(causes)...)
	case r.Status == result.Failed:
		return []string{"the release has no jobs left"}
	case !r.Status.OK():
		return []string{"status " + wordsOf(r.Status), lastDeployed(r)}
	case r.Status == result.AwaitingPromotion:
		return storyOfSuccess(r, "status")
	case len(underWay) > 0:
		return append([]string{withBuild("a deploy", "of", buildOfRun(r)) + " is under way"}, whatServes(underWay)...)
	}
	origin := sharedBy(r.Jobs, func(job result.Job) string { return job.Origin })
	if release := cmp.Or(r.InService, r.Release); release != nil {
		origin = result.Origin(release.Actor, release.Restores != 0)
	}
	story := []string{cmp.Or(inForce(r), "healthy"), origin, healthOf(r.Jobs)}
	if isEarlierReleaseInService(r) {
		story = append(story, "the deploy of "+r.Release.Build().String()+" has not passed")
	}
	return story
}

func isEarlierReleaseInService(r result.Result) bool {
	return r.Release != nil && r.InService != nil && r.InService.Number < r.Release.Number
}

func stillServes(r result.Result) string {
	if !isEarlierReleaseInService(r) {
		return ""
	}
	return "the services are still at " + r.InService.Build().String()
}

func reasonOf(job result.Job) result.Code { return job.Reason }

// sharedBy returns the value that all of the jobs have, or else the zero value.
func sharedBy[T comparable](jobs []result.Job, valueOf func(result.Job) T) (shared T) {
	if len(jobs) == 0 || slices.ContainsFunc(jobs, func(job result.Job) bool { return valueOf(job) != valueOf(jobs[0]) }) {
		return shared
	}
	return valueOf(jobs[0])
}

func lastDeployed(r result.Result) string {
	if build := buildOfRun(r); build != "" {
		return "the last deploy was of " + build
	}
	return ""
}

func storyOfHistory(r result.Result) []string {
	if len(r.Releases) == 0 {
		return []string{"the token can see " + result.Count(len(r.Names), "named release")}
	}
	var serving []string
	for _, release := range r.Releases {
		build := release.Build()
		if r.Release == nil {
			build.Number = fmt.Sprint("version ", release.Number)
		}
		if release.IsServing && !slices.Contains(serving, build.String()) {
			serving = append(serving, build.String())
		}
	}
	return []string{result.Count(len(r.Releases), "release"), "serving " + cmp.Or(result.Some(serving), "none")}
}

// servingAfterFailure speaks of the jobs that have caused the failure. The others are no worse than before.
func servingAfterFailure(r result.Result) []string {
	causes := causesOf(r)
	services := servicesAmong(causes)
	areAllBack := !slices.ContainsFunc(services, func(job result.Job) bool { return !job.RolledBack })
	isOtherChanged := slices.ContainsFunc(r.Jobs, func(job result.Job) bool { return job.Changed && !job.IsCause() && !job.RolledBack })
	isOneOfSeveral := len(causes) > 0 && len(r.Jobs) > len(causes)
	switch {
	case len(services) == 0 && !r.Changed && len(r.Nodes) == 0:
		return []string{"nothing was changed"}
	case len(services) == 0 && isOneOfSeveral && isOtherChanged:
		return []string{namesOf(causes, "has", "have") + " not passed"}
	case len(services) == 0 && isOneOfSeveral:
		return []string{namesOf(causes, "has", "have") + " not passed", cmp.Or(stillServes(r), "no other job was changed")}
	case len(services) == 0 || !areAllBack:
		return whatServes(services)
	case r.InService != nil && r.InService.Status.HasPassed():
		return []string{"rolled back to " + r.InService.Build().String(), healthOf(services)}
	case len(r.Jobs) == 1:
		return []string{withBuild("rolled back", "to", servingBuilds(services)), healthOf(services)}
	}
	return []string{withBuild(namesOf(services, "was", "were")+" rolled back", "to", servingBuilds(services)), healthOf(services)}
}

// whatServes names the builds that have healthy allocations, which may be older than the last one deployed.
func whatServes(jobs []result.Job) []string {
	services := servicesAmong(jobs)
	isAnyHealthy := slices.ContainsFunc(services, func(job result.Job) bool { return job.Serving.Healthy > 0 })
	switch builds := servingBuilds(services); {
	case len(services) == 0:
		return nil
	case !isAnyHealthy:
		return []string{namesOf(services, "has", "have") + " no healthy allocation"}
	case builds != "":
		return []string{namesOf(services, "serves", "serve") + " " + builds, healthOf(services)}
	}
	return []string{healthOf(services)}
}

func servicesAmong(jobs []result.Job) []result.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(job result.Job) bool { return job.Serving == nil })
}

func servingBuilds(services []result.Job) string {
	var builds []string
	for _, job := range services {
		for _, build := range job.Serving.Builds {
			if !slices.Contains(builds, build.String()) {
				builds = append(builds, build.String())
			}
		}
	}
	return strings.Join(builds, " and ")
}

func causesOf(r result.Result) []result.Job {
	return slices.DeleteFunc(slices.Clone(r.Jobs), func(job result.Job) bool { return !job.IsCause() })
}

// changedJobs leaves out pruned jobs, except in a stop, which marks its own jobs as pruned.
func changedJobs(r result.Result) []result.Job {
	return slices.DeleteFunc(slices.Clone(r.Jobs), func(job result.Job) bool {
		isPrunedOnTheSide := job.Pruned && r.Run.Command != "stop"
		return !job.Changed || isPrunedOnTheSide
	})
}

// namesOf names some jobs, and adds the form of a verb that fits their number.
func namesOf(jobs []result.Job, singular, plural string) string {
	switch len(jobs) {
	case 1:
		return jobs[0].ID + " " + singular
	case 2:
		return jobs[0].ID + " and " + jobs[1].ID + " " + plural
	}
	return result.Count(len(jobs), "job") + " " + plural
}

// buildOfRun returns "" if the jobs have no commit, image or number in common.
func buildOfRun(r result.Result) string {
	if r.Release != nil {
		return r.Release.Build().String()
	}
	if changed := changedJobs(r); len(changed) > 0 {
		return buildOfJobs(changed)
	}
	return buildOfJobs(r.Jobs)
}

func buildOfJobs(jobs []result.Job) string {
	if len(jobs) == 0 {
		return ""
	}
	common := jobs[0].Build
	if len(jobs) == 1 && common.Number == "" && jobs[0].Version != nil {
		common.Number = fmt.Sprint("version ", *jobs[0].Version)
	}
	for _, job := range jobs[1:] {
		common.Images = slices.Concat(common.Images, job.Build.Images)
		if job.Build.Commit != common.Commit {
			common.Commit = ""
		}
		if job.Build.Number != common.Number {
			common.Number = ""
		}
	}
	return common.String()
}

// withBuild writes "rolled back to a743c8f", or only "rolled back" if the build is not known.
func withBuild(phrase, preposition, build string) string {
	if build == "" {
		return phrase
	}
	return strings.TrimSpace(phrase+" "+preposition) + " " + build
}

// inForce says that a run's build is running, or only that it is registered if no job keeps allocations running.
func inForce(r result.Result) string {
	build := buildOfRun(r)
	if isEarlierReleaseInService(r) {
		build = r.InService.Build().String()
	}
	switch {
	case build == "":
		return ""
	case healthOf(r.Jobs) == "":
		return build + " is registered"
	default:
		return build + " is running"
	}
}

// healthOf counts allocations, as in "2 of 2 healthy". It is empty if the jobs are to have none.
func healthOf(jobs []result.Job) string {
	healthy, wanted := 0, 0
	for _, job := range jobs {
		if job.Serving != nil {
			healthy, wanted = healthy+min(job.Serving.Healthy, job.Serving.Wanted), wanted+job.Serving.Wanted
		}
	}
	if wanted == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d healthy", healthy, wanted)
}

func warningsOf(r result.Result) string {
	if n := len(r.Findings.Only(result.Warning)); n > 0 {
		return result.Count(n, "warning")
	}
	return ""
}

// keptValues ends the headline of a run that keeps tuned values. A reader may think that the file's apply.
func keptValues(r result.Result) string {
	jobs := slices.DeleteFunc(slices.Clone(r.Jobs), func(job result.Job) bool { return job.KeptValue == "" })
	switch {
	case len(jobs) == 0 || !r.Status.OK():
		return ""
	case len(jobs) == 1:
		return fmt.Sprintf(". %s keeps %s", jobs[0].ID, jobs[0].KeptValue)
	}
	return ". " + namesOf(jobs, "", "keep") + " resources or counts that differ from their files"
}
