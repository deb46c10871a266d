package jobspec

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/nomad/api"
)

// submission returns the source to store with the job. Whoever can read the job can read it, so
// it has the values that the job's own variables ended up with, and nothing else of a variable file.
func (d *decoder) submission() *api.JobSubmission {
	flags := map[string]string{}
	var fromFiles strings.Builder
	for _, v := range d.declared {
		switch v.route {
		case byText:
			flags[v.name] = v.text
		case byVarFile:
			fmt.Fprintf(&fromFiles, "%s = %s\n", v.name, hclwrite.TokensForValue(v.value).Bytes())
		}
	}
	return &api.JobSubmission{Source: string(d.src), Format: "hcl2", VariableFlags: flags, Variables: fromFiles.String()}
}
