package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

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
		text += ", of commit " + result.ShortCommit(release.Commit)
	}
	text += ", made " + release.Time.UTC().Format(result.TimeLayout)
	if release.Actor != "" {
		text += " by " + release.Actor
	}
	return text + "."
}

// historyTable returns a header, and a row for each release.
func historyTable(r result.Result) [][]string {
	// Only a name has releases with numbers of their own.
	numbering := "Version"
	if r.Release != nil {
		numbering = "Release"
	}
	rows := [][]string{{numbering, "Commit", "Status", "Time", "By", "Changes"}}
	for _, release := range r.Releases {
		number := strconv.Itoa(release.Number)
		if release.IsServing {
			number += " (serving)"
		}
		rows = append(rows, []string{
			number, result.ShortCommit(release.Commit), string(release.Status), release.Time.UTC().Format(result.TimeLayout), release.Actor, changesOf(release),
		})
	}
	return rows
}

func changesOf(release result.Release) string {
	var changed []string
	for _, job := range release.Jobs {
		var details []string
		for _, change := range job.Changes {
			// A release that was taken back has the images of the one before it.
			if change == result.ChangeImage && job.Changed {
				change += " " + result.Change(result.Build{Images: job.Images}.String())
			}
			details = append(details, strings.TrimSpace(string(change)))
		}
		text := job.ID
		if len(details) > 0 {
			text += " (" + strings.Join(details, ", ") + ")"
		}
		if job.Reason != "" {
			text += " [" + string(job.Reason) + "]"
		}
		if job.Changed || text != job.ID {
			changed = append(changed, text)
		}
	}
	fate := " (left the release)"
	if isStop := release.Status == result.Done && release.Restores == 0; isStop {
		fate = " (stopped)"
	}
	for _, id := range release.Removed {
		changed = append(changed, id+fate)
	}
	if release.Restores != 0 {
		return strings.TrimSuffix(fmt.Sprintf("back to %d: %s", release.Restores, result.Some(changed)), ": ")
	}
	return result.Some(changed)
}

// namesTable returns a header, and a row for each name, with the command that lists its releases.
func namesTable(names []result.Name) [][]string {
	rows := [][]string{{"Release", "Last run", "Its history"}}
	for _, name := range names {
		args := []string{"--release=" + name.Release, "--environment=" + name.Environment, "--id-suffix=" + name.Suffix, "--namespace=" + name.Namespace}
		args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "=") || arg == "--namespace=default" })
		subject := subjectOf(result.Result{Run: result.Run{Release: name.Release, Environment: name.Environment, Suffix: name.Suffix}})
		rows = append(rows, []string{subject, name.Time.Format(result.TimeLayout), result.ShellCommand("nomad-deploy history", args...)})
	}
	return rows
}

func namesText(names []result.Name) string {
	if len(names) == 0 {
		return "To see a release here, the token needs list on the Variables under nomad-deploy/. For a job with no release, run: nomad-deploy history JOB"
	}
	return tableText(namesTable(names))
}

func tableText(rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return strings.TrimSuffix(text.String(), "\n")
}

// release writes the history if the run has one, and else the release that it is about.
func (p *page) release(r result.Result) {
	texts := func(cells []string) []string {
		for i, cell := range cells {
			cells[i] = p.text(cell)
		}
		return cells
	}
	switch {
	case len(r.Releases) > 0:
		rows := historyTable(r)
		p.table(rows[0], len(r.Releases), func(i int) []string {
			cells := texts(rows[i+1])
			cells[0] = p.link(cells[0], runLink(r.Releases[i]))
			return cells
		})
	case len(r.Names) > 0:
		rows := namesTable(r.Names)
		p.table(rows[0], len(r.Names), func(i int) []string { return texts(rows[i+1]) })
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
