package jobspec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestStoredSizes(t *testing.T) {
	const source = `
		variable "memory" { default = 16 }
		locals { count = 2 }
		job "j" {
			group "g" {
				count = local.count
				task "t" {
					template { data = file("not/at/hand") }
					resources { memory = MEMORY }
				}
			}
		}`
	for _, test := range []struct {
		memory string
		stored api.JobSubmission
		want   string
	}{
		{"8", api.JobSubmission{}, "[2] 8"},
		{"var.memory * 2", api.JobSubmission{}, "[2] 32"},
		{"var.memory", api.JobSubmission{Variables: "memory = 64"}, "[2] 64"},
		{"var.memory", api.JobSubmission{Variables: "memory = 64", VariableFlags: map[string]string{"memory": "128"}}, "[2] 128"},
		{"8 }\ndynamic \"resources\" { for_each = []", api.JobSubmission{}, ""},
		{`file("memory")`, api.JobSubmission{}, ""},
		{`[for n in [1] : n][0]`, api.JobSubmission{}, ""},
	} {
		test.stored.Format, test.stored.Source = "hcl2", strings.Replace(source, "MEMORY", test.memory, 1)
		got := ""
		if sizes := StoredSizes(&test.stored); sizes != nil {
			got = fmt.Sprint(sizes.Counts("g"), *sizes.Resources(TaskName{"g", "t"})[0].MemoryMB)
		}
		if got != test.want {
			t.Errorf("memory = %s: got %q, want %q", test.memory, got, test.want)
		}
	}
}
