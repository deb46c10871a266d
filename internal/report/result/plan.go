package result

import (
	"fmt"
	"strings"
)

// Plan is what registering a job changes.
type Plan struct {
	Groups []GroupPlan `json:"groups"`
	// Preemptions names the allocations of other jobs that must make room.
	Preemptions []string `json:"preemptions"`
	// Diff has lines that start with "+", "-", "!" or a space.
	Diff []string `json:"-"`
	// PublicDiff is Diff for a pull request's comment, with only the text that is accounted for.
	PublicDiff []string `json:"-"`
}

// GroupPlan counts what happens to a group's allocations.
type GroupPlan struct {
	Name        string `json:"name"`
	Create      uint64 `json:"create"`
	Canary      uint64 `json:"canary"`
	Replace     uint64 `json:"replace"`
	InPlace     uint64 `json:"in_place"`
	Stop        uint64 `json:"stop"`
	Keep        uint64 `json:"keep"`
	Unplaceable uint64 `json:"unplaceable"`
}

func (g GroupPlan) String() string {
	var parts []string
	for _, part := range []struct {
		n    uint64
		what string
	}{
		{g.Create, "to create"}, {g.Canary, "to start as a canary"}, {g.Replace, "to replace"}, {g.InPlace, "to update in place"},
		{g.Stop, "to stop"}, {g.Keep, "to keep"}, {g.Unplaceable, "with no node"},
	} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.n, part.what))
		}
	}
	if len(parts) == 0 {
		parts = []string{"no allocations"}
	}
	return fmt.Sprintf("group %q: %s", g.Name, strings.Join(parts, ", "))
}
