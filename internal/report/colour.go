package report

import (
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// colour is the parameter of a terminal's escape sequence.
type colour string

const (
	noColour colour = ""
	bold     colour = "1"
	red      colour = "31"
	green    colour = "32"
	yellow   colour = "33"
)

// paint colours each line by itself, since a runner's log forgets the colour at a line's end.
func (c colour) paint(text string) string {
	if c == noColour {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = "\x1b[" + string(c) + "m" + line + "\x1b[0m"
		}
	}
	return strings.Join(lines, "\n")
}

func colourOfStatus(status result.Status) colour {
	switch {
	case status == result.Planned:
		return bold
	case status == result.AwaitingPromotion, status == result.Skipped, status.HasNoVerdict():
		return yellow
	case status.OK():
		return green
	}
	return red
}

func colourOfLevel(level result.Level) colour {
	if level == result.Error {
		return red
	}
	return yellow
}

// colourOfDiff takes a line that starts with its mark.
func colourOfDiff(line string) colour {
	return map[string]colour{"+": green, "-": red, "!": yellow}[line[:min(len(line), 1)]]
}
