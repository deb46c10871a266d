// Package tz resolves time zones and cron schedules on bundled tzdata.
//
// The standard library prefers the system's zone files, so its answer depends
// on the runner, and on a case-insensitive disk it accepts names that a Nomad
// server refuses. This package never looks at the system.
package tz

import (
	"archive/zip"
	"cmp"
	_ "embed" // for the zone database
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/input/suggest"
)

// The IANA database (public domain) as Go compiles it. `make tzdata` renews it.
//
//go:embed zoneinfo.zip
var database string

// Load returns the zone with exactly this name. The empty name is UTC, and so
// is "Local", whose meaning only the server knows.
func Load(name string) (*time.Location, error) {
	if name == "" || name == "UTC" || name == "Local" {
		return time.UTC, nil
	}
	archive, err := zip.NewReader(strings.NewReader(database), int64(len(database)))
	if err != nil {
		return nil, fmt.Errorf("reading the bundled tzdata: %w", err)
	}
	if data, err := fs.ReadFile(archive, name); err == nil {
		return time.LoadLocationFromTZData(name, data)
	}
	names := make([]string, len(archive.File))
	for i, file := range archive.File {
		names[i] = file.Name
	}
	if meant := nearest(name, names); meant != "" {
		return nil, fmt.Errorf("unknown time zone %q. Did you mean %q?", name, meant)
	}
	return nil, fmt.Errorf("unknown time zone %q. Use an IANA name, such as \"Europe/Berlin\" or \"UTC\".", name)
}

func nearest(name string, names []string) string {
	switch strings.ToUpper(name) {
	case "PST", "PDT", "PT":
		return "America/Los_Angeles"
	case "MDT", "MT":
		return "America/Denver"
	case "CST", "CDT", "CT":
		return "America/Chicago"
	case "EDT", "ET":
		return "America/New_York"
	case "BST":
		return "Europe/London"
	case "CEST":
		return "Europe/Berlin"
	case "IST":
		return "Asia/Kolkata"
	case "JST":
		return "Asia/Tokyo"
	case "AEST", "AEDT":
		return "Australia/Sydney"
	}
	// The right city under a wrong or missing region beats any respelling.
	city := strings.ReplaceAll(path.Base(name), " ", "_")
	var sameCity []string
	for _, candidate := range names {
		if strings.EqualFold(path.Base(candidate), city) {
			sameCity = append(sameCity, candidate)
		}
	}
	if len(sameCity) == 0 {
		return suggest.Nearest(name, names)
	}
	return cmp.Or(suggest.Nearest(name, sameCity), sameCity[0])
}
