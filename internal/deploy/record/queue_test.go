package record

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestARunWaitsOnlyForEarlierOnesThatAreAlive(t *testing.T) {
	for name, c := range map[string]struct {
		arrival uint64
		isAlive bool
		want    string
	}{
		"a later run":              {arrival: 9, isAlive: true, want: "true []"},
		"an earlier run":           {arrival: 1, isAlive: true, want: "false []"},
		"an earlier run that died": {arrival: 1, want: "true [other]"},
	} {
		ours, other, got := &ticket{arrival: 5, changedAt: map[uint64]int{}}, &api.VariableMetadata{Path: "other", CreateIndex: c.arrival}, ""
		for ours.looks = range patience + 1 {
			if c.isAlive {
				other.ModifyIndex++
			}
			got = fmt.Sprint(ours.lookAhead([]*api.VariableMetadata{other}))
		}
		if got != c.want {
			t.Errorf("beside %s, its being first and the dead are %s, want %s", name, got, c.want)
		}
	}
}
