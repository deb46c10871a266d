package preserve

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"
)

func TestWithEdits(t *testing.T) {
	for _, c := range []struct {
		name             string
		said             []string
		live, file, want string
	}{
		{"an edit", []string{"memory = 64"}, "memory = 64", "memory = 96", "memory = 96"},
		{"tuning", []string{"memory = 64"}, "memory = 80", "memory = 96", "memory = 80"},
		{"a job that the record lacks", nil, "memory = 64", "memory = 96", "memory = 64"},
		{"a killed run's value", []string{"memory = 80", "memory = 64"}, "memory = 80", "memory = 96", "memory = 96"},
		{"a value that a killed run has left", []string{"memory = 80", "memory = 64"}, "memory = 64", "memory = 96", "memory = 96"},
		{"each field by itself", []string{"cpu = 10\nmemory = 64"}, "cpu = 30\nmemory = 64", "cpu = 20\nmemory = 96", "cpu = 30\nmemory = 96"},
		{"from cpu to cores", []string{"cpu = 500"}, "cpu = 500", "cores = 2", "cores = 2"},
		{"tuned to cores", []string{"cpu = 500"}, "cores = 2", "cpu = 600", "cores = 2"},
		{"a limit that the file drops", []string{"memory_max = 900"}, "memory_max = 900", "", ""},
		{"a limit from outside", []string{""}, "memory_max = 900", "", "memory_max = 900"},
		{"a device", []string{`device "a" {}`}, `device "a" {}`, `device "b" {}`, `device "b" {}`},
	} {
		var said []api.Resources
		for _, body := range c.said {
			said = append(said, resources(t, body))
		}
		if diff := cmp.Diff(resources(t, c.want), withEdits(resources(t, c.live), resources(t, c.file), said)); diff != "" {
			t.Errorf("%s:\n%s", c.name, diff)
		}
	}
}
