package preflight

import (
	"slices"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/internal/tz"
)

const launchesShown = 3

// checkSchedule returns the next launches of a periodic job.
func (c *checker) checkSchedule(now time.Time) []time.Time {
	p := c.job.Periodic
	if p == nil {
		return nil
	}
	zone, zoneOK := c.checkZone(*p.TimeZone)
	specs, at := p.Specs, jobspec.Path("Periodic.Specs")
	if *p.Spec != "" {
		specs, at = append([]string{*p.Spec}, specs...), "Periodic.Spec"
	}
	if !*p.Enabled {
		return nil
	}
	if len(specs) == 0 || *p.Spec != "" && len(p.Specs) > 0 {
		c.add(at, result.Errorf(result.CodeSchedule, `a periodic block needs either crons or cron, as in crons = ["0 3 * * *"].`))
		return nil
	}
	var crons []tz.Cron
	for _, spec := range specs {
		cron, err := tz.ParseCron(spec, zone)
		if err != nil {
			c.add(at, result.Errorf(result.CodeSchedule, "%q is not a cron expression: %v. The fields are minute, hour, day, month and weekday; seconds need seven.", spec, err))
			continue
		}
		crons = append(crons, cron)
	}
	if len(crons) < len(specs) || !zoneOK {
		return nil
	}
	launches := tz.Launches(crons, now, launchesShown)
	for i, cron := range crons {
		switch never := cron.Next(now).IsZero(); {
		case never && len(launches) == 0:
			c.add(at, result.Errorf(result.CodeSchedule, "%q never fires, though Nomad would accept it. Check its day, month and year.", specs[i]))
		case never && i == len(crons)-1:
			c.add(at, result.Errorf(result.CodeSchedule, "%q never fires, and as the last entry of crons it silences the others too. Remove it.", specs[i]))
		case never:
			c.add(at, result.Warnf(result.CodeSchedule, "%q never fires, and may hide the entries before it. Remove it.", specs[i]))
		}
		for _, shift := range cron.Shifts(now) {
			effect := "occurs twice in %s, as the clocks go back, so the launch may be repeated"
			if shift.Skipped {
				effect = "does not occur in %s, as the clocks go forward, so Nomad skips that launch"
			}
			c.add(at, result.Warnf(result.CodeSchedule, "%q: %s "+effect+". Pick another hour, or use UTC.", specs[i], shift.Wall.Format("2006-01-02 15:04"), zone))
		}
	}
	return launches
}

// checkZone falls back to UTC, so that the crons can still be parsed.
func (c *checker) checkZone(name string) (*time.Location, bool) {
	const at = jobspec.Path("Periodic.TimeZone")
	zone, err := tz.Load(name)
	switch {
	case err != nil:
		c.add(at, result.Errorf(result.CodeTimeZone, "%v", err))
		return time.UTC, false
	case name == "Local":
		c.add(at, result.Warnf(result.CodeTimeZone, `"Local" is the zone of whichever server leads, so the launches shown here assume UTC. Name the zone, as in "Europe/Berlin".`))
	case slices.Contains([]string{"EST", "MST"}, name):
		c.add(at, result.Warnf(result.CodeTimeZone, "%q is a fixed offset, with no daylight saving time. For the time on the clocks, use %q.",
			name, map[string]string{"EST": "America/New_York", "MST": "America/Denver"}[name]))
	}
	return zone, true
}
