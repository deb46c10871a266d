package tz

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/cronexpr"
)

// Cron is one cron expression, in Nomad's dialect and in one zone.
type Cron struct {
	expr *cronexpr.Expression
	zone *time.Location
}

// ParseCron refuses what a Nomad server would refuse.
func ParseCron(spec string, zone *time.Location) (cron Cron, err error) {
	// cronexpr panics on some malformed ranges, in Parse or in the first Next.
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("a range or step is out of bounds")
		}
	}()
	expr, err := cronexpr.Parse(spec)
	if err != nil {
		return Cron{}, err
	}
	expr.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, zone))
	return Cron{expr, zone}, nil
}

// Next returns the first launch after t, or the zero time if there is none.
func (c Cron) Next(t time.Time) time.Time { return c.expr.Next(t.In(c.zone)) }

// Launches returns up to n launches after t, of all the crons together.
func Launches(crons []Cron, t time.Time, n int) []time.Time {
	var all []time.Time
	for _, cron := range crons {
		all = append(all, cron.expr.NextN(t.In(cron.zone), uint(n))...)
	}
	slices.SortFunc(all, time.Time.Compare)
	all = slices.CompactFunc(all, time.Time.Equal)
	return all[:min(n, len(all))]
}

// Shift is a launch that falls into a daylight-saving change.
type Shift struct {
	// Wall is the reading of the zone's clocks. Its own location is meaningless.
	Wall time.Time
	// Skipped is true if that reading never occurs, false if it occurs twice.
	Skipped bool
}

// Shifts returns the launches in the year after t that a change of the clocks
// skips or repeats, one for each change. A schedule that also fires in the
// hours on either side keeps its rhythm, and has none.
func (c Cron) Shifts(t time.Time) []Shift {
	var shifts []Shift
	for at := t.In(c.zone); ; {
		_, change := at.ZoneBounds()
		if change.IsZero() || !change.After(at) || change.After(t.AddDate(1, 0, 1)) {
			return shifts
		}
		_, before := at.Zone()
		_, after := change.Zone()
		at = change
		// In UTC every reading occurs once, so it stands in for the wall clock.
		from := change.UTC().Add(time.Duration(min(before, after)) * time.Second)
		to := change.UTC().Add(time.Duration(max(before, after)) * time.Second)
		wall, inside := c.firesIn(from, to)
		_, earlier := c.firesIn(from.Add(-time.Hour), from)
		_, later := c.firesIn(to, to.Add(time.Hour))
		if hourly := earlier && later; inside && !hourly {
			shifts = append(shifts, Shift{Wall: wall, Skipped: after > before})
		}
	}
}

func (c Cron) firesIn(from, to time.Time) (time.Time, bool) {
	next := c.expr.Next(from.Add(-time.Second))
	return next, !next.IsZero() && next.Before(to)
}

// Format shows a launch in its own zone, and in UTC if that differs.
func Format(t time.Time) string {
	layout := "Mon 2006-01-02 15:04"
	if t.Second() != 0 {
		layout += ":05"
	}
	utc := t.UTC().Format(layout) + " UTC"
	if t.Location() == time.UTC {
		return utc
	}
	return fmt.Sprintf("%s %s (%s)", t.Format(layout), t.Location(), utc)
}
