package report

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const releaseTime = "2006-01-02 15:04 UTC"

// releaseSentence says which release a run is about, and where that has come from.
func releaseSentence(release *result.Release) string {
	text := fmt.Sprintf("Release %d", release.Number)
	if !release.Status.HasPassed() {
		text += fmt.Sprintf(" (%s)", release.Status)
	}
	if release.Restores != 0 {
		text += fmt.Sprintf(", a rollback to %d", release.Restores)
	}
	if release.Commit != "" {
		text += ", of commit " + shortCommit(release.Commit)
	}
	text += ", made " + release.Time.UTC().Format(releaseTime)
	if release.Actor != "" {
		text += " by " + release.Actor
	}
	return text + "."
}

func shortCommit(commit string) string { return commit[:min(len(commit), 12)] }

func historyHeader() []string {
	return []string{"Release", "Status", "Time", "By", "Commit", "Changes"}
}

// historyRow has a cell for each of historyHeader.
func historyRow(release result.Release, running *result.Release) []string {
	number := strconv.Itoa(release.Number)
	if running != nil && running.Number == release.Number {
		number += " (live)"
	}
	var changed []string
	for _, job := range release.Jobs {
		switch {
		case job.Reason != "":
			changed = append(changed, fmt.Sprintf("%s (%s)", job.ID, job.Reason))
		case job.Changed:
			changed = append(changed, job.ID)
		}
	}
	for _, id := range release.Removed {
		changed = append(changed, id+" (removed)")
	}
	changes := result.Some(changed)
	if release.Restores != 0 {
		changes = strings.TrimSuffix(fmt.Sprintf("back to %d: %s", release.Restores, changes), ": ")
	}
	return []string{number, string(release.Status), release.Time.UTC().Format(releaseTime), release.Actor, shortCommit(release.Commit), changes}
}

func historyText(r result.Result) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(historyHeader(), "\t"))
	for _, release := range r.Releases {
		fmt.Fprintln(table, strings.Join(historyRow(release, r.Release), "\t"))
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return strings.TrimSuffix(text.String(), "\n")
}

// release writes the history if the run has one, and else the release that it is about.
func (p *page) release(r result.Result) {
	switch {
	case len(r.Releases) > 0:
		p.table(historyHeader(), len(r.Releases), func(i int) []string {
			cells := historyRow(r.Releases[i], r.Release)
			for c, cell := range cells {
				cells[c] = p.text(cell)
			}
			cells[0] = p.link(cells[0], runLink(r.Releases[i]))
			return cells
		})
	case r.Release != nil && r.Status != result.Planned:
		p.raw("%s", p.link(p.text(releaseSentence(r.Release)), runLink(*r.Release)))
	}
}

// runLink returns "" for anything but a web address, since the record may have been written by anyone with its policy.
func runLink(release result.Release) string {
	if !strings.HasPrefix(release.URL, "https://") {
		return ""
	}
	return release.URL
}
