package scaffold

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

func (p *project) tellFindings(out io.Writer) {
	found := "Found " + result.Some(p.jobFiles) + "."
	if p.manifest != "" {
		found = "Found the manifest " + p.manifest + "."
	}
	lines := []string{found}
	if len(p.varFiles) > 0 {
		lines = append(lines, "Variables come from "+result.Some(p.varFiles)+".")
	}
	fmt.Fprintln(out, printable(append(lines, p.notes...), "\n"))
}

func (p *project) tellNextSteps(out io.Writer) {
	fmt.Fprintf(out, "\nThe least policy for these jobs:\n\n%s\n", leastPolicy(p.release))
	if len(p.variables) > 0 {
		fmt.Fprint(out, "Variables with no value were given a stand-in, such as 1. If one names a\nnamespace, a volume or a job, put the real name in the policy.\n\n")
	}
	fmt.Fprint(out, `Next:
  1. If the cluster has ACLs, save that policy as deploy.policy.hcl, and make a token:
       nomad acl policy apply deploy deploy.policy.hcl
       nomad acl token create -name github -policy deploy
  2. Store these in the repository on GitHub. The runner must reach the address.
`)
	settings := slices.Concat([]setting{{Name: "NOMAD_TOKEN", IsSecret: true}}, p.variableSettings(), p.secretSettings())
	if !p.hasAddress {
		settings = slices.Insert(settings, 0, setting{Name: "NOMAD_ADDR"})
	}
	act := "act workflow_dispatch -W " + deployWorkflow
	for _, s := range settings {
		if s.IsSecret {
			fmt.Fprintf(out, "       gh secret set %s\n", s.Name)
			act += " -s " + s.Name
		} else {
			fmt.Fprintf(out, "       gh variable set %s\n", s.Name)
			act += fmt.Sprintf(` --var %s="$%[1]s"`, s.Name)
		}
	}
	if len(p.variables) > 0 {
		fmt.Fprintln(out, "     For a value that follows the commit, put github.sha in the workflows instead.")
	}
	fmt.Fprintf(out, "  3. Commit the workflows. A pull request is planned, and a push to %s deploys.\n", p.repo.defaultBranch)
	fmt.Fprintf(out, "     To deploy from this machine first, with those values in the environment:\n       %s\n", act)
}

// printable joins lines, without the control characters with which a file could steer the terminal.
func printable(lines []string, separator string) string {
	cleaned := make([]string, len(lines))
	for i, line := range lines {
		cleaned[i] = strings.Join(strings.FieldsFunc(line, unicode.IsControl), " ")
	}
	return strings.Join(cleaned, separator)
}
