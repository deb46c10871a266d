package report

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/guard"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// maxJSON keeps an output below the 128 KiB that one environment variable can
// hold, which is where a later step will put it.
const maxJSON = 100<<10 - 1

// JSON returns the whole result, redacted, on one line.
func (r *Redactor) JSON(res result.Result) string {
	return marshal(r.limited(res, math.MaxInt, math.MaxInt, math.MaxInt))
}

// outputJSON is JSON in under 100 KiB. Where that takes cutting, lists and messages go first, and failed jobs last.
func (r *Redactor) outputJSON(res result.Result) string {
	for _, limit := range []struct{ items, text, jobs int }{
		{1 << 20, 4000, 1 << 20}, {200, 2000, 1 << 20}, {50, 1000, 1 << 20}, {10, 500, 1 << 20}, {3, 200, 1 << 20}, {1, 100, 150},
	} {
		if text := marshal(r.limited(res, limit.items, limit.text, limit.jobs)); len(text) <= maxJSON {
			return text
		}
	}
	return marshal(r.limited(res, 0, 100, 0))
}

func (r *Redactor) limited(res result.Result, items, text, jobs int) result.Result {
	message := func(s string) string {
		s = r.clean(s)
		res.Truncated = res.Truncated || len(s) > text
		return cut(s, text)
	}
	res.Message, res.Names = r.message(res), first(res.Names, max(items, jobs), &res.Truncated)
	res.Findings = first(res.Findings, items, &res.Truncated)
	for i := range res.Findings {
		f := &res.Findings[i]
		f.Message, f.File = message(f.Message), message(f.File)
	}
	for _, list := range []*[]result.Item{&res.Volumes, &res.Nodes} {
		if len(*list) > jobs {
			*list = slices.Clone(*list)
			slices.SortStableFunc(*list, func(a, b result.Item) int { return min(b.Status.ExitCode(), 1) - min(a.Status.ExitCode(), 1) })
		}
		*list = first(*list, jobs, &res.Truncated)
		for i := range *list {
			(*list)[i].Message = message((*list)[i].Message)
		}
	}
	limitRelease := func(release result.Release) result.Release {
		release.Actor, release.Commit, release.URL = message(release.Actor), message(release.Commit), message(release.URL)
		release.Jobs, release.Removed = first(release.Jobs, items, &res.Truncated), first(release.Removed, items, &res.Truncated)
		for i, job := range release.Jobs {
			release.Jobs[i].Images = r.cleanLines(job.Images)
		}
		return release
	}
	if res.Images != nil {
		res.Images = r.cleanLines(first(res.Images, items, &res.Truncated))
	}
	if release := releaseForOutputs(res); release != nil {
		res.Release = new(limitRelease(*release))
	}
	res.Releases = slices.Clone(res.Releases)
	for i, release := range res.Releases {
		res.Releases[i] = limitRelease(release)
	}
	if len(res.Jobs) > jobs {
		res.Jobs = slices.Clone(res.Jobs)
		slices.SortStableFunc(res.Jobs, func(a, b result.Job) int { return rank(b) - rank(a) })
	}
	res.Jobs = first(res.Jobs, jobs, &res.Truncated)
	for i := range res.Jobs {
		job := &res.Jobs[i]
		job.Message = message(job.Message)
		if plan := job.Plan; plan != nil {
			job.Plan = &result.Plan{Groups: first(plan.Groups, items, &res.Truncated), Preemptions: first(plan.Preemptions, items, &res.Truncated)}
		}
		job.Verifications = first(job.Verifications, items, &res.Truncated)
		for i := range job.Verifications {
			job.Verifications[i].Check = message(job.Verifications[i].Check)
		}
		job.Links = r.cleanLines(job.Links)
		job.Images = first(job.Images, items, &res.Truncated)
		for i := range job.Images {
			job.Images[i].Name = message(job.Images[i].Name)
		}
		job.Targets = first(job.Targets, items, &res.Truncated)
		for t := range job.Targets {
			job.Targets[t].Nodes = first(job.Targets[t].Nodes, items, &res.Truncated)
		}
		job.AllocationIDs, job.Endpoints = first(job.AllocationIDs, items, &res.Truncated), first(job.Endpoints, items, &res.Truncated)
	}
	return res
}

// releaseForOutputs is the release that the outputs name, or nil. A run that has passed and changed
// nothing names the one that the services run, as its headline does, and not a later one that has failed.
func releaseForOutputs(res result.Result) *result.Release {
	isLaterOneOver := isEarlierReleaseInService(res) && res.Release.Status != result.Started
	if res.Status.HasPassed() && !res.Changed && isLaterOneOver {
		return res.InService
	}
	return res.Release
}

// first returns a copy that is never nil, so that it is [] in JSON.
func first[S ~[]E, E any](list S, n int, truncated *bool) S {
	*truncated = *truncated || len(list) > n
	return append(S{}, list[:min(n, len(list))]...)
}

func marshal[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("a result holds only plain data: %v", err))
	}
	return Inert(data)
}

// fitted returns as much of a list as fits an output.
func fitted[E any](list []E) string {
	for n := len(list); ; n = n * 9 / 10 {
		if text := marshal(first(list, n, new(false))); len(text) <= maxJSON {
			return text
		}
	}
}

// Output is one of the action's outputs.
type Output struct{ Name, Help, Value string }

// Outputs is the table of outputs, with their values for a result.
func (r *Redactor) Outputs(res result.Result) []Output {
	job := res.Primary()
	number := func(n *uint64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatUint(*n, 10)
	}
	launch := ""
	if job.NextLaunch != nil {
		launch = job.NextLaunch.Format(time.RFC3339)
	}
	releaseNumber, commit := "", ""
	if release := releaseForOutputs(res); release != nil {
		releaseNumber, commit = strconv.Itoa(release.Number), r.clean(release.Commit)
	}
	rolledBack := slices.ContainsFunc(res.Jobs, func(j result.Job) bool { return j.RolledBack })
	return []Output{
		{"status", "How the run ended, such as `healthy`, `failed` or `rejected`.", string(res.Status)},
		{"message", "The headline: one line that says what has happened and what serves now, fit for a chat message.", r.message(res)},
		{"reason", "A stable word for why it did not pass, such as `task-failed`. Empty on success.", string(res.Reason)},
		{"changed", "`true` if the run changed something; after `plan`, if a deploy would.", strconv.FormatBool(res.Changed)},
		{"job-id", "The job's ID.", job.ID},
		{"namespace", "The job's namespace.", job.Namespace},
		{"version", "The job version that was judged.", number(job.Version)},
		{"modify-index", "That version's modify index; after `plan`, the live job's, or `0`.", number(job.ModifyIndex)},
		{"check-index", "The modify index of every job, ready for the `check-index` input of a later step.", checkIndexes(res.Jobs)},
		{"guard", "The same, for the `check-index` input of a later job. GitHub drops a job's output that contains a secret, and no ASCII secret is part of this one.", guards(res.Jobs)},
		{"eval-id", "The evaluation that the run created.", job.EvalID},
		{"deployment-id", "The deployment of that version, if it has one.", job.DeploymentID},
		{"allocation-ids", "That version's allocations, as a JSON array.", fitted(job.AllocationIDs)},
		{"endpoints", "Their ports, as a JSON array of `{allocation_id, group, label, address, port}`.", fitted(job.Endpoints)},
		{"next-launch", "A periodic job's next launch, in RFC 3339.", launch},
		{"url", "The job's page in Nomad's UI.", job.URL},
		{"rolled-back", "`true` if an older version was brought back and is healthy.", strconv.FormatBool(rolledBack)},
		{"release", "The number of the named release that the run has made, or found running.", releaseNumber},
		{"commit", "That release's commit.", commit},
		{"images", "The images that run, by digest where that is known, for the `image` input of another run. It is `none` if no task has an image, and empty unless the run has found its jobs well.", r.imagesOutput(res)},
		{"nodes", "The nodes that were awaited or acted on, as a JSON array of `{id, name, status, reason, message, changed}`.", fitted(r.limited(res, 0, 500, 1<<20).Nodes)},
		{"result", "The whole result as JSON, under 100 KiB.", r.outputJSON(res)},
	}
}

// message is the headline as one line.
func (r *Redactor) message(res result.Result) string {
	return plain(strings.Join(strings.Fields(r.clean(Headline(res))), " "))
}

func (r *Redactor) imagesOutput(res result.Result) string {
	if res.Images != nil && len(res.Images) == 0 {
		return config.None
	}
	return strings.Join(r.cleanLines(res.Images), "\n")
}

func guards(jobs []result.Job) string {
	var lines []string
	for _, job := range jobs {
		if job.ModifyIndex != nil {
			lines = append(lines, guard.Line(job.ID, job.Namespace, *job.ModifyIndex))
		}
	}
	return strings.Join(lines, "\n")
}

// checkIndexes adds the namespace only to an ID that several jobs have. Jobs that
// differ in their region alone are told apart by their order.
func checkIndexes(jobs []result.Job) string {
	jobsWithID := map[string]int{}
	for _, job := range jobs {
		jobsWithID[job.ID]++
	}
	var lines []string
	for _, job := range jobs {
		switch {
		case job.ModifyIndex == nil:
		case len(jobs) == 1:
			return fmt.Sprint(*job.ModifyIndex)
		case jobsWithID[job.ID] > 1:
			lines = append(lines, fmt.Sprintf("%s@%s=%d", job.ID, job.Namespace, *job.ModifyIndex))
		default:
			lines = append(lines, fmt.Sprintf("%s=%d", job.ID, *job.ModifyIndex))
		}
	}
	return strings.Join(lines, "\n")
}
