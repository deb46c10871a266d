package config

import (
	"slices"
	"strings"
)

// FromInputs splits the action's inputs.
func FromInputs(inputs map[string]string) Values {
	values := Values{}
	for name, raw := range inputs {
		in, known := Lookup(name)
		if !known {
			values[name] = nil
			continue
		}
		lines := []string{raw}
		if in.IsList() && !isBlank(raw) {
			lines = slices.Collect(strings.Lines(raw))
		}
		for _, line := range lines {
			switch item := strings.TrimSpace(line); {
			case in.RefusesEmpty() && item == None:
			case in.RefusesEmpty() && withoutQuotes(item) == None:
				values[name] = append(values[name], None)
			case in.RefusesEmpty() || item != "":
				values[name] = append(values[name], item)
			}
		}
	}
	return values
}
