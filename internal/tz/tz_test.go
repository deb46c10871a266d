package tz

import (
	"fmt"
	"testing"
	"time"
)

func TestLoad(t *testing.T) {
	for name, nearest := range map[string]string{
		"america/new_york": "America/New_York", "utc": "UTC", "PST": "America/Los_Angeles", "Europe/Berln": "Europe/Berlin",
		"Berlin": "Europe/Berlin", "America/Los Angeles": "America/Los_Angeles", "Europe/Tokyo": "Asia/Tokyo",
		"Mars/Phobos": "", "../etc/passwd": "",
	} {
		advice := fmt.Sprintf("Did you mean %q?", nearest)
		if nearest == "" {
			advice = `Use an IANA name, such as "Europe/Berlin" or "UTC".`
		}
		if _, err := Load(name); err == nil || err.Error() != fmt.Sprintf("unknown time zone %q. %s", name, advice) {
			t.Errorf("%s: got %v, want the suggestion %q", name, err, nearest)
		}
	}
	for _, name := range []string{"", "UTC", "Local", "EST", "America/Nuuk", "Europe/Kyiv", "US/Pacific"} {
		if _, err := Load(name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func cron(t *testing.T, spec, name string) Cron {
	t.Helper()
	zone, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	c, err := ParseCron(spec, zone)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newYear() time.Time { return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC) }

func TestLaunches(t *testing.T) {
	var got []string
	for _, launch := range Launches([]Cron{cron(t, "0 12 * * *", "Asia/Tokyo"), cron(t, "0 10,12 1 * *", "Asia/Tokyo")}, newYear(), 3) {
		got = append(got, Format(launch))
	}
	want := "[Fri 2027-01-01 10:00 Asia/Tokyo (Fri 2027-01-01 01:00 UTC) Fri 2027-01-01 12:00 Asia/Tokyo (Fri 2027-01-01 03:00 UTC) Sat 2027-01-02 12:00 Asia/Tokyo (Sat 2027-01-02 03:00 UTC)]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestShifts(t *testing.T) {
	for _, c := range []struct{ spec, zone, want string }{
		{"30 2 * * *", "America/New_York", "03-14 02:30 true;"},
		{"30 1 * * *", "America/New_York", "11-07 01:30 false;"},
		{"30 2 * * *", "Europe/Berlin", "03-28 02:30 true;10-31 02:30 false;"},
		{"15 2 * * *", "Australia/Lord_Howe", "10-03 02:15 true;"},
		{"30 2 * * 1", "Europe/Berlin", ""},
		{"0 3 * * *", "Europe/Berlin", ""},
		{"*/5 * * * *", "Europe/Berlin", ""},
		{"30 2 * * *", "UTC", ""},
	} {
		got := ""
		for _, shift := range cron(t, c.spec, c.zone).Shifts(newYear()) {
			got += fmt.Sprintf("%s %t;", shift.Wall.Format("01-02 15:04"), shift.Skipped)
		}
		if got != c.want {
			t.Errorf("%s in %s: got %q, want %q", c.spec, c.zone, got, c.want)
		}
	}
}
